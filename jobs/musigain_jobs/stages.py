"""The steps that several commands share."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc

from musigain.graph import Graph
from musigain.inspection import lookalikes, placeholders
from musigain.labelling import label
from musigain.readers.catalogue import read_graph
from musigain.readers.options import ReadOptions
from musigain_jobs.job import Cluster, Job
from musigain_labels import Runtime, Threads, Workers
from musigain_labels.ranks import top_size

log = logging.getLogger(__name__)

PLACEHOLDERS_SHOWN = 5


def read(job: Job) -> Graph:
    catalogue = job.locations("catalogue")
    graph = read_graph(catalogue, **asdict(job.part(ReadOptions)))
    log.info(
        "Read %s: %s nodes, %s edges.",
        ", ".join(map(str, catalogue)),
        f"{len(graph):,}",
        f"{len(graph.adjacency.indices) // 2:,}",
    )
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


@contextmanager
def start_workers(cluster: Cluster) -> Iterator[Workers]:
    if cluster.workers is None and cluster.address is None:
        yield Threads()
        return
    from musigain_distributed.cluster import connect

    log.info("Connecting to Ray ...")
    with connect(cluster.workers or 1, cluster.address, cluster.cpus_per_worker) as workers:
        yield workers


def compute_labels(graph: Graph, job: Job, runtime: Runtime) -> pa.Table:
    labels = label(
        graph, job.target, hide=job.hide, seed=job.seed, runtime=runtime, **asdict(job.labels)
    )
    if "others" in labels.column_names:
        for type_ in pc.unique(labels["type"]).to_pylist():
            rows = labels.filter(pc.equal(labels["type"], type_))
            if not pc.max(rows["others"][: top_size(len(rows), 0.05)]).as_py():
                log.warning(
                    "The top nodes of type %r hold nothing together: removing one lengthens no other "
                    "path. Their order shows closeness only.",
                    type_,
                )
    return labels
