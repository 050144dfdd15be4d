"""Cut vertices, and how much each one cuts off."""

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array, kernel


def cut_off(graph: Adjacency) -> Array:
    """For each node, the nodes that its removal parts from the largest piece that remains."""
    component = graph.components()
    parted, largest = np.zeros((2, graph.nodes), np.int64)
    _measure_pieces(graph, parted, largest, np.zeros((5, graph.nodes), np.int64))
    remaining = np.bincount(component)[component] - 1
    return np.asarray(remaining - np.maximum(largest, remaining - parted))


@kernel
def _measure_pieces(graph: Adjacency, parted: Array, largest: Array, scratch: Array) -> None:
    """Hopcroft and Tarjan's search: the total and the largest of the subtrees that a node parts."""
    entered, low, size = scratch[0], scratch[1], scratch[2]
    parent, next_edge = scratch[3], scratch[4]
    clock = 0
    for root in range(len(parted)):
        if entered[root]:
            continue
        node, parent[root] = root, -1
        while node >= 0:
            if not entered[node]:
                clock += 1
                entered[node] = low[node] = clock
                size[node], next_edge[node] = 1, graph.indptr[node]
            if next_edge[node] < graph.indptr[node + 1]:
                neighbour = graph.indices[next_edge[node]]
                next_edge[node] += 1
                if entered[neighbour]:
                    low[node] = min(low[node], entered[neighbour])
                else:
                    parent[neighbour], node = node, neighbour
                continue
            child, node = node, parent[node]
            if node >= 0:
                low[node] = min(low[node], low[child])
                size[node] += size[child]
                if low[child] >= entered[node]:
                    parted[node] += size[child]
                    largest[node] = max(largest[node], size[child])
