"""The detours that one node's removal causes, for LANES sources at once.

A node's *region* is what it dominates in any lane. It is grown level by level from the node, so no
dominator tree is needed, and only the nodes that were asked for cost anything. A member lies at the
same `level` below the removed node in all its lanes, so one visit serves them all.

Members find their new distances in order of *time*: twice their level, plus the extra length of
their detour. A detour that is found by time 2L + 2 stays within level L + 1. So a lane stops
growing as soon as the members that it counts have their detours, which spares most of the huge
regions of sources that lie next to the removed node.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, i64, kernel, step
from musigain_labels.execution.lanes import (
    LANES,
    Mask,
    count,
    load,
    masks,
    nothing,
    raise_where,
    store,
)
from musigain_labels.metrics.efficiency.levels import (
    Levels,
    compare,
    merging_lanes,
    spell_distances,
)
from musigain_labels.metrics.efficiency.reduction import Core
from musigain_labels.metrics.efficiency.shares import (
    CUT_OFF,
    Shares,
    begin,
    counting_lanes,
    credit,
    hand_in,
    standing,
)

OUTSIDE, REMOVED, FIRST_MEMBER = 0, 1, 2  # slots; the masks of OUTSIDE stay empty
TIMES = 4  # offers are for the present time or the next two, so a ring of four holds them
EDGE_WORK, MEMBER_WORK, PAIR_WORK, NODE_WORK = 20, 60, 3, 500


class Region(NamedTuple):
    """Scratch arrays. Members have *slots*, in order of level."""

    slot: Array  # by node
    node: Array  # by slot, like the next eight
    level: Array
    standing: Array
    block: Array  # of the removed node's edges that lead here
    crowd: Array  # the largest among the neighbours that those lead to
    dominated: Array
    lost: Array  # dominated, and with a detour still to be found
    counted: Array
    offers: Array  # [slots, TIMES]: the lanes in which a neighbour offers a detour
    offered: Array  # [TIMES, slots]: lists of the slots that have offers
    offered_count: Array
    awaited: Array  # a list of the slots that are lost in a lane that counts them
    awaited_count: Array
    entrances: Array  # by block: the lanes that reach the removed node through it
    work: Array

    @classmethod
    def over(cls, core: Core) -> "Region":
        nodes = len(core.profile)
        slots = nodes + FIRST_MEMBER
        slot, node, block, awaited = np.zeros((4, slots), np.uint32)
        level, standings, crowd = np.zeros((3, slots), np.int32)
        dominated, lost, counted, entrances = masks(4, slots)
        offers, offered = masks(slots, TIMES), np.empty((TIMES, slots), np.uint32)
        awaited_count, work = np.zeros((2, 1), np.int64)
        return cls(
            *(slot, node, level, standings, block, crowd, dominated, lost, counted),
            *(offers, offered, np.zeros(TIMES, np.int64), awaited, awaited_count, entrances, work),
        )


class Terrain(NamedTuple):
    """What is known of the core before any source is searched."""

    block: Array  # by edge
    remoteness: Array  # by node: its mean distance from all others, in STEPs
    crowd: Array  # by node


@kernel
def remove_each(
    core: Core,
    terrain: Terrain,
    levels: Levels,
    digits: int,
    region: Region,
    shares: Shares,
    nodes: Array,
    loss: Array,
    work: Array,
) -> None:
    """Add each node's loss to its row of `loss`, whose columns take the lanes in turn."""
    for row in range(len(nodes)):
        node, region.work[0] = nodes[row], NODE_WORK
        alive = growing = _plant(core, terrain, levels, region, node)
        start, end, level = i64(REMOVED), i64(FIRST_MEMBER), i64(0)
        while alive:
            found = _step_down(core, terrain, levels, region, start, end, alive)
            found = _keep_dominated(core, levels, region, end, found)
            if level == 0:
                if found == end:
                    break
                _place_sources(core, terrain, levels, digits, shares, node)
            growing = _admit(core, terrain, region, shares, end, found, level + 1, growing)
            _look_outside(core, levels, region, max(start, FIRST_MEMBER), end, alive)
            for time in range(2 * level + 1, 2 * level + 3):
                _take_offers(core, region, shares, time, alive)
            start, end, level = end, found, level + 1
            if start < end or not _has_offers(region):
                alive &= growing | _awaiting_lanes(region)
        if end > FIRST_MEMBER:
            hand_in(shares, loss[row])
        _clear(region, end)
        work[row] += region.work[0]


