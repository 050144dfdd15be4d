"""One breadth-first search that builds the dominator tree of its shortest-path DAG.

Node v dominates t when every shortest path from the source to t passes through v. Removing v
therefore changes the distances of v's subtree, and of nothing else.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, i64, kernel, u32
from musigain_labels.metrics.efficiency.reduction import Core

UNSEEN = 2**32 - 1


class Search(NamedTuple):
    """Scratch arrays. A *position* counts nodes in the order in which the search finds them."""

    position: Array  # by node
    node: Array  # by position, like the rest
    depth: Array
    dominator: Array
    size: Array
    deepest: Array
    merge_at: Array  # a level's edges into nodes that already have a predecessor
    merge_from: Array


class Tree(NamedTuple):
    """The dominator tree in preorder, where a subtree is a range of *slots*."""

    distance: Array  # from the source, by node
    node: Array  # by slot, like the rest
    depth: Array  # distance from the source
    size: Array  # of the subtree, the node included
    deepest: Array  # the greatest depth in the subtree


def tree_scratch(core: Core) -> tuple[Search, Tree]:
    nodes, edges = len(core.profile), len(core.indices) // 2
    return (
        Search(*np.empty((6, nodes + 1), np.uint32), *np.empty((2, edges + 1), np.uint32)),
        Tree(np.empty(nodes, np.int32), *np.empty((4, nodes), np.uint32)),
    )


@kernel
def build_tree(core: Core, source: int, search: Search, tree: Tree) -> None:
    """Fill `tree` for the source's component."""
    first = core.component_start[core.component[source]]
    last = core.component_start[core.component[source] + 1]
    for node in range(first, last):
        search.position[node] = UNSEEN
    _discover(search, source, 0, 0)

    start, end, depth = 0, 1, 0
    unseen_edges = i64(core.indptr[last] - core.indptr[first])
    while True:
        for position in range(start, end):
            search.depth[position] = search.deepest[position] = depth
            search.size[position] = 1
        if end == last - first:
            break
        frontier_edges = _count_edges(core, search, start, end)
        unseen_edges -= frontier_edges
        # Look from whichever side has fewer edges; pulling also pays to pass the nodes it has seen.
        if unseen_edges + (last - first) // 2 < 2 * frontier_edges:
            start, end = end, _pull_level(core, search, end, first, last)
        else:
            start, end = end, _push_level(core, search, start, end)
        depth += 1
    _lay_out(search, end, tree)


@kernel
def end_of_chain(core: Core, tree: Tree, slot: int) -> int:
    """Removing any link of a chain leaves the same detours beyond it, so one search serves all."""
    last = slot
    if _is_link(core, tree, slot):
        while _is_link(core, tree, last + 1):
            last += 1
    return last


@kernel
def _is_link(core: Core, tree: Tree, slot: int) -> bool:
    node = tree.node[slot]
    return bool(tree.size[slot] > 1 and core.indptr[node + 1] - core.indptr[node] == 2)


@kernel
def _discover(search: Search, node: int, position: int, dominator: int) -> None:
    search.position[node] = position
    search.node[position] = node
    search.dominator[position] = dominator


@kernel
def _count_edges(core: Core, search: Search, start: int, end: int) -> int:
    edges = 0
    for position in range(start, end):
        node = search.node[position]
        edges += i64(core.indptr[node + 1] - core.indptr[node])
    return edges


@kernel
def _common_dominator(dominator: Array, a: int, b: int) -> int:
    while a != b and a != 0:
        if a > b:
            a = dominator[a]
        else:
            b = dominator[b]
    return a


@kernel
def _push_level(core: Core, search: Search, start: int, end: int) -> int:
    """The frontier looks for its successors. Returns the number of nodes found so far."""
    found, merges = end, 0
    for position in range(start, end):
        node = search.node[position]
        # No branch here could be predicted, so each entry is written and kept only if it counts.
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            neighbour = core.indices[edge]
            seen_at = search.position[neighbour]
            is_new = seen_at == UNSEEN
            search.position[neighbour] = min(seen_at, u32(found))
            search.node[u32(found)] = neighbour
            search.dominator[u32(found)] = position
            search.merge_at[u32(merges)] = seen_at
            search.merge_from[u32(merges)] = position
            merges += (seen_at >= end) ^ is_new
            found += is_new
    for merge in range(merges):
        at = search.merge_at[merge]
        search.dominator[at] = _common_dominator(
            search.dominator, search.dominator[at], search.merge_from[merge]
        )
    return found


@kernel
def _pull_level(core: Core, search: Search, end: int, first: int, last: int) -> int:
    """Unseen nodes look for their predecessors. Returns the number of nodes found so far."""
    found = end
    for node in range(first, last):
        if search.position[node] != UNSEEN:
            continue
        dominator = u32(UNSEEN)
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            seen_at = search.position[core.indices[edge]]
            if seen_at < end:
                if dominator == UNSEEN:
                    dominator = seen_at
                else:
                    dominator = _common_dominator(search.dominator, dominator, seen_at)
                    if dominator == 0:
                        break
        if dominator != UNSEEN:
            _discover(search, node, found, dominator)
            found += 1
    return found


@kernel
def _lay_out(search: Search, found: int, tree: Tree) -> None:
    """Siblings keep the order of the search, which puts every node after its predecessors."""
    gap = search.position  # from the end of a subtree to the end of its dominator's
    for position in range(found - 1, 0, -1):
        dominator = search.dominator[position]
        gap[position] = search.size[dominator] - 1
        search.size[dominator] += search.size[position]
        search.deepest[dominator] = max(search.deepest[dominator], search.deepest[position])
    end = gap
    end[0] = found
    for position in range(found):
        if position > 0:
            end[position] = end[search.dominator[position]] - gap[position]
        node, slot = search.node[position], end[position] - search.size[position]
        tree.distance[node] = tree.depth[slot] = search.depth[position]
        tree.node[slot] = node
        tree.size[slot] = search.size[position]
        tree.deepest[slot] = search.deepest[position]
