"""`musigain compare`."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from musigain.comparing.contenders import encoder_settings, ranker_settings
from musigain.comparing.rankers import compare
from musigain.comparing.summary import summarise
from musigain.config.memory import memory_needed
from musigain.config.presets import TASK_ENCODER
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.output.export import as_csv
from musigain.storage.journal import FolderJournal
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_jobs.pipeline.dataset import RankingDataset
from musigain_jobs.report import pages
from musigain_jobs.results.claim import claim
from musigain_jobs.results.folder import ResultFolder
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Progress
from musigain_labels.execution.tally import fingerprint


class Plan(NamedTuple):
    """A comparison whose input has been read and checked."""

    graph: Graph
    key: str
    run: Callable[[Runtime], pa.Table]
    plots: tuple[str, ...]
    views: int = 1  # how many versions of the graph are held, each with its own features


def compare_job(job: Job, overwrite: bool, progress: Progress) -> pa.Table:
    root = job.location("out")
    if job.encoder != (TASK_ENCODER if job.task else Job.encoder):
        raise InputError(
            f"compare sets the encoder itself. Drop it, and pass --against {job.encoder}."
        )
    graph, key, run, plots, views = _for_encoders(job, job.task) if job.task else _for_rankers(job)
    folder = ResultFolder(root, ("results.parquet", "summary.csv", "report.html", *plots))
    with claim(folder.work) as confirm:
        if folder.holds(key, overwrite):
            return (root / "results.parquet").read_parquet()
        journal = FolderJournal(folder.work / "journal")
        memory = memory_needed(graph.size, job.part(Settings), views)
        with stages.start(job.cluster, journal, memory, progress) as runtime:
            results = run(runtime)
        report, drawn = pages.compare_page(job, graph, results)
        # The journal is not pruned: its trials serve any later comparison in this folder.
        with folder.publishing(key, job.to_yaml(), confirm) as draft:
            (draft / "report.html").write(report.encode())
            (draft / "results.parquet").write_parquet(results)
            (draft / "summary.csv").write(as_csv(summarise(results)))
            for name, plot in zip(plots, drawn, strict=True):
                (draft / name).write(plot.svg)
    return results


def _for_rankers(job: Job) -> Plan:
    settings, against, seeds = job.part(Settings), as_tuple(job.compare.against), job.compare.seeds
    ranker_settings(against, settings)  # reports a bad contender before the catalogue is read
    job.refuse("A comparison", "start_from")
    dataset = RankingDataset.read(job)
    options = {name: value for name, value in vars(settings).items() if name != "labels"}
    options |= {"seeds": seeds, "hide": job.hide}

    def run(runtime: Runtime) -> pa.Table:
        labels = dataset.label(runtime)[0]
        return compare(dataset.graph, labels, job.target, against, runtime=runtime, **options)

    plots = "accuracy.svg", "cosine.svg", "rank-error.svg"
    return Plan(dataset.graph, dataset.key(against, seeds), run, plots)


def _for_encoders(job: Job, task: str) -> Plan:
    from musigain.comparing.encoders import EncoderTrials
    from musigain_jobs.commands.predict import read_task

    contenders, seeds = (
        encoder_settings(job.compare.against, task, job.changes()),
        job.compare.seeds,
    )
    graph, inputs = read_task(job, task)
    trials = EncoderTrials(graph, inputs, contenders, seeds)
    dataset, about = trials.dataset(job.seed), repr((tuple(contenders), seeds))
    # Other seeds hide other edges, so the whole graph is part of the key.
    key = fingerprint(dataset.key(job.part(Settings)), graph.fingerprint, about)
    return Plan(graph, key, trials.run, ("accuracy.svg",), 1 + len(dataset.folds))
