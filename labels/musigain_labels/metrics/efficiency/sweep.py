"""Search from one source at a time, and add up what each node's removal would cost it.

This serves the probes, and long components, where regions are too large to explore node by node.

A pair (s, t) that passes through v is seen from both its ends, so it is enough to count it twice
from one of them, and once from each on a tie. Two such rules add up to the same exact total:

- From the end *farther* from v, once each end's remoteness is taken off its distance. Most sources
  are far from v and each adds a little, which is what a sample needs.
- From the *nearer* end. Most sources then add nothing and their detours need not be found, which
  is faster when every source is searched anyway.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, frozen, i64, kernel, u32
from musigain_labels.metrics.efficiency.detours import CUT_OFF, Queue, find_detours, restore
from musigain_labels.metrics.efficiency.dominators import (
    Search,
    Tree,
    build_tree,
    end_of_chain,
    tree_scratch,
)
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core


class Rule(NamedTuple):
    """Which pairs count, and for which nodes."""

    from_far_end: bool
    remoteness: Array  # by node, in whole links; 0 unless `from_far_end`
    is_wanted: Array  # by node

    @classmethod
    def plain(cls, core: Core, from_far_end: bool) -> "Rule":
        return cls(from_far_end, np.zeros(len(core.profile), np.int32), ~core.has_twin)


class Scratch(NamedTuple):
    search: Search
    tree: Tree
    queue: Queue
    reach: Array  # by distance: Σ 1/d from the nodes that the source stands for
    lost: Array  # by discounted depth
    lost_on_chain: Array  # by link


class Sums(NamedTuple):
    """Results so far, by core node."""

    closeness: Array  # [nodes, DEPTHS]: Σ 1/d from the sources to each depth of its tree
    detours: Array  # Σ 1/d − 1/d′ over the pairs of other core nodes


def sweep(core: Core, sources: Array, weights: Array, rule: Rule) -> Sums:
    """The weighted sum of the losses that are counted from these core nodes."""
    nodes = len(core.profile)
    queue = Queue(np.empty(nodes, np.uint32), np.empty(nodes, bool))
    scratch = Scratch(*tree_scratch(core), queue, *np.empty((3, 2 * nodes + DEPTHS)))
    sums = Sums(np.zeros((nodes, DEPTHS)), np.zeros(nodes))
    profiles = core.profile[sources] * weights[:, None]
    _sweep(core, frozen(sources.astype(np.int64)), profiles, rule, scratch, sums)
    return sums


@kernel
def _sweep(
    core: Core, sources: Array, profiles: Array, rule: Rule, scratch: Scratch, sums: Sums
) -> None:
    tree = scratch.tree
    for index in range(len(sources)):
        build_tree(core, sources[index], scratch.search, tree)
        known = _extend_reach(profiles[index], scratch.reach, 0, tree.deepest[0])
        _add_closeness(core, tree, scratch.reach, sums.closeness)
        first = 1
        while first < tree.size[0]:
            last, top, bottom = first, i64(tree.depth[first]), i64(tree.deepest[first])
            if bottom > top if rule.from_far_end else bottom >= 2 * top:
                last = end_of_chain(core, tree, first)
                if rule.from_far_end:
                    deepest = _discounted(tree, rule, first) + 2 * (bottom - top)
                    bottom = min(deepest, 2 * i64(tree.depth[last]))
                if last > first or rule.is_wanted[tree.node[first]]:
                    chain = first, last
                    known = _sum_losses(core, profiles[index], rule, chain, bottom, known, scratch)
                    _credit(rule, chain, bottom, scratch, sums.detours)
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
def _discounted(tree: Tree, rule: Rule, slot: int) -> int:
    """A node's depth, less how much more remote it is than the source. It grows by 0 to 2 a link."""
    more_remote = rule.remoteness[tree.node[slot]] - rule.remoteness[tree.node[0]]
    return i64(tree.depth[slot]) - more_remote


@kernel
def _pair_sum(core: Core, reach: Array, node: int, distance: int) -> float:
    """Σ 1/d between what the source stands for and what `node` stands for."""
    total = 0.0
    for depth in range(DEPTHS):
        total += core.profile[node, depth] * reach[distance + depth]
    return total


@kernel
def _sum_losses(
    core: Core,
    profile: Array,
    rule: Rule,
    chain: tuple[int, int],
    bottom: int,
    known: int,
    scratch: Scratch,
) -> int:
    """Set `lost[d + 1]`, for d up to `bottom`, to the subtree's loss down to discounted depth d."""
    tree, reach, lost = scratch.tree, scratch.reach, scratch.lost
    removed, last = chain
    top = _discounted(tree, rule, removed)
    for depth in range(top, bottom + 2):
        lost[depth] = 0.0
    find_detours(core, tree, removed, scratch.queue)
    for slot in range(removed + 1, removed + i64(tree.size[removed])):
        node, depth = tree.node[slot], _discounted(tree, rule, slot)
        if depth <= bottom:
            loss = _pair_sum(core, reach, node, tree.depth[slot])
            distance = u32(tree.distance[node])
            if distance != CUT_OFF:
                known = _extend_reach(profile, reach, known, distance)
                loss -= _pair_sum(core, reach, node, distance)
            lost[u32(depth + 1)] += loss
            if slot <= last:
                scratch.lost_on_chain[u32(slot - removed)] = loss
    restore(tree, removed)
    for depth in range(top, bottom + 1):
        lost[depth + 1] += lost[depth]
    return known


@kernel
def _credit(
    rule: Rule, chain: tuple[int, int], bottom: int, scratch: Scratch, detours: Array
) -> None:
    """Seen from a dominator at depth d, the source ties with the nodes at discounted depth 2d."""
    tree, lost, passed = scratch.tree, scratch.lost, 0.0
    for slot in range(chain[0], chain[1] + 1):
        node, tie = tree.node[slot], 2 * i64(tree.depth[slot])
        # The sums are of the first link's subtree, which also holds the links down to this one.
        own = scratch.lost_on_chain[slot - chain[0]] if slot > chain[0] else 0.0
        passed += own
        if rule.is_wanted[node]:
            split = lost[min(tie - 1, bottom) + 1] + lost[min(tie, bottom) + 1]
            if rule.from_far_end:
                detours[node] += split - 2 * passed + own * (_discounted(tree, rule, slot) == tie)
            else:
                detours[node] += 2 * lost[bottom + 1] - split
