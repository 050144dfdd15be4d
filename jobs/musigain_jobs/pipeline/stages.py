"""The steps that several commands share."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace

import pyarrow as pa
import pyarrow.compute as pc

from musigain.config.memory import Memory, check_memory, machine_memory
from musigain.errors import InputError
from musigain.graph import Graph, Names, as_tuple
from musigain.graph.inspection import lookalikes, placeholders
from musigain.labelling.labels import label
from musigain.readers.catalogue import read_graph, reads_every_table
from musigain.readers.options import ReadOptions
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain_jobs.job import Cluster, Job
from musigain_labels import Runtime, Threads
from musigain_labels.execution.runtime import Progress, usable_cores
from musigain_labels.ranks import TOP_SHARE, top_size

log = logging.getLogger(__name__)

PLACEHOLDERS_SHOWN = 5


def read(job: Job, may_be_gone: Sequence[str] = ()) -> Graph:
    catalogue, options = job.locations("catalogue"), asdict(job.part(ReadOptions))
    _spare_catalogue(job, catalogue)
    log.info("Reading %s ...", ", ".join(map(str, catalogue)))
    whole = read_graph(catalogue, **options | {"exclude": ()})
    graph = replace(whole, reading=options).exclude(still_there(whole, job.exclude, may_be_gone))
    log.info("Read %s nodes and %s edges.", f"{len(graph):,}", f"{graph.adjacency.edges:,}")
    for reason, count in graph.skipped.items():
        log.info("  %s: %s", reason, f"{count:,}")
    for node in placeholders(graph).slice(0, PLACEHOLDERS_SHOWN).to_pylist():
        log.warning(
            "%r (%s, %d links) looks like a placeholder. To leave it out, pass --exclude %s",
            *(node["name"] or node["id"], node["type"], node["degree"], shlex.quote(node["id"])),
        )
    for ids in lookalikes(graph):
        log.warning(
            "%s are read as different nodes. If they are one, spell them alike.",
            " and ".join(map(repr, ids)),
        )
    return graph


def _spare_catalogue(job: Job, catalogue: list[Location]) -> None:
    """Refuse an --out inside the catalogue's folder, where the next job would read it as input."""
    if not job.out or job.out.lower().endswith(".graphml"):
        return
    out = job.location("out")
    for folder in catalogue:
        is_inside = f"{out.path}/".startswith(f"{folder.path}/") and folder.is_folder()
        if is_inside and (len(catalogue) > 1 or reads_every_table(folder, job)):
            raise InputError(f"Every table in {folder} is an input, so put --out somewhere else.")


def still_there(graph: Graph, names: Names, may_be_gone: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        name for name in as_tuple(names) if name not in may_be_gone or graph.meanings(name)
    )


@contextmanager
def start(
    cluster: Cluster, journal: FolderJournal, memory: Memory, progress: Progress
) -> Iterator[Runtime]:
    """Start the job's workers, after checking that each machine has the memory."""
    needed, available = memory.least * cluster.check_memory, machine_memory()
    check_memory(needed, available, "this machine")
    if not cluster.uses_ray:
        with closing(Threads(min(usable_cores(), memory.most_threads(available)))) as threads:
            yield Runtime(threads, progress, journal)
        return
    from musigain_distributed.cluster import connect

    log.info("Connecting to Ray ...")
    with connect(
        cluster.workers or 1,
        cluster.address,
        cluster.cpus_per_worker,
        cluster.gpus,
        threads=cluster.threads,
        device=cluster.device,
    ) as workers:
        if workers.private_folder is None:
            from musigain_distributed.preflight import check_nodes

            check_nodes(journal.folder, needed)
        yield Runtime(workers, progress, journal)


def compute_labels(
    graph: Graph, job: Job, runtime: Runtime, of_all_types: bool = False
) -> pa.Table:
    target, options = None if of_all_types else job.target, asdict(job.labels)
    labels = label(
        graph, target, hide=job.hide, settle=job.target, seed=job.seed, runtime=runtime, **options
    )
    for note in closeness_notes(of_types(labels, job.target)):
        log.warning("%s", note)
    return labels


def of_types(table: pa.Table, types: Names) -> pa.Table:
    return table.filter(pc.is_in(table["type"], pa.array(as_tuple(types)))) if types else table


def closeness_notes(labels: pa.Table, predicts_efficiency: bool = False) -> list[str]:
    """A note for each type whose top nodes lie on no other pair's shortest path.

    Efficiency labels show this in `others`. A model's scores lack that column, so there the test is
    a degree of 1: removing such a node never lengthens another path.
    """
    if "others" not in labels.column_names and not predicts_efficiency:
        return []
    holds = pc.subtract(labels["degree"], 1) if predicts_efficiency else labels["others"]
    notes = []
    for type_ in pc.unique(labels["type"]).to_pylist():
        of_type = holds.filter(pc.equal(labels["type"], type_))
        if pc.max(of_type[: top_size(len(of_type), TOP_SHARE)]).as_py() <= 0:
            notes.append(
                f"The top nodes of type {type_!r} hold nothing together: removing one lengthens no other "
                "path. Their order shows closeness only."
            )
    return notes
