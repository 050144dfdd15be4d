"""One night of one catalogue: read, guard, score, compare, audit, publish."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa

from musigain.errors import InputError, RefusedError
from musigain.export import as_csv
from musigain.graph import Graph, as_tuple
from musigain.graph_store import load_graph, save_graph
from musigain.labelling import describe, description, ranked_nodes
from musigain.nightly.audit import audit
from musigain.nightly.census import Census
from musigain.nightly.changes import Night, find_changes
from musigain.origin import Origin, read_model_json
from musigain.readers.options import ReadOptions
from musigain.settings import Settings
from musigain.sizing import memory_needed
from musigain.storage import FolderJournal, Location
from musigain_jobs import stages
from musigain_jobs.claim import Confirm
from musigain_jobs.endings import DONE, DRIFTED
from musigain_jobs.job import Job
from musigain_jobs.meter import Meter
from musigain_jobs.outputs import FORMAT_VERSION
from musigain_jobs.report.findings import examine
from musigain_jobs.report.prose import night_summary
from musigain_jobs.store import Store
from musigain_labels import Runtime
from musigain_labels.ranks import percentile
from musigain_labels.runtime import Progress
from musigain_labels.tally import fingerprint

log = logging.getLogger(__name__)

INSIST = "To publish all the same, pass --force."


class Outcome(NamedTuple):
    status: str
    exit_status: int
    summary: str


@dataclass(frozen=True)
class Trained:
    """A stored model, before its weights are needed."""

    folder: Location
    name: str  # from its content
    origin: Origin
    settings: Settings

    @classmethod
    def read(cls, where: Location) -> "Trained":
        folder, stored = read_model_json(where)
        origin, settings = (
            Origin.from_json(stored["origin"]),
            Settings().updated(stored["settings"]),
        )
        return cls(folder, stored["checksum"][:12], origin, settings)

    @property
    def left_out(self) -> tuple[str, ...]:
        return (*as_tuple(self.origin.reading.get("exclude")), *self.origin.hide)


def run_night(job: Job, store: Store, force: bool, confirm: Confirm, progress: Progress) -> Outcome:
    meter = Meter()
    with meter.stage("read"):
        trained = Trained.read(job.location("model")) if job.model else None
        if job.nightly.snapshot and not trained:
            raise InputError("A snapshot needs a model. Pass --model.")
        job = _as_trained(job, trained.origin) if trained else job
        latest = store.latest() or {}
        manifest = _intact(store, latest)
        # What was once left out may since have left the catalogue. Any other unknown name is a slip.
        left_out = [*as_tuple(job.exclude), *as_tuple(job.hide)]
        may_be_gone = [
            *(manifest["left_out"] if manifest else ()),
            *(trained.left_out if trained else ()),
        ]
        graph = stages.read(job, may_be_gone)
        job = replace(
            job, target=as_tuple(job.target), hide=stages.still_there(graph, job.hide, may_be_gone)
        )
        by = trained.name if trained else repr((job.labels, job.seed))
        key = fingerprint(graph.fingerprint, by, repr((job.target, job.hide, job.nightly.snapshot)))
        if manifest and manifest["key"] == key:
            stays = f"Nothing has changed, so {latest['path']} stays published."
            if manifest["drifted"]:
                return Outcome("drifted", DRIFTED, f"{stays} Its model has drifted.")
            return Outcome("unchanged", DONE, stays)
        previous = _load(store.root / latest["path"]) if manifest else None
        if not force:
            if key in latest.get("rolled_back", ()):
                raise RefusedError(f"this very night was rolled back. {INSIST}")
            _guard(graph, previous, trained, job.nightly.most_loss)
        ranked_nodes(graph, job.target, job.hide)

    journal = FolderJournal(store.work / "journal")
    with ExitStack() as stack:
        with meter.stage("start"):
            memory = memory_needed(graph, trained.settings if trained else None)
            runtime = stack.enter_context(stages.start(job.cluster, journal, memory, progress))
        folder = store.begin()
        with meter.stage("score"):
            tonight, notes = (
                _by_model(job, graph, folder.root, runtime)
                if trained
                else _by_labels(job, graph, runtime)
            )
        labelling = trained.origin.labelling if trained else asdict(job.labels)
        with meter.stage("compare"):
            is_efficiency = labelling is not None and labelling["metric"] == "efficiency"
            pairing = job.nightly.change_sources, job.seed
            changes = find_changes(previous, tonight, is_efficiency, *pairing, runtime)
        with meter.stage("audit"):
            verdicts, nightly = {}, job.nightly
            if trained and nightly.audit and labelling:
                rules = nightly.audit_sources, nightly.tolerance, job.seed
                verdicts = audit(graph, tonight.scores, trained.origin, *rules, runtime)
            elif trained and nightly.audit:
                notes.append("The model learned your own labels, so it cannot be audited.")
        with meter.stage("examine"):
            findings = examine(graph, tonight.scores, runtime)

    model, drifted = (
        trained.name if trained else None,
        any(verdict.drifted for verdict in verdicts.values()),
    )
    scores = _marked(tonight, previous, model)
    metrics = {
        "format_version": FORMAT_VERSION,
        "night": folder.root.name,
        "previous": previous and latest["path"],
        "model": model,
        "notes": notes,
        "audit": {name: asdict(verdict) for name, verdict in verdicts.items()},
        "findings": findings,
        "stages": meter.stages,
    }
    summary = night_summary(graph, scores, changes, metrics)
    _write(folder.root, job, graph, scores, changes, metrics, summary)
    confirm()
    folder.seal(
        key=key, model=model, previous=metrics["previous"], drifted=drifted, left_out=left_out
    )
    store.publish(folder.root.name)
    journal.prune()
    log.info("Published %s. Open %s.", folder.root, folder.root / "report.html")
    return Outcome("drifted", DRIFTED, summary) if drifted else Outcome("published", DONE, summary)


def _as_trained(job: Job, origin: Origin) -> Job:
    """What the job leaves open is read and ranked as in training. What it leaves out is added."""
    usual, stored = ReadOptions(), ReadOptions().updated(origin.reading)
    inherited = {
        name: value
        for name, value in vars(stored).items()
        if getattr(job, name) == getattr(usual, name)
    }
    return job.updated(
        inherited
        | {
            "target": job.target or origin.target,
            "exclude": as_tuple([*as_tuple(stored.exclude), *as_tuple(job.exclude)]),
            "hide": as_tuple([*origin.hide, *as_tuple(job.hide)]),
        }
    )


def _intact(store: Store, latest: dict[str, Any]) -> dict[str, Any] | None:
    """The published night's manifest."""
    try:
        return store.night(latest["path"]).check() if latest else None
    except InputError as error:
        log.warning("%s Tonight cannot be compared with it.", error)
        return None


