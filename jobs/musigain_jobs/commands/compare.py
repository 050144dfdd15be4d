"""`musigain compare`."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from musigain.comparing.contenders import choose
from musigain.comparing.rankers import compare, summarise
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


class Contest(NamedTuple):
    graph: Graph
    key: str
    run: Callable[[Runtime], pa.Table]
    plots: tuple[str, ...]
    views: int = 1  # of the graph, each with its own features


def compare_job(job: Job, overwrite: bool, progress: Progress) -> pa.Table:
    root = job.location("out")
    if job.encoder != (TASK_ENCODER if job.task else Job.encoder):
        raise InputError(
            f"compare sets the encoder itself. Drop it, and pass --against {job.encoder}."
        )
    graph, key, run, plots, views = _of_encoders(job, job.task) if job.task else _of_rankers(job)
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


def _of_rankers(job: Job) -> Contest:
    settings, against, seeds = job.part(Settings), as_tuple(job.compare.against), job.compare.seeds
    for contender in choose(against):
        settings.updated(contender.changes)
    job.refuse("A comparison", "start_from")
    dataset = RankingDataset.read(job)
    options = {name: value for name, value in vars(settings).items() if name != "labels"}
    options |= {"seeds": seeds, "hide": job.hide}

    def run(runtime: Runtime) -> pa.Table:
        labels = dataset.label(runtime)[0]
        return compare(dataset.graph, labels, job.target, against, runtime=runtime, **options)

    plots = "accuracy.svg", "cosine.svg", "rank-error.svg"
    return Contest(dataset.graph, dataset.key(against, seeds), run, plots)


def _of_encoders(job: Job, task: str) -> Contest:
    from musigain.comparing.encoders import choose_encoders, compare_encoders, encoder_settings
    from musigain.tasks.prediction import key_of, pose
    from musigain_jobs.commands.predict import read_task

    against, seeds, options = choose_encoders(job.compare.against), job.compare.seeds, job.changes()
    for encoder in against:
        encoder_settings(encoder, task, options)
    (graph, given), settings = read_task(job, task), job.part(Settings)
    dataset = pose(graph, task, given, settings)
    # Other seeds show other edges, so the whole graph is part of the key.
    key = fingerprint(key_of(dataset, settings), graph.fingerprint, repr((against, seeds)))
    options |= {"seeds": seeds, "target": job.target, "values": job.values}

    def run(runtime: Runtime) -> pa.Table:
        return compare_encoders(graph, task, given.labels, against, runtime=runtime, **options)

    return Contest(graph, key, run, ("accuracy.svg",), 1 + len(dataset.folds))
