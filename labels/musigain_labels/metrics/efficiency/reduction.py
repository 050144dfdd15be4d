"""Shrink a graph to the core that has to be searched, and carry results back to its nodes.

Pendant trees fold into their roots, and roots with equal neighbours (twins) merge. What a core
node stands for is its *profile*: the number of original nodes at each depth below it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.hashing import derive_key, hash_rows
from musigain_labels.execution.jit import Array, frozen, kernel
from musigain_labels.execution.tally import fingerprint

# Real pendant trees are shallow, and four doubles are one vector register. The upper part of a
# deeper tree stays in the core.
DEPTHS = 4


class Core(NamedTuple):
    """The reduced graph. Each component is a range of nodes, in breadth-first order."""

    indptr: Array  # uint32, because unsigned indices spare Numba its wrap-around check
    indices: Array
    profile: Array  # [core nodes, DEPTHS]
    has_twin: Array  # a twin's removal lengthens no path, since another takes its place
    component: Array
    component_start: Array  # [components + 1]


class Forest(NamedTuple):
    """Where each original node hangs."""

    core_node: Array
    depth: Array  # 0 for a root
    subtree: Array  # [nodes, DEPTHS]: the node itself, then its descendants by distance


class Loss(NamedTuple):
    """What each node's removal takes from the sum of 1/distance over ordered pairs."""

    own: Array  # pairs that the node is part of
    others: Array  # pairs that it separates or sends on a detour


@dataclass(frozen=True)
class Reduction:
    core: Core
    forest: Forest
    inner: Loss  # exact, from the pairs whose two ends fold into the same core node
    mass: Array  # the number of original nodes that each core node stands for
    component_mass: Array
    fingerprint: str  # of the graph

    def unfold(self, closeness: Array, detours: Array) -> Loss:
        """Turn sums over core nodes into losses of the original nodes."""
        loss = Loss(*np.empty((2, len(self.forest.depth))))
        _unfold(self.forest, closeness, detours, loss)
        return loss


def span(core: Core, nodes: Array) -> tuple[int, int]:
    """The range of core nodes that holds the components of these."""
    first, last = core.component[nodes.min()], core.component[nodes.max()]
    return int(core.component_start[first]), int(core.component_start[last + 1])


def sum_beside(core: Core, values: Array) -> Array:
    """For each core node, the sum of its neighbours' whole-number `values`."""
    return np.diff(np.cumsum(np.append(0, values[core.indices]))[core.indptr])


def reduce_graph(graph: Adjacency) -> Reduction:
    parent, root, depth, subtree = _fold_trees(graph)
    roots = np.flatnonzero(depth == 0)
    rooted = graph.induced(roots)
    first_twin = _first_twins(rooted)
    kept = np.flatnonzero(first_twin == np.arange(len(roots)))
    order, component = _search_order(rooted.induced(kept))
    kept = kept[order]

    number = np.empty(graph.nodes, np.uint32)
    number[roots[kept]] = np.arange(len(kept))
    number[roots] = number[roots[first_twin]]
    profile = _sum_rows(subtree[roots], number[roots], len(kept)).astype(np.float64)
    indptr, indices = rooted.induced(kept)
    start = np.concatenate([[0], np.cumsum(np.bincount(component))])
    arrays: tuple[Array, ...] = (
        indptr.astype(np.uint32),
        indices.astype(np.uint32),
        profile,
        profile[:, 0] > 1,
    )
    core = Core(*map(frozen, (*arrays, component, start)))
    forest = Forest(*map(frozen, (number[root], depth, subtree)))
    mass = profile.sum(axis=1)
    component_mass = np.bincount(component, mass).astype(np.int64)
    inner = _inner_loss(forest, parent, profile)
    return Reduction(core, forest, inner, mass, component_mass, fingerprint(*graph))


def _sum_rows(rows: Array, group: Array, groups: int) -> Array:
    return np.column_stack([np.bincount(group, column, groups) for column in rows.T])