def _load(folder: Location) -> Night:
    scores = (folder / "scores.parquet").read_parquet()
    return Night(load_graph(folder / "graph"), scores, description(scores)["error"])


def _guard(graph: Graph, previous: Night | None, trained: Trained | None, most_loss: float) -> None:
    census = Census.of(previous.graph) if previous else trained and trained.origin.census
    if census and (losses := census.losses(graph, most_loss)):
        since = "the last night" if previous else "training"
        listed = "".join(f"\n  {line}" for line in losses[:20])
        raise RefusedError(f"the export looks broken. Since {since}:{listed}\n{INSIST}")


def _by_model(
    job: Job, graph: Graph, folder: Location, runtime: Runtime
) -> tuple[Night, list[str]]:
    from musigain.model import load_model
    from musigain.newcomers.snapshot import write_snapshot

    model = load_model(job.location("model"))
    model = replace(
        model, origin=replace(model.origin, target=as_tuple(job.target), hide=as_tuple(job.hide))
    )
    if job.nightly.snapshot:
        scores = write_snapshot(model, graph, folder / "snapshot", runtime)
    else:
        scores = model.score(graph, partitions=job.cluster.partitions, runtime=runtime)
    notes = stages.closeness_notes(scores) if model.calibration.slope else []
    for kind, names in model.space.unseen_types(graph).items():
        notes.append(f"The model has not seen these {kind} types: {', '.join(names)}.")
    return Night(graph, scores, model.calibration.error), notes


def _by_labels(job: Job, graph: Graph, runtime: Runtime) -> tuple[Night, list[str]]:
    labels = stages.compute_labels(graph, job, runtime)
    types = graph.node_types.codes[graph.find(labels["id"])]
    scores = labels.rename_columns({"label": "score"}).append_column("estimate", labels["label"])
    scores = scores.append_column(
        "percentile", pa.array(100 * percentile(labels["label"].to_numpy(), types))
    )
    notes = stages.closeness_notes(labels) if job.labels.metric == "efficiency" else []
    about = description(labels)
    return Night(graph, describe(scores, **about)), [about["summary"], *notes]


def _marked(tonight: Night, previous: Night | None, model: str | None) -> pa.Table:
    """Without a night before, nobody can tell which nodes are new."""
    scores, count = tonight.scores, len(tonight.scores)
    is_new = previous.graph.find(scores["id"]) < 0 if previous else pa.nulls(count, pa.bool_())
    scores = scores.add_column(0, "date", pa.repeat(date.today(), count))
    scores = scores.append_column("model", pa.repeat(pa.scalar(model, pa.string()), count))
    return describe(scores.append_column("is_new", pa.array(is_new)), error=tonight.error)


def _write(
    folder: Location,
    job: Job,
    graph: Graph,
    scores: pa.Table,
    changes: pa.Table,
    metrics: dict[str, Any],
    summary: str,
) -> None:
    from musigain_jobs.report import pages  # Matplotlib takes a second to import

    save_graph(graph, folder / "graph")
    (folder / "scores.parquet").write_parquet(scores)
    (folder / "scores.csv").write(as_csv(scores))
    (folder / "changes.parquet").write_parquet(describe(changes))
    (folder / "summary.txt").write(f"{summary}\n".encode())
    (folder / "metrics.json").write_json(metrics)
    (folder / "job.yaml").write(job.to_yaml().encode())
    (folder / "report.html").write(pages.night_page(job, graph, scores, changes, metrics).encode())
