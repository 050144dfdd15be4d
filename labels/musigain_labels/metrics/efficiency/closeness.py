"""The part of a label that needs only distances, from searches of LANES sources at once.

A core node's closeness is Σ 1/d from the nodes of all other core nodes to each depth of its tree.
"""

import numpy as np

from musigain_labels.execution.jit import Array, frozen, kernel, step
from musigain_labels.execution.lanes import LANES, add_where, count, load
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core, Reduction, span
from musigain_labels.waves import NO_SOURCE, Wave, add_source, advance, batches, start

FEW_LANES = 24  # are quicker to visit one by one


def closeness_of(core: Core, nodes: Array) -> Array:
    """[nodes, DEPTHS], exactly, since a search from a node gives its distance from all others."""
    wave, found = Wave.over(core), []
    for batch in batches(nodes):
        closeness, by_depth = np.zeros((DEPTHS, LANES)), np.zeros((DEPTHS, LANES), np.int32)
        _sum_by_lane(core, wave, batch, *span(core, batch), by_depth, closeness)
        found.append(closeness.T[: len(batch)])
    return np.concatenate(found)


def closeness_from(reduction: Reduction, drawn: Array) -> tuple[Array, Array]:
    """What these original nodes add to every core node's closeness, and their distances from it."""
    core, forest, wave = reduction.core, reduction.forest, Wave.over(reduction.core)
    closeness, distance = np.zeros((len(core.profile), DEPTHS)), np.zeros(len(core.profile))
    for batch in batches(drawn):
        sources = forest.core_node[batch].astype(np.int64)
        # A node that hangs in a tree sets out from its root, as many levels late.
        by_depth = np.where(forest.depth[batch] == np.arange(DEPTHS)[:, None], sources, NO_SOURCE)
        _sum_by_node(core, wave, frozen(by_depth), *span(core, sources), closeness, distance)
        np.add.at(distance, sources, forest.depth[batch])
    return closeness, distance


@kernel
def _sum_by_lane(
    core: Core, wave: Wave, sources: Array, first: int, last: int, by_depth: Array, closeness: Array
) -> None:
    size, distance = start(wave, sources, first, last), 0
    while size:
        size, distance = advance(core, wave, size, first, last), distance + 1
        for place in range(size):
            _count_members(core, wave, place, by_depth)
        for depth in range(DEPTHS):
            for own_depth in range(DEPTHS):
                inverse = 1 / (distance + depth + own_depth)
                for lane in range(LANES):
                    closeness[own_depth, lane] += by_depth[depth, lane] * inverse
            for lane in range(LANES):
                by_depth[depth, lane] = 0


@step
def _count_members(core: Core, wave: Wave, place: int, by_depth: Array) -> None:
    """Add what a node of the frontier stands for to each lane that has just reached it."""
    lanes = load(wave.lanes, place)
    for depth in range(DEPTHS):
        members = np.int32(core.profile[wave.node[place], depth])
        if members == 0:
            break
        if count(lanes) > FEW_LANES:
            add_where(by_depth, depth, members, lanes)
        else:
            for lane in lanes:
                by_depth[depth, lane] += members


@kernel
def _sum_by_node(
    core: Core, wave: Wave, sources: Array, first: int, last: int, closeness: Array, total: Array
) -> None:
    size, distance = start(wave, sources[0], first, last), 0
    while size or distance < DEPTHS:
        size, distance = advance(core, wave, size, first, last), distance + 1
        for place in range(size):
            node, arrivals = wave.node[place], count(load(wave.lanes, place))
            total[node] += arrivals * distance
            for depth in range(DEPTHS):
                closeness[node, depth] += arrivals * (1 / (distance + depth))
        if distance < DEPTHS:
            for lane in range(sources.shape[1]):
                size = add_source(wave, size, sources[distance, lane], lane)
