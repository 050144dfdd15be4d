"""`musigain run`: read, partition, label, train, score, report."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from musigain.config.memory import memory_needed
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.graph.store import save_graph
from musigain.partition.assignment import default_parts, partition
from musigain.ranking.evaluator import Evaluator
from musigain.ranking.fitting import Preparation, prepare
from musigain.ranking.model import Model
from musigain.ranking.model_file import ModelFile
from musigain.ranking.targets import Targets
from musigain.scoring.insight import layer_statistics
from musigain.storage.journal import FolderJournal, pack_json, unpack_json
from musigain.storage.metadata import description
from musigain.training.splits import SPLITS
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_jobs.pipeline.dataset import RankingDataset
from musigain_jobs.pipeline.fitting import fit_on
from musigain_jobs.pipeline.meter import Meter
from musigain_jobs.report import pages
from musigain_jobs.report.findings import examine
from musigain_jobs.results.claim import claim
from musigain_jobs.results.folder import FORMAT_VERSION, RUN_FILES, ResultFolder, spare_inputs
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Progress
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    scores: pa.Table
    metrics: dict[str, Any]


def run_job(job: Job, overwrite: bool, progress: Progress) -> Run:
    folder, meter = ResultFolder(job.location("out"), RUN_FILES), Meter()
    root = folder.root
    if job.labels_file:
        spare_inputs([root / "labels.parquet"], job.locations("labels_file"))
    with meter.stage("read"):
        file = ModelFile.read(job.location("start_from")) if job.start_from else None
        start, started_from = (Model.load(file), file.checksum) if file else (None, None)
        job = _continuing(job, start) if start else job
        dataset = RankingDataset.read(job, start.provenance.left_out if start else ())
        settings = job.part(Settings)
        graph, key = dataset.graph, dataset.key(started_from)

    with ExitStack() as stack:
        confirm = stack.enter_context(claim(folder.work))
        if folder.holds(key, overwrite):
            return Run(
                (root / "scores.parquet").read_parquet(), (root / "metrics.json").read_json()
            )
        journal, memory = (
            FolderJournal(folder.work / "journal"),
            memory_needed(graph.size, settings),
        )
        with meter.stage("start"):
            runtime = stack.enter_context(stages.start(job.cluster, journal, memory, progress))
        with meter.stage("partition"):
            parts = job.cluster.partitions or default_parts(graph, runtime.workers, job.network)
            part = partition(graph, parts, runtime)
        with meter.stage("label"):
            labels, targets = dataset.label(runtime)
        with meter.stage("features"):
            prepared = prepare(graph, targets, settings, part, runtime, start)
        with meter.stage("train"):
            history = prepared.train(runtime, fit_on(runtime.workers, folder, prepared.key))
            model = prepared.model(history, job.encoder, as_tuple(job.hide))
            log.info(
                "Trained for %d epochs; kept epoch %d.", len(history.epochs) - 1, history.best_epoch
            )
        with meter.stage("score"):
            logits, layers = _score(model, prepared, dataset.nodes, runtime)
            scores = _with_labels(model.table(graph, dataset.nodes, logits), graph, targets)
        with meter.stage("evaluate"):
            evaluator = Evaluator.of(graph, labels, targets, settings.seed, runtime)
            name = "MUSIGAIN" if job.encoder == Job.encoder else job.encoder
            of_targets = logits[dataset.nodes.searchsorted(targets.nodes)]
            metrics = {
                "format_version": FORMAT_VERSION,
                "labels": description(labels)["summary"],
                "truth": evaluator.source,
                "accuracy": _accuracy(evaluator, prepared, {name: of_targets}),
                "started_from": started_from,
                "training": history.summary(),
                "layers": layers,
                "findings": examine(graph, scores, runtime),
            }
        metrics["stages"], labels = meter.stages, stages.of_types(labels, job.target)
        report = pages.run_page(job, graph, scores, labels, metrics)

        with folder.publishing(key, job.to_yaml(), confirm) as draft:
            (draft / "report.html").write(report.encode())
            model.save(draft / "model")
            save_graph(graph, draft / "graph")
            (draft / "labels.parquet").write_parquet(labels)
            (draft / "scores.parquet").write_parquet(scores)
            (draft / "metrics.json").write_json(metrics)
        journal.prune()
    return Run(scores, metrics)


def _continuing(job: Job, start: Model) -> Job:
    """The job, with the network and features of the model that it starts from."""
    for name in ("network", "features"):
        if getattr(job, name) not in (getattr(Settings(), name), getattr(start.settings, name)):
            raise InputError(
                f"--start-from keeps the old model's `{name}` options. Drop it, or yours."
            )
    network, features = start.settings.network, start.settings.features
    return replace(job, encoder=start.encoder, network=network, features=features)


def _score(
    model: Model, prepared: Preparation, nodes: Array, runtime: Runtime
) -> tuple[Array, Any]:
    """The logits, and what each layer did."""

    def compute() -> dict[str, Array]:
        layers = list[dict[str, Any]]()
        partitioned = model.partitioned(prepared.encoded, nodes, prepared.problem.part)
        logits = model.logits(
            partitioned, runtime, layer_statistics(model.space.node_types, layers)
        )
        return {"logits": logits, "layers": pack_json(layers)}

    weights = (tensor.cpu().numpy() for tensor in model.network.state_dict().values())
    done = runtime.once("Scoring", fingerprint("scores", prepared.key, nodes, *weights), compute)
    return done["logits"], unpack_json(done["layers"])


def _accuracy(
    evaluator: Evaluator, prepared: Preparation, learned: dict[str, Array]
) -> dict[str, Any]:
    """Accuracy by type and set of targets, of the model and of the rankers that need no training."""
    targets, accuracy = prepared.targets, dict[str, Any]()
    untrained = prepared.encoded.estimates | {"degree": prepared.graph.adjacency.degree}
    rankers = learned | {name: score[targets.nodes] for name, score in untrained.items()}
    for name, score in rankers.items():
        for row in evaluator(targets, score):
            of_type = accuracy.setdefault(row.pop("type"), {})
            entry = {"nodes": row.pop("nodes"), "rankers": {}}
            of_type.setdefault(row.pop("targets"), entry)["rankers"][name] = row
    return accuracy


def _with_labels(scores: pa.Table, graph: Graph, targets: Targets) -> pa.Table:
    """Add each node's split, label and label rank, which are null where it has no label."""
    row = np.full(len(graph), -1)
    row[targets.nodes] = np.arange(len(targets.nodes))
    row = row[graph.find(scores["id"])]
    known = {
        "split": pa.array(SPLITS).take(targets.split),
        "label": pa.array(targets.label),
        "label_rank": pa.array(targets.rank),
    }
    for name, values in known.items():
        scores = scores.append_column(name, values.take(pa.array(row, mask=row < 0)))
    return scores
