"""Every node's distance from LANES sources, kept as one mask for each binary digit.

Neighbours differ by at most 1, so the two lowest digits tell which of them is nearer to the source.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, i64, kernel, step
from musigain_labels.execution.lanes import LANES, Mask, add_where, load, masks, nothing, store
from musigain_labels.metrics.efficiency.reduction import Core
from musigain_labels.waves import Wave, advance, start

DIGITS = 15  # distances are spelled out as int16


class Levels(NamedTuple):
    low: Array  # [nodes, 2]
    high: Array  # [DIGITS − 2, nodes]; the memory of unused digits is never touched
    merges: Array  # by node, once it is known: the lanes in which it has several predecessors
    knows_merges: Array

    @classmethod
    def over(cls, core: Core) -> "Levels":
        nodes = len(core.profile)
        return cls(masks(nodes, 2), masks(DIGITS - 2, nodes), masks(nodes), np.zeros(nodes, bool))


@kernel
def find_levels(
    core: Core, wave: Wave, sources: Array, first: int, last: int, levels: Levels
) -> int:
    """Returns the number of digits in use."""
    for node in range(first, last):
        store(levels.low, 2 * node, nothing())
        store(levels.low, 2 * node + 1, nothing())
        levels.knows_merges[node] = False
    size, distance, digits = start(wave, sources, first, last), 0, 2
    while size:
        if distance >> digits:
            for node in range(first, last):
                store(levels.high[digits - 2], node, nothing())
            digits += 1
        for digit in range(digits):
            if distance >> digit & 1:
                _set_digit(wave, size, digit, levels)
        size, distance = advance(core, wave, size, first, last), distance + 1
    return digits


@step
def _set_digit(wave: Wave, size: int, digit: int, levels: Levels) -> None:
    for place in range(size):
        node, lanes = i64(wave.node[place]), load(wave.lanes, place)
        if digit < 2:
            store(levels.low, 2 * node + digit, load(levels.low, 2 * node + digit) | lanes)
        else:
            row = (digit - 2) * len(levels.merges) + node
            store(levels.high, row, load(levels.high, row) | lanes)


@step
def spell_distances(levels: Levels, digits: int, node: int, distance: Array) -> None:
    """Write the node's distance in each lane."""
    for lane in range(LANES):
        distance[lane] = 0
    for digit in range(digits):
        lanes = load(levels.low[node], digit) if digit < 2 else load(levels.high[digit - 2], node)
        add_where(distance, 0, 1 << digit, lanes)


@step
def compare(levels: Levels, node: int, neighbour: int) -> tuple[Mask, Mask]:
    """The lanes in which the neighbour is nearer to the source, and those in which it is farther."""
    here, there = 2 * i64(node), 2 * i64(neighbour)
    is_odd = load(levels.low, here)
    differs = is_odd ^ load(levels.low, there)
    # The second digit changes just when an odd distance grows, or an even one shrinks.
    shrinks = is_odd ^ load(levels.low, here + 1) ^ load(levels.low, there + 1)
    return differs & shrinks, differs & ~shrinks


@step
def merging_lanes(core: Core, levels: Levels, node: int) -> Mask:
    """The lanes in which the node has several predecessors."""
    if not levels.knows_merges[node]:
        once = twice = nothing()
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            nearer, _ = compare(levels, node, core.indices[edge])
            once, twice = once | nearer, twice | once & nearer
        store(levels.merges, node, twice)
        levels.knows_merges[node] = True
    return load(levels.merges, node)
