"""Plain breadth-first search."""

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array, kernel

UNREACHED = -1
NOTHING = np.empty(0, np.int64)


def distances(graph: Adjacency, source: int, without: Array | int = NOTHING) -> Array:
    distance = np.full(graph.nodes, UNREACHED, np.int32)
    distance[without] = 0  # a search never enters what it seems to have reached
    if distance[source] == UNREACHED:
        search(graph, int(source), distance, np.empty(graph.nodes, np.int32))
    distance[without] = UNREACHED
    return distance


def inverse(distance: Array) -> Array:
    """1/d, or 0 for the source itself and whatever it does not reach."""
    return (distance > 0) / np.maximum(distance, 1).astype(np.float32)


@kernel
def search(graph: Adjacency, source: int, distance: Array, order: Array) -> int:
    """Fill in `distance`, which starts as UNREACHED, and `order`. Returns how many were reached."""
    distance[source], order[0] = 0, source
    done, found = 0, 1
    while done < found:
        node = order[done]
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            neighbour = graph.indices[edge]
            if distance[neighbour] == UNREACHED:
                distance[neighbour], order[found] = distance[node] + 1, neighbour
                found += 1
        done += 1
    return found
