"""`musigain run`: read, partition, label, train, score, report."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.labelling import describe, description, ranked_nodes
from musigain.readers.files import read_sheet
from musigain.readers.sheet import Sheet
from musigain.scoring.partition import default_parts, partition
from musigain.settings import Settings
from musigain.storage import FolderJournal
from musigain.training.batches import sampler_class
from musigain.training.fitting import Fit, prepare
from musigain.training.loop import fit
from musigain.training.targets import SPLITS, Targets, check_count, make_targets
from musigain_jobs import stages
from musigain_jobs.accuracy import measure
from musigain_jobs.job import Job
from musigain_jobs.meter import Meter
from musigain_jobs.outputs import FORMAT_VERSION, RunFolder, claim, spare_inputs
from musigain_labels import Runtime, Threads, Workers
from musigain_labels.ranks import rank
from musigain_labels.runtime import Progress
from musigain_labels.tally import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    scores: pa.Table
    metrics: dict[str, Any]


def run_job(job: Job, overwrite: bool, progress: Progress) -> Run:
    folder, meter, settings = RunFolder(job.location("out")), Meter(), job.part(Settings)
    if job.labels_file:
        spare_inputs([folder.root / "labels.parquet"], job.locations("labels_file"))
    with meter.stage("read"):
        graph = stages.read(job)
        if not job.target:
            raise InputError(
                f"Name the type to rank with --target: {', '.join(graph.node_types.names)}."
            )
        nodes = ranked_nodes(graph, job.target, job.hide)
        check_count(len(nodes), as_tuple(job.target))
        sampler_class(job.training.sampler)
        given = read_sheet(job.location("labels_file"), job.text) if job.labels_file else None
        targets = None if given is None else make_targets(graph, given, nodes, settings)
    key = _key(graph, job, targets)

    with ExitStack() as stack:
        stack.enter_context(claim(folder.work))
        if folder.holds(key, overwrite):
            log.info("%s is up to date.", folder.root)
            return Run(
                (folder.root / "scores.parquet").read_parquet(),
                (folder.root / "metrics.json").read_json(),
            )
        with meter.stage("start"):
            workers = stack.enter_context(stages.start_workers(job.cluster))
        journal = FolderJournal(folder.work / "journal")
        runtime = Runtime(workers, progress, journal)

        with meter.stage("partition"):
            part = partition(graph, job.cluster.partitions or _parts(graph, workers), workers)
        with meter.stage("label"):
            if given is None or targets is None:
                labels = stages.compute_labels(graph, job, runtime)
                targets = make_targets(graph, Sheet.of(labels, "the labels"), nodes, settings)
            else:
                labels = _given_labels(graph, targets, given)
        with meter.stage("features"):
            prepared = prepare(graph, targets, settings, part, runtime)
        with meter.stage("train"):
            course = prepared.train(runtime, _fit_on(workers, folder))
            model = prepared.model(course)
            log.info(
                "Trained for %d epochs; kept epoch %d.", len(course.epochs) - 1, course.best_epoch
            )
        with meter.stage("score"):
            scores = model.score_encoded(graph, prepared.encoded, nodes, part, runtime)
            scores = _with_labels(scores, graph, targets)
        with meter.stage("evaluate"):
            metrics = {"format_version": FORMAT_VERSION} | measure(
                prepared, labels, scores, runtime
            )

        metrics["labels"] = description(labels)["summary"]
        metrics["training"] = {
            "best_epoch": course.best_epoch,
            "epochs": list(map(asdict, course.epochs)),
        }
        metrics["stages"] = meter.stages
        with folder.publishing(key):
            model.save(folder.root / "model", overwrite=True)
            (folder.root / "labels.parquet").write_parquet(labels)
            (folder.root / "scores.parquet").write_parquet(scores)
            (folder.root / "metrics.json").write_json(metrics)
            (folder.root / "job.yaml").write(job.to_yaml().encode())
        journal.prune()
    log.info("Wrote %s.", folder.root)
    return Run(scores, metrics)


def _key(graph: Graph, job: Job, given: Targets | None) -> str:
    """All that decides the result. Where it ran, and on how many workers, does not."""
    about = repr((job.part(Settings), as_tuple(job.target), as_tuple(job.hide)))
    return fingerprint(
        graph.fingerprint, about, *(() if given is None else (given.nodes, given.label))
    )


def _parts(graph: Graph, workers: Workers) -> int:
    return default_parts(graph, workers.for_torch().count)


def _fit_on(workers: Workers, folder: RunFolder) -> Fit:
    if isinstance(workers, Threads):
        return fit
    from musigain_distributed.training import fit_on_ray

    return partial(fit_on_ray, workers, folder.work / "ray")  # type: ignore[arg-type]


def _given_labels(graph: Graph, targets: Targets, given: Sheet) -> pa.Table:
    ranks = rank(targets.label, targets.group)
    columns = graph.identify(targets.nodes) | {"label": targets.label, "rank": ranks}
    table = pa.table(columns).take(np.lexsort((ranks, targets.group)))
    return describe(table, graph=graph.fingerprint, summary=f"The user's own, from {given.source}.")


def _with_labels(scores: pa.Table, graph: Graph, targets: Targets) -> pa.Table:
    """Add each node's split, label and label rank, which are null where it has no label."""
    row = np.full(len(graph), -1)
    row[targets.nodes] = np.arange(len(targets.nodes))
    row = row[graph.find(scores["id"])]
    known = {
        "split": pa.array(SPLITS).take(targets.split),
        "label": pa.array(targets.label),
        "label_rank": pa.array(rank(targets.label, targets.group)),
    }
    for name, values in known.items():
        scores = scores.append_column(name, values.take(pa.array(row, mask=row < 0)))
    return scores
