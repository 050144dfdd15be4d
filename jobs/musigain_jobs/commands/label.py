"""`musigain label`."""

import logging

import pyarrow as pa

from musigain.config.memory import memory_needed
from musigain.errors import InputError
from musigain.graph import as_tuple
from musigain.labelling.labels import ranked_nodes
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain.storage.metadata import describe, description
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_jobs.results.claim import claim
from musigain_jobs.results.folder import spare_inputs, taken
from musigain_labels.execution.runtime import Progress
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)


def label_job(job: Job, overwrite: bool, progress: Progress) -> pa.Table:
    out = job.location("out")
    if not out.name.lower().endswith(".parquet") or out.is_folder():
        raise InputError(f"--out must name a .parquet file, such as labels.parquet, not {out}.")
    spare_inputs([out], job.locations("catalogue"))
    graph = stages.read(job)
    ranked_nodes(graph, job.target, job.hide)
    key = fingerprint(
        graph.fingerprint, repr((job.labels, job.seed, as_tuple(job.target), as_tuple(job.hide)))
    )
    work = out.sibling(f".{out.name}.work")
    if not overwrite and (labels := _finished(out, key)) is not None:
        log.info("%s is up to date.", out)
        return labels

    journal = FolderJournal(work / "journal")
    with claim(work) as confirm:
        with stages.start(
            job.cluster, journal, memory_needed(graph.size, None), progress
        ) as runtime:
            labels = stages.compute_labels(graph, job, runtime)
        confirm()
        if not overwrite:
            _finished(out, key)  # another job may have ended just before the claim
        out.write_parquet(describe(labels, key=key))
        log.info("Wrote %s.", out)
        # Sampled work is kept, since a later run with more sources extends it.
        if labels["stderr"].to_numpy().any():
            journal.prune()
        else:
            work.delete()
    return labels


def _finished(out: Location, key: str) -> pa.Table | None:
    if not out.exists():
        return None
    try:
        labels = out.read_parquet()
    except (pa.ArrowException, OSError):
        raise taken(out, "something that cannot be read") from None
    if description(labels).get("key") != key:
        raise taken(out, "the labels of another catalogue or other settings")
    return labels