@step
def _plant(core: Core, terrain: Terrain, levels: Levels, region: Region, node: int) -> Mask:
    """Start a region. Returns the lanes that reach the node from elsewhere."""
    edges, lanes = range(core.indptr[node], core.indptr[node + 1]), nothing()
    for edge in edges:
        store(region.entrances, terrain.block[edge], nothing())
    for edge in edges:
        nearer, _ = compare(levels, node, core.indices[edge])
        block, lanes = terrain.block[edge], lanes | nearer
        store(region.entrances, block, load(region.entrances, block) | nearer)
    region.slot[node], region.node[REMOVED] = REMOVED, node
    store(region.dominated, REMOVED, lanes)
    return lanes


@step
def _place_sources(
    core: Core, terrain: Terrain, levels: Levels, digits: int, shares: Shares, node: int
) -> None:
    """Work out each source's standing, as seen from the node."""
    spell_distances(levels, digits, node, shares.distance)
    for lane in range(LANES):
        shares.crowd[lane] = 0
    for edge in range(core.indptr[node], core.indptr[node + 1]):
        neighbour = core.indices[edge]
        nearer, _ = compare(levels, node, neighbour)
        if nearer:
            raise_where(shares.crowd, 0, terrain.crowd[neighbour], nearer)
    begin(shares, terrain.remoteness[node])


@step
def _step_down(
    core: Core, terrain: Terrain, levels: Levels, region: Region, start: int, end: int, alive: Mask
) -> int:
    """Give slots to a level's successors. Returns the end of those.

    For now, `lost` holds the lanes in which one has a dominated predecessor, and `counted`, two.
    """
    found = end
    for slot in range(start, end):
        node, lanes = region.node[slot], load(region.dominated, slot) & alive
        if not lanes:
            continue
        region.work[0] += EDGE_WORK * i64(core.indptr[node + 1] - core.indptr[node])
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            neighbour = core.indices[edge]
            arriving = lanes & compare(levels, node, neighbour)[1]
            if not arriving:
                continue
            at = region.slot[neighbour]
            crowd = terrain.crowd[neighbour] if slot == REMOVED else region.crowd[slot]
            if at == OUTSIDE:
                region.crowd[found] = crowd
                region.slot[neighbour], region.node[found] = found, neighbour
                region.block[found] = terrain.block[edge] if slot == REMOVED else region.block[slot]
                store(region.lost, found, arriving)
                store(region.counted, found, nothing())
                found += 1
            else:
                region.crowd[at] = max(region.crowd[at], crowd)
                store(
                    region.counted, at, load(region.counted, at) | load(region.lost, at) & arriving
                )
                store(region.lost, at, load(region.lost, at) | arriving)
    return found


@step
def _keep_dominated(core: Core, levels: Levels, region: Region, start: int, end: int) -> int:
    """Keep the successors all of whose predecessors are dominated. Returns the end of those."""
    kept = start
    for slot in range(start, end):
        node, several = region.node[slot], load(region.counted, slot)
        edge = i64(core.indptr[node])
        while several and edge < core.indptr[node + 1]:
            neighbour = core.indices[edge]
            at = region.slot[neighbour]
            dominated = load(region.dominated, at if at < start else OUTSIDE)
            several &= dominated | ~compare(levels, node, neighbour)[0]
            edge += 1
        lanes = several | load(region.lost, slot) & ~merging_lanes(core, levels, node)
        region.slot[node] = kept if lanes else OUTSIDE
        region.node[kept], region.block[kept] = node, region.block[slot]
        region.crowd[kept] = region.crowd[slot]
        store(region.dominated, kept, lanes)
        kept += bool(lanes)
    return kept


