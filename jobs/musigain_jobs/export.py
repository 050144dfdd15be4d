"""`musigain export`."""

import logging

from musigain.errors import InputError
from musigain.export import write_graphml
from musigain.graph_store import load_graph
from musigain.labelling import description
from musigain.readers.content import parsing
from musigain.storage import Location
from musigain_jobs import stages
from musigain_jobs.job import Job
from musigain_jobs.outputs import taken
from musigain_jobs.store import Store

log = logging.getLogger(__name__)


def export_job(job: Job, source: Location, overwrite: bool) -> None:
    out = job.location("out")
    if not out.name.lower().endswith(".graphml"):
        raise InputError(f"--out must name a .graphml file, not {out}.")
    if out.exists() and not overwrite:
        raise taken(out, "a graph")
    if source.is_folder():
        source = Store(source).published() / "scores.parquet"
    with parsing(source):
        results = source.read_parquet()
    kept = source.sibling("graph")  # by a run or a night
    graph = load_graph(kept) if not job.catalogue and kept.is_folder() else stages.read(job)
    if description(results).get("graph") != graph.fingerprint:
        raise InputError(
            f"{source} is not from this catalogue as it is read now. Give the same files and options."
        )
    write_graphml(graph, results, out)
    log.info("Wrote %s.", out)
