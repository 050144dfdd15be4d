"""An undirected simple graph as plain CSR arrays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from musigain_labels.execution.jit import Array, frozen, kernel


class Adjacency(NamedTuple):
    """Both directions of every edge, with each row sorted and no self-loops."""

    indptr: Array  # [nodes + 1] int64
    indices: Array  # [2 * edges] int32

    @classmethod
    def from_edges(cls, nodes: int, src: Array, dst: Array) -> "Adjacency":
        """Directions, repeats and self-loops are dropped."""
        distinct = src != dst
        src, dst = src[distinct], dst[distinct]
        ends = np.concatenate([src, dst]), np.concatenate([dst, src])
        return cls.from_matrix(
            sparse.csr_array((np.ones(len(ends[0]), bool), ends), shape=(nodes, nodes))
        )

    @classmethod
    def from_matrix(cls, symmetric: sparse.csr_array) -> "Adjacency":
        symmetric.sort_indices()
        return cls(
            frozen(symmetric.indptr.astype(np.int64)), frozen(symmetric.indices.astype(np.int32))
        )

    @property
    def nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def edges(self) -> int:
        return len(self.indices) // 2

    @property
    def degree(self) -> Array:
        return np.diff(self.indptr)

    @property
    def rows(self) -> Array:
        """The node that owns each entry of `indices`."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), self.degree)

    def matrix(self, dtype: type = np.float64) -> sparse.csr_array:
        ones: Array = np.ones(len(self.indices), dtype)
        return sparse.csr_array((ones, self.indices, self.indptr), shape=(self.nodes,) * 2)

    def neighbours(self, node: int) -> Array:
        return self.indices[self.indptr[node] : self.indptr[node + 1]]

    def induced(self, nodes: Array) -> "Adjacency":
        """The subgraph on `nodes`, numbered in the order given."""
        return Adjacency.from_matrix(self.matrix(bool)[nodes][:, nodes])

    def components(self) -> Array:
        """Each node's component, numbered in order of their first nodes."""
        _, component = csgraph.connected_components(self.matrix(bool), directed=False)
        return np.asarray(component)


@kernel
def is_linked(graph: Adjacency, a: int, b: int) -> bool:
    """By a binary search of a's row."""
    low, high = graph.indptr[a], graph.indptr[a + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if graph.indices[middle] < b else (low, middle)
    return bool(low < graph.indptr[a + 1] and graph.indices[low] == b)
