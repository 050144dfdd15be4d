"""Where a job trains."""

from functools import partial

from musigain.training.curves import write_epoch
from musigain.training.loop import Fit, fit
from musigain_jobs.results.folder import ResultFolder
from musigain_labels import Threads, Workers


def fit_on(workers: Workers, folder: ResultFolder, key: str) -> Fit:
    recorded = partial(fit, record=partial(write_epoch, folder.root / "tensorboard" / key[:8]))
    if isinstance(workers, Threads):
        return recorded
    from musigain_distributed.training.driver import fit_on_ray

    return partial(fit_on_ray, workers, folder.work / "ray", recorded)  # type: ignore[arg-type]