@step
def _admit(
    core: Core,
    terrain: Terrain,
    region: Region,
    shares: Shares,
    start: int,
    end: int,
    level: int,
    growing: Mask,
) -> Mask:
    """Make members of a new level. Returns those of the `growing` lanes that count any of them."""
    remoteness, still_growing = terrain.remoteness[region.node[REMOVED]], nothing()
    for slot in range(start, end):
        lanes = load(region.dominated, slot)
        lost, counted = lanes & load(region.entrances, region.block[slot]), lanes & growing
        region.level[slot] = level
        if counted:
            less_remote = terrain.remoteness[region.node[slot]] - remoteness
            region.standing[slot] = standing(level, less_remote, region.crowd[slot])
            counted &= counting_lanes(shares, region.standing[slot])
            still_growing |= counted
            region.work[0] += MEMBER_WORK + PAIR_WORK * count(counted)
            # No detour leads from one block to another.
            if counted & ~lost:
                target = region.node[slot], region.level[slot], region.standing[slot]
                credit(core, shares, target, counted & ~lost, i64(CUT_OFF))
            region.awaited[region.awaited_count[0]] = slot
            region.awaited_count[0] += bool(counted & lost)
        store(region.lost, slot, lost)
        store(region.counted, slot, counted)
    region.work[0] += MEMBER_WORK * (end - start)
    return still_growing


@step
def _look_outside(
    core: Core, levels: Levels, region: Region, start: int, end: int, alive: Mask
) -> None:
    """A neighbour that is not dominated offers a detour of 1 if it is level, and of 2 if farther."""
    for slot in range(start, end):
        node, lanes = region.node[slot], load(region.lost, slot) & alive
        if not lanes:
            continue
        beside = below = nothing()
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            neighbour = core.indices[edge]
            nearer, farther = compare(levels, node, neighbour)
            free = lanes & ~load(region.dominated, region.slot[neighbour])
            beside, below = beside | free & ~(nearer | farther), below | free & farther
        _offer(region, slot, 2 * region.level[slot] + 1, beside)
        _offer(region, slot, 2 * region.level[slot] + 2, below & ~beside)


@step
def _offer(region: Region, slot: int, time: int, lanes: Mask) -> None:
    if lanes:
        turn = time & TIMES - 1
        row = TIMES * i64(slot) + turn
        region.offered[turn, region.offered_count[turn]] = slot
        region.offered_count[turn] += not load(region.offers, row)
        store(region.offers, row, load(region.offers, row) | lanes)


@step
def _take_offers(core: Core, region: Region, shares: Shares, time: int, alive: Mask) -> None:
    """Members take the detours that are due, and offer them on."""
    turn = time & TIMES - 1
    while region.offered_count[turn]:
        region.offered_count[turn] -= 1
        slot = region.offered[turn, region.offered_count[turn]]
        row = TIMES * i64(slot) + turn
        lanes = load(region.offers, row) & load(region.lost, slot) & alive
        store(region.offers, row, nothing())
        if not lanes:
            continue
        store(region.lost, slot, load(region.lost, slot) & ~lanes)
        node, level = region.node[slot], region.level[slot]
        counted = lanes & load(region.counted, slot)
        if counted:
            credit(core, shares, (node, level, region.standing[slot]), counted, time - 2 * level)
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            at = region.slot[core.indices[edge]]
            passed = lanes & load(region.lost, at)
            if passed:
                _offer(region, at, time + 1 + region.level[at] - level, passed)


@step
def _has_offers(region: Region) -> bool:
    waiting = 0
    for turn in range(TIMES):
        waiting += region.offered_count[turn]
    return waiting > 0


@step
def _awaiting_lanes(region: Region) -> Mask:
    """The lanes that still lack a detour that they count. Drops the members that lack none."""
    lanes, kept = nothing(), 0
    for index in range(region.awaited_count[0]):
        slot = region.awaited[index]
        awaiting = load(region.lost, slot) & load(region.counted, slot)
        lanes, region.awaited[kept] = lanes | awaiting, slot
        kept += bool(awaiting)
    region.awaited_count[0] = kept
    return lanes


@step
def _clear(region: Region, end: int) -> None:
    for slot in range(REMOVED, end):
        region.slot[region.node[slot]] = OUTSIDE
    for turn in range(TIMES):
        for index in range(region.offered_count[turn]):
            store(region.offers, TIMES * i64(region.offered[turn, index]) + turn, nothing())
        region.offered_count[turn] = 0
    region.awaited_count[0] = 0