def _fold_trees(graph: Adjacency) -> tuple[Array, Array, Array, Array]:
    """Peel leaves, round by round. Returns each node's parent, root, depth and subtree profile."""
    nodes = np.arange(graph.nodes)
    parent, degree = nodes.copy(), graph.degree
    # Once a node is a leaf, the sum of its remaining neighbours is its parent.
    neighbour_sum = graph.matrix(np.int64) @ nodes
    subtree = np.zeros((graph.nodes, DEPTHS), np.int32)
    subtree[:, 0] = 1
    for _ in range(DEPTHS - 1):
        leaves = np.flatnonzero(degree == 1)
        above = neighbour_sum[leaves]
        folds = (degree[above] > 1) | (above < leaves)  # of a lone pair, one must remain
        leaves, above = leaves[folds], above[folds]
        parent[leaves], degree[leaves] = above, 0
        np.subtract.at(degree, above, 1)
        np.subtract.at(neighbour_sum, above, leaves)
        np.add.at(subtree[:, 1:], above, subtree[leaves, :-1])

    root, depth = nodes, np.zeros(graph.nodes, np.uint8)
    for _ in range(DEPTHS - 1):
        depth += parent[root] != root
        root = parent[root]
    return parent, root, depth, subtree


def _first_twins(graph: Adjacency) -> Array:
    """For each node, the first with the same two or more neighbours."""
    nodes, degree = np.arange(graph.nodes), graph.degree
    hashes = hash_rows(graph.indptr, graph.indices, derive_key(0))
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    twin = np.where((degree > 1) & (degree == degree[first[group]]), first[group], nodes)
    # Equal hashes only propose twins; the rows themselves decide.
    rows = graph.rows
    twin_entry = np.arange(len(rows)) + (graph.indptr[twin] - graph.indptr[:-1])[rows]
    mistaken = rows[graph.indices != graph.indices[twin_entry]]
    twin[mistaken] = mistaken
    return twin


def _search_order(graph: Adjacency) -> tuple[Array, Array]:
    """Nodes by component, each searched from its hub, so that neighbours lie close in memory."""
    component = graph.components()
    by_degree = np.argsort(-graph.degree, kind="stable")
    hubs = by_degree[np.unique(component[by_degree], return_index=True)[1]]
    # One more node, linked to every hub, lets a single search reach all components.
    indices = np.concatenate([graph.indices, hubs])
    joined = sparse.csr_array(
        (np.ones(len(indices)), indices, np.append(graph.indptr, len(indices))),
        shape=(graph.nodes + 1,) * 2,
    )
    order = csgraph.breadth_first_order(joined, graph.nodes, return_predecessors=False)[1:]
    order = order[np.argsort(component[order], kind="stable")]
    return order, component[order]


def _inner_loss(forest: Forest, parent: Array, profile: Array) -> Loss:
    nodes = len(parent)
    # Nodes of the same core node that are not in a node's subtree, by their distance from it.
    outside = np.zeros((nodes, 2 * DEPTHS + 1), np.int32)
    roots = np.flatnonzero(forest.depth == 0)
    outside[roots, 2 : DEPTHS + 2] = profile[forest.core_node[roots]] - forest.subtree[roots]
    for depth in range(1, DEPTHS):
        level = np.flatnonzero(forest.depth == depth)
        outside[level, 1:] = outside[parent[level], :-1]
        outside[level, 1 : DEPTHS + 1] += forest.subtree[parent[level]]
        outside[level, 2 : DEPTHS + 2] -= forest.subtree[level]

    loss = Loss(*np.zeros((2, nodes)))
    _add_inner_pairs(forest, parent, outside, loss)
    return loss


@kernel
def _add_inner_pairs(forest: Forest, parent: Array, outside: Array, loss: Loss) -> None:
    """Each ordered pair through a node is counted at the branch in which it starts."""
    for node in range(len(parent)):
        for down in range(DEPTHS):
            below = forest.subtree[node, down]
            if below == 0:
                break
            if down > 0:
                loss.own[node] += 2 * below / down
            for up in range(1, outside.shape[1]):
                pairs = below * (outside[node, up] / (down + up))
                if down == 0:
                    loss.own[node] += 2 * pairs
                else:
                    loss.others[node] += pairs
                if up > 1 and parent[node] != node:
                    loss.others[parent[node]] += pairs


@kernel
def _unfold(forest: Forest, closeness: Array, detours: Array, loss: Loss) -> None:
    """A pair with one end in a tree is counted, in both orders, from its end outside that tree."""
    for node in range(len(forest.depth)):
        core_node, depth = forest.core_node[node], np.int64(forest.depth[node])
        others = detours[core_node] if depth == 0 else 0.0
        for down in range(1, DEPTHS - depth):
            others += 2 * forest.subtree[node, down] * closeness[core_node, depth + down]
        loss.own[node] = 2 * closeness[core_node, depth]
        loss.others[node] = others
