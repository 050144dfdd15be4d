"""`musigain export`."""

import logging

from musigain.errors import InputError
from musigain.graph.store import load_graph
from musigain.output.export import write_graphml
from musigain.readers.content import parsing
from musigain.storage.location import Location
from musigain.storage.metadata import description
from musigain.storage.transaction import complete_transaction
from musigain_jobs.job import Job
from musigain_jobs.nightly.store import Store
from musigain_jobs.pipeline import stages
from musigain_jobs.results.folder import taken

log = logging.getLogger(__name__)


def export_job(job: Job, source: Location, overwrite: bool) -> None:
    out = job.location("out")
    if not out.name.lower().endswith(".graphml"):
        raise InputError(f"--out must name a .graphml file, not {out}.")
    if out.exists() and not overwrite:
        raise taken(out, "a graph")
    if source.is_folder():
        source = Store(source).published() / "scores.parquet"
    complete_transaction(source.parent)
    with parsing(source):
        results = source.read_parquet()
    kept = source.sibling("graph")  # by a run or a night
    graph = load_graph(kept) if not job.catalogue and kept.is_folder() else stages.read(job)
    expected = description(results).get("graph")
    if expected is None and kept.is_folder():  # release 0.2.0 left it out of nights by labels
        expected = load_graph(kept).fingerprint
    if expected != graph.fingerprint:
        raise InputError(
            f"{source} is not from this catalogue as it is read now. Give the same files and options."
        )
    write_graphml(graph, results, out)
    log.info("Wrote %s.", out)
