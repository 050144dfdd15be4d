"""One night of one catalogue: read, guard, score, compare, audit, publish."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa

from musigain.config.memory import memory_needed
from musigain.errors import InputError, RefusedError
from musigain.graph import Graph, as_tuple
from musigain.graph.census import Census
from musigain.graph.store import GRAPH_FILES, load_graph, save_graph
from musigain.labelling.labels import ranked_nodes
from musigain.nightly.changes import Night, find_changes, obstacle
from musigain.output.export import as_csv
from musigain.output.text import escape_controls
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain.storage.metadata import describe, description
from musigain_jobs.exit_status import DONE, DRIFTED
from musigain_jobs.job import Job
from musigain_jobs.nightly.rankers import ByLabels, ByModel
from musigain_jobs.nightly.store import Store
from musigain_jobs.pipeline import stages
from musigain_jobs.pipeline.meter import Meter
from musigain_jobs.report.findings import examine
from musigain_jobs.report.prose import night_summary
from musigain_jobs.results.claim import Confirm
from musigain_jobs.results.folder import FORMAT_VERSION
from musigain_labels.execution.runtime import Progress
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)

INSIST = "To publish all the same, pass --force."
NEEDED_TO_COMPARE = ("scores.parquet", *(f"graph/{name}" for name in GRAPH_FILES))


class NightResult(NamedTuple):
    status: str
    exit_status: int
    summary: str


def run_night(
    job: Job, store: Store, force: bool, confirm: Confirm, progress: Progress
) -> NightResult:
    meter = Meter()
    with meter.stage("read"):
        ranker = ByModel(job) if job.model else ByLabels(job)
        job, latest, (last_name, last) = ranker.job, store.latest() or {}, _last_readable(store)
        # What was once left out may since have left the catalogue. Any other unknown name is a slip.
        left_out = [*as_tuple(job.exclude), *as_tuple(job.hide)]
        may_be_gone = [*last.get("left_out", ()), *ranker.left_out]
        graph = stages.read(job, may_be_gone)
        job = replace(job, hide=stages.still_there(graph, job.hide, may_be_gone))
        key = fingerprint(graph.fingerprint, ranker.key, repr((as_tuple(job.target), job.hide)))
        if (
            last.get("key") == key
            and last_name == latest["path"]
            and _manifest(store, latest["path"])
        ):
            stays = f"Nothing has changed, so {last_name} stays published."
            if last["drifted"]:
                return NightResult("drifted", DRIFTED, f"{stays} Its model has drifted.")
            return NightResult("unchanged", DONE, stays)
        previous = _load(store.root / last_name) if last_name else None
        if not force:
            _guard(graph, key, latest, previous, ranker.census, job.nightly.most_loss)
        ranked_nodes(graph, job.target, job.hide)

    journal, memory = (
        FolderJournal(store.work / "journal"),
        memory_needed(graph.size, ranker.settings),
    )
    with ExitStack() as stack:
        with meter.stage("start"):
            runtime = stack.enter_context(stages.start(job.cluster, journal, memory, progress))
        folder = store.begin()
        with meter.stage("score"):
            tonight = ranker.rank(job, graph, folder.root, runtime)
        with meter.stage("compare"):
            changes = find_changes(previous, tonight, job.nightly.change_sources, job.seed, runtime)
        with meter.stage("audit"):
            verdicts = ranker.audit(tonight, runtime)
        with meter.stage("examine"):
            findings = examine(graph, tonight.scores, runtime)

    if previous and last["model"] != ranker.model:
        ranker.notes.append(
            f"{last_name} was ranked by {'another model' if last['model'] else 'labels'}."
        )
    metrics = {
        "format_version": FORMAT_VERSION,
        "night": folder.root.name,
        "previous": last_name,
        "not_compared": obstacle(previous, tonight),
        "model": ranker.model,
        "notes": ranker.notes,
        "audit": {name: asdict(verdict) for name, verdict in verdicts.items()},
        "findings": findings,
        "stages": meter.stages,
    }
    summary = _write(
        folder.root, job, graph, _marked(tonight, previous, ranker.model), changes, metrics
    )
    drifted = any(verdict.drifted for verdict in verdicts.values())
    confirm()
    folder.seal(key=key, model=ranker.model, previous=last_name, drifted=drifted, left_out=left_out)
    store.publish(folder.root.name)
    journal.prune()
    log.info("Published %s. Open %s.", folder.root, folder.root / "report.html")
    return (
        NightResult("drifted", DRIFTED, summary)
        if drifted
        else NightResult("published", DONE, summary)
    )


def _manifest(store: Store, name: str, *files: str) -> dict[str, Any] | None:
    """A night's, if these files (by default, all) are whole."""
    try:
        return store.night(name).check(*files)
    except InputError as error:
        log.warning("%s", error)
        return None


def _last_readable(store: Store) -> tuple[str | None, dict[str, Any]]:
    for name in store.lineage():
        if manifest := _manifest(store, name, *NEEDED_TO_COMPARE):
            return name, manifest
    return None, {}


def _load(folder: Location) -> Night:
    scores = (folder / "scores.parquet").read_parquet()
    about = description(scores)
    return Night(load_graph(folder / "graph"), scores, about["measure"], about["error"])


def _guard(
    graph: Graph,
    key: str,
    latest: dict[str, Any],
    previous: Night | None,
    training: Census | None,
    most: float,
) -> None:
    if key in latest.get("rolled_back", ()):
        raise RefusedError(f"this very night was rolled back. {INSIST}")
    census = Census.of(previous.graph) if previous else training
    if census is None and latest:
        raise RefusedError(f"no earlier night can be read, to check this export against. {INSIST}")
    if census and (losses := census.losses(graph, most)):
        since = "the last night" if previous else "training"
        listed = "".join(f"\n  {line}" for line in losses[:20])
        raise RefusedError(f"the export looks broken. Since {since}:{listed}\n{INSIST}")


def _marked(tonight: Night, previous: Night | None, model: str | None) -> pa.Table:
    """Without a night before, nobody can tell which nodes are new."""
    scores, count = tonight.scores, len(tonight.scores)
    is_new = previous.graph.find(scores["id"]) < 0 if previous else pa.nulls(count, pa.bool_())
    scores = scores.add_column(0, "date", pa.repeat(date.today(), count))
    scores = scores.append_column("model", pa.repeat(pa.scalar(model, pa.string()), count))
    scores = scores.append_column("is_new", pa.array(is_new))
    return describe(scores, measure=tonight.measure, error=tonight.error)


def _write(
    folder: Location,
    job: Job,
    graph: Graph,
    scores: pa.Table,
    changes: pa.Table,
    metrics: dict[str, Any],
) -> str:
    """Returns the summary."""
    from musigain_jobs.report import pages  # Matplotlib takes a second to import

    summary = escape_controls(night_summary(graph, scores, changes, metrics))
    save_graph(graph, folder / "graph")
    (folder / "scores.parquet").write_parquet(scores)
    (folder / "scores.csv").write(as_csv(scores))
    (folder / "changes.parquet").write_parquet(describe(changes))
    (folder / "summary.txt").write(f"{summary}\n".encode())
    (folder / "metrics.json").write_json(metrics)
    (folder / "job.yaml").write(job.to_yaml().encode())
    (folder / "report.html").write(pages.night_page(job, graph, scores, changes, metrics).encode())
    return summary
