"""Cut vertices, how much each one cuts off, and the blocks between them."""

from typing import NamedTuple

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array, kernel


class _DepthFirst(NamedTuple):
    """Hopcroft and Tarjan's search, by node."""

    entered: Array  # from 1
    low: Array  # the earliest entry that the node's subtree has an edge to
    size: Array
    parent: Array  # −1 for a root

    @classmethod
    def of(cls, graph: Adjacency) -> "_DepthFirst":
        tree = cls(*np.zeros((4, graph.nodes), np.int64))
        _descend(graph, tree, graph.indptr[:-1].copy())
        return tree

    @property
    def is_parted(self) -> Array:
        """Whether removing its parent parts a node's subtree from the nodes above."""
        return np.asarray((self.parent >= 0) & (self.low >= self.entered[self.parent]))


def cut_off(graph: Adjacency) -> Array:
    """For each node, the nodes that its removal parts from the largest piece that remains."""
    tree, component = _DepthFirst.of(graph), graph.components()
    pieces = np.flatnonzero(tree.is_parted)
    parted, largest = np.zeros((2, graph.nodes), np.int64)
    np.add.at(parted, tree.parent[pieces], tree.size[pieces])
    np.maximum.at(largest, tree.parent[pieces], tree.size[pieces])
    remaining = np.bincount(component)[component] - 1
    return np.asarray(remaining - np.maximum(largest, remaining - parted))


def blocks(graph: Adjacency) -> Array:
    """For each entry of `indices`, the number of its biconnected component.

    Two neighbours of a node stay connected without it just if their edges to it share a block.
    """
    tree = _DepthFirst.of(graph)
    # An edge is in the block of the tree edge above its deeper end. `head` leads to its first node.
    head = np.where(tree.is_parted | (tree.parent < 0), np.arange(graph.nodes), tree.parent)
    while (head != head[head]).any():
        head = head[head]
    number, rows = np.cumsum(tree.is_parted) - 1, graph.rows
    deeper = np.where(tree.entered[rows] > tree.entered[graph.indices], rows, graph.indices)
    return np.asarray(number[head].astype(np.uint32)[deeper])


@kernel
def _descend(graph: Adjacency, tree: _DepthFirst, next_edge: Array) -> None:
    entered, low, size, parent = tree
    clock = 0
    for root in range(len(entered)):
        if entered[root]:
            continue
        node, parent[root] = root, -1
        while node >= 0:
            if not entered[node]:
                clock += 1
                entered[node], low[node], size[node] = clock, clock, 1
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
