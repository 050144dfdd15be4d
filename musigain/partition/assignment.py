"""Split a graph into parts with few edges between them."""

import numpy as np

from musigain.config.settings import NetworkSettings
from musigain.graph import Graph
from musigain.partition import metis, propagation
from musigain_labels import Runtime, Workers
from musigain_labels.execution.jit import Array
from musigain_labels.execution.tally import fingerprint

NODES_PER_PART = 500_000
METIS_UP_TO = 200_000_000  # half-edges; METIS needs some 100 bytes for each, in one process


def default_parts(graph: Graph, workers: Workers, network: NetworkSettings) -> int:
    """A multiple of the number of workers, so that none is left idle."""
    count = workers.for_torch().count
    if network.top_m:  # similar nodes lie anywhere, so a smaller part has no smaller halo
        return count
    return count * -(-len(graph) // (count * NODES_PER_PART))


def partition(graph: Graph, parts: int, runtime: Runtime) -> Array:
    """Each node's part. A part may be empty."""
    if parts == 1 or parts >= len(graph) or len(graph.adjacency.indices) > METIS_UP_TO:
        return (graph.id_hash % np.uint64(parts)).astype(np.int32)
    method = metis if metis.is_installed() else propagation

    def cut() -> dict[str, Array]:
        workers = runtime.workers
        csr = map(workers.put, graph.adjacency)
        return {"part": workers.get(*workers.submit(method.cut, *csr, parts))}

    key = fingerprint("parts", method.__name__, graph.fingerprint, parts)
    return runtime.once("Partitioning", key, cut)["part"]
