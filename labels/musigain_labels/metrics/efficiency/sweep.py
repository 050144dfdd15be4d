"""Search from a list of sources, and add up what each node's removal would cost them.

A pair (s, t) that passes through v is seen from both its ends, so it is enough to count it twice
from one of them, and once from each on a tie. Two such rules add up to the same exact total:

- From the end *farther* from v. Most sources are far from v and each adds a little, which is what
  a sample needs.
- From the *nearer* end. Most sources then add nothing and their detours need not be found, which
  is faster when every source is searched anyway.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, frozen, i64, kernel, u32
from musigain_labels.metrics.efficiency.detours import CUT_OFF, Queue, find_detours, restore
from musigain_labels.metrics.efficiency.dominators import Search, Tree, build_tree
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core, Loss, Reduction


class Scratch(NamedTuple):
    search: Search
    tree: Tree
    queue: Queue
    reach: Array  # by distance: Σ 1/d from the nodes that the source stands for
    lost: Array  # by depth


class Sums(NamedTuple):
    """Results so far, by core node."""

    closeness: Array  # [nodes, DEPTHS]: Σ 1/d from the sources to each depth of its tree
    detours: Array  # Σ 1/d − 1/d′ over the pairs of other core nodes


def sweep(reduction: Reduction, sources: Array, weights: Array, from_far_end: bool) -> Loss:
    """The weighted sum of the losses that are counted from these core nodes."""
    core = reduction.core
    nodes, edges = len(core.profile), len(core.indices) // 2
    scratch = Scratch(
        Search(*np.empty((6, nodes + 1), np.uint32), *np.empty((2, edges + 1), np.uint32)),
        Tree(np.empty(nodes, np.int32), *np.empty((4, nodes), np.uint32)),
        Queue(np.empty(nodes, np.uint32), np.empty(nodes, bool)),
        *np.empty((2, nodes + DEPTHS)),
    )
    sums = Sums(np.zeros((nodes, DEPTHS)), np.zeros(nodes))
    profiles = core.profile[sources] * weights[:, None]
    _sweep(core, frozen(sources.astype(np.int64)), profiles, from_far_end, scratch, sums)
    return reduction.unfold(*sums)


@kernel
def _sweep(
    core: Core, sources: Array, profiles: Array, from_far_end: bool, scratch: Scratch, sums: Sums
) -> None:
    tree = scratch.tree
    for index in range(len(sources)):
        build_tree(core, sources[index], scratch.search, tree)
        known = _extend_reach(profiles[index], scratch.reach, 0, tree.deepest[0])
        _add_closeness(core, tree, scratch.reach, sums.closeness)
        first = 1
        while first < tree.size[0]:
            last, top, bottom = first, i64(tree.depth[first]), i64(tree.deepest[first])
            if bottom > top if from_far_end else bottom >= 2 * top:
                last = _end_of_chain(core, tree, first)
                if from_far_end:
                    bottom = min(bottom, 2 * i64(tree.depth[last]))
                if last > first or not core.has_twin[tree.node[first]]:
                    known = _sum_losses(core, profiles[index], first, bottom, known, scratch)
                    for slot in range(first, last + 1):
                        _credit(core, slot, bottom, from_far_end, scratch, sums.detours)
            first = last + 1


@kernel
def _extend_reach(profile: Array, reach: Array, known: int, distance: int) -> int:
    """Make `reach` cover a tree whose root is `distance` away. Returns the last entry filled."""
    while known < i64(distance) + DEPTHS - 1:
        known += 1
        reach[known] = 0.0
        for depth in range(DEPTHS):
            reach[known] += profile[depth] / (known + depth)
    return known


@kernel
def _add_closeness(core: Core, tree: Tree, reach: Array, closeness: Array) -> None:
    first = core.component_start[core.component[tree.node[0]]]
    for node in range(u32(first), u32(first + tree.size[0])):
        distance = u32(tree.distance[node])
        if distance > 0:
            for depth in range(DEPTHS):
                closeness[node, depth] += reach[distance + depth]


@kernel
def _end_of_chain(core: Core, tree: Tree, slot: int) -> int:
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
def _pair_sum(core: Core, reach: Array, node: int, distance: int) -> float:
    """Σ 1/d between what the source stands for and what `node` stands for."""
    total = 0.0
    for depth in range(DEPTHS):
        total += core.profile[node, depth] * reach[distance + depth]
    return total


@kernel
def _sum_losses(
    core: Core, profile: Array, removed: int, bottom: int, known: int, scratch: Scratch
) -> int:
    """Set `lost[d]`, for d up to `bottom`, to the loss of the subtree's nodes down to depth d."""
    tree, reach, lost = scratch.tree, scratch.reach, scratch.lost
    top = i64(tree.depth[removed])
    for depth in range(top, bottom + 1):
        lost[depth] = 0.0
    find_detours(core, tree, removed, scratch.queue)
    for slot in range(removed + 1, removed + i64(tree.size[removed])):
        node, depth = tree.node[slot], tree.depth[slot]
        if depth <= bottom:
            loss, distance = _pair_sum(core, reach, node, depth), u32(tree.distance[node])
            if distance != CUT_OFF:
                known = _extend_reach(profile, reach, known, distance)
                loss -= _pair_sum(core, reach, node, distance)
            lost[depth] += loss
    restore(tree, removed)
    for depth in range(top, bottom):
        lost[depth + 1] += lost[depth]
    return known


@kernel
def _credit(
    core: Core, slot: int, bottom: int, from_far_end: bool, scratch: Scratch, detours: Array
) -> None:
    """Seen from a dominator at depth d, the source and the nodes at depth 2d are equally far."""
    node, depth, lost = scratch.tree.node[slot], i64(scratch.tree.depth[slot]), scratch.lost
    if not core.has_twin[node]:
        split = lost[min(2 * depth - 1, bottom)] + lost[min(2 * depth, bottom)]
        detours[node] += split - 2 * lost[depth] if from_far_end else 2 * lost[bottom] - split
