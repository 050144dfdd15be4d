"""Partitioning without METIS: multilevel, size-constrained label propagation.

Label propagation merges nodes into small clusters, and then those clusters, until few are left. They
are divided into parts, and on the way back each level's nodes move to where most of their links are.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array, kernel

PASSES = 5
SLACK = 0.05  # how far a part may exceed the mean, and so the size of the largest cluster
LEAST_SHRINKAGE = 0.1  # of the nodes, for another level to be worth it


def cut(indptr: Array, indices: Array, parts: int) -> Array:
    """Each node's part."""
    links = Adjacency(indptr, indices).matrix(np.int32)
    return _cut(links, np.ones(links.shape[0], np.int64), parts).astype(np.int32)


def _cut(links: sparse.csr_array, size: Array, parts: int) -> Array:
    """For a graph of clusters, with the number of nodes in each and of links between each two."""
    nodes, mean = np.arange(len(size)), size.sum() / parts
    cluster = np.unique(_propagate(links, size, nodes, SLACK * mean), return_inverse=True)[1]
    if cluster.max() + 1 <= (1 - LEAST_SHRINKAGE) * len(size):
        members = sparse.csr_array((np.ones(len(size), np.int32), (nodes, cluster)))
        part = _cut((members.T @ links @ members).tocsr(), members.T @ size, parts)[cluster]
    else:  # equal runs of a breadth-first order
        order = csgraph.reverse_cuthill_mckee(links, symmetric_mode=True)
        part = np.empty_like(nodes)
        part[order] = (size[order].cumsum() - size[order]) * parts // size.sum()
    return _propagate(links, size, part, (1 + SLACK) * mean)


def _propagate(links: sparse.csr_array, size: Array, group: Array, limit: float) -> Array:
    """Move each node to the group that it has most links to, if that stays within the limit."""
    group, room = group.copy(), limit - np.bincount(group, size)
    indptr, indices = links.indptr.astype(np.int64), links.indices.astype(np.int32)
    order = np.argsort(np.diff(indptr), kind="stable")  # hubs choose after their neighbours
    for _ in range(PASSES):
        _move(indptr, indices, links.data, size, order, group, room, np.zeros(len(room), np.int64))
    return group


@kernel
def _move(
    indptr: Array, indices: Array, links: Array, size: Array, order: Array,
    group: Array, room: Array, links_to: Array,
) -> None:  # fmt: skip
    for node in order:
        for edge in range(indptr[node], indptr[node + 1]):
            if indices[edge] != node:
                links_to[group[indices[edge]]] += links[edge]
        best = group[node]
        most = links_to[best]
        for edge in range(indptr[node], indptr[node + 1]):
            other = group[indices[edge]]
            if links_to[other] > most and room[other] >= size[node]:
                best, most = other, links_to[other]
            links_to[other] = 0
        room[group[node]] += size[node]
        room[best] -= size[node]
        group[node] = best
