"""One night of one catalogue: read, guard, score, compare, audit, publish."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import date
from typing import Any

import pyarrow as pa

from musigain.config.memory import memory_needed
from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.graph.store import GRAPH_FILES, load_graph, save_graph
from musigain.labelling.labels import ranked_nodes
from musigain.nightly.changes import Night, find_changes, obstacle
from musigain.output.export import as_csv
from musigain.output.text import escape_controls
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain.storage.metadata import describe, description
from musigain_jobs.exit_status import DONE, DRIFTED, Status
from musigain_jobs.job import Job
from musigain_jobs.nightly import guard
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

NEEDED_TO_COMPARE = ("scores.parquet", *(f"graph/{name}" for name in GRAPH_FILES))


def run_night(job: Job, store: Store, force: bool, confirm: Confirm, progress: Progress) -> Status:
    meter = Meter()
    with meter.stage("read"):
        ranker = ByModel(job) if job.model else ByLabels(job)
        job, latest, (last_name, last) = ranker.job, store.latest() or {}, _last_readable(store)
        # What was once left out may since have left the catalogue. Other unknown names are errors.
        left_out = [*as_tuple(job.exclude), *as_tuple(job.hide)]
        may_be_gone = [*last.get("left_out", ()), *ranker.left_out]
        graph = stages.read(job, may_be_gone)
        job = replace(job, hide=stages.still_there(graph, job.hide, may_be_gone))
        key = fingerprint(graph.fingerprint, ranker.key, repr((as_tuple(job.target), job.hide)))
        # With --force, the same catalogue is published again if that starts a new baseline.
        is_same = last.get("key") == key and (not force or guard.starts_afresh(last))
        if is_same and last_name == latest["path"] and _manifest(store, latest["path"]):
            return _unchanged(latest["path"], last["drifted"])
        previous, baseline, most = None, None, job.nightly.most_loss
        if last_name:
            previous = _load(store.root / last_name)
            baseline = guard.Baseline.of_night(store, last_name, last, previous.graph, most)
        elif ranker.file:
            baseline = guard.Baseline.of_training(ranker.file)
        if not force:
            guard.check(graph, key, latest, baseline, most)
        ranked_nodes(graph, job.target, job.hide)  # refuses an unknown target before any work

    journal = FolderJournal(store.work / "journal")
    memory = memory_needed(graph.size, ranker.settings)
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
        "lost": baseline and baseline.lost(graph),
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
    folder.seal(
        key=key,
        model=ranker.model,
        previous=last_name,
        drifted=drifted,
        left_out=left_out,
        guard=guard.record(graph, None if force else baseline),
    )
    store.publish(folder.root.name)
    journal.prune()
    log.info("Published %s. Open %s.", folder.root, folder.root / "report.html")
    return Status("drifted", DRIFTED, summary) if drifted else Status("published", DONE, summary)


def _unchanged(name: str, drifted: bool) -> Status:
    stays = f"Nothing has changed, so {name} stays published."
    if drifted:
        return Status("drifted", DRIFTED, f"{stays} Its model has drifted.")
    return Status("unchanged", DONE, stays)


def _manifest(store: Store, name: str, *files: str) -> dict[str, Any] | None:
    """A night's manifest, if these files (by default, all) are whole."""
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


def _marked(tonight: Night, previous: Night | None, model: str | None) -> pa.Table:
    """The scores with `date`, `model` and `is_new`, which is null without a night before."""
    scores, count = tonight.scores, len(tonight.scores)
    is_new = previous.graph.find(scores["id"]) < 0 if previous else pa.nulls(count, pa.bool_())
    scores = scores.add_column(0, "date", pa.repeat(date.today(), count))
    scores = scores.append_column("model", pa.repeat(pa.scalar(model, pa.string()), count))
    scores = scores.append_column("is_new", pa.array(is_new))
    about = {"graph": tonight.graph.fingerprint, "measure": tonight.measure, "error": tonight.error}
    return describe(scores, **about)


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
