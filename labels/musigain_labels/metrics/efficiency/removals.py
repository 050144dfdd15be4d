"""The detours that chosen core nodes' removals cause for chosen sources, a block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, frozen
from musigain_labels.execution.lanes import LANES
from musigain_labels.execution.tally import BLOCK_WORK, cut_by_work
from musigain_labels.metrics.efficiency.levels import Levels, find_levels
from musigain_labels.metrics.efficiency.reduction import span
from musigain_labels.metrics.efficiency.regions import Region, remove_each
from musigain_labels.metrics.efficiency.shares import STEP, Shares
from musigain_labels.metrics.efficiency.survey import Survey
from musigain_labels.metrics.efficiency.sweep import Rule, sweep
from musigain_labels.waves import NO_SOURCE, Wave

# A sample's sources add to these columns in turn. Neighbouring columns hold neighbours in the order
# of the draw, so their differences give the variance of a stratified sample.
COLUMNS = 64


class Block(NamedTuple):
    sources: slice
    nodes: slice


class Detours(NamedTuple):
    loss: Array  # [nodes, columns]
    work: Array  # by node


def plan_blocks(search_work: Array, removal_work: Array, together: int) -> list[Block]:
    """For sources that take this work each, and are searched so many `together`.

    Where those take too long, each of several blocks searches them, and removes some of the nodes.
    """
    starts = np.arange(0, len(search_work), together)
    search, removal = np.add.reduceat([search_work, removal_work], starts, axis=1)
    planned = []
    for run in cut_by_work(search + removal):
        parts = max(1, int(removal[run].sum() // max(BLOCK_WORK, 4 * search[run].sum())))
        sources = slice(together * run.start, together * run.stop)
        planned += [Block(sources, slice(part, None, parts)) for part in range(parts)]
    return planned


def sample_detours(
    survey: Survey, sources: Array, weights: Array, nodes: Array
) -> Iterator[Detours]:
    """An unbiased estimate from each LANES of these core nodes, some of which may be NO_SOURCE."""
    is_long = (sources != NO_SOURCE) & survey.is_long[survey.core.component[sources]]
    in_lanes = _in_lanes(
        survey, np.where(is_long, NO_SOURCE, sources), weights, nodes, COLUMNS, STEP
    )
    for at, found in zip(range(0, len(sources), LANES), in_lanes, strict=True):
        for index in at + np.flatnonzero(is_long[at : at + LANES]):
            found.loss[:, index % COLUMNS] += _swept(
                survey, sources[[index]], weights[[index]], nodes
            )
        yield Detours(found.loss[:, : len(sources) - at], found.work)


def exact_detours(survey: Survey, sources: Array, nodes: Array) -> Array:
    """These sources' part of the exact sum. None may be in a long component."""
    found = _in_lanes(survey, sources, np.ones(len(sources)), nodes, columns=1, overlap=1)
    return np.asarray(sum(batch.loss[:, 0] for batch in found))


def contrasts(loss: Array) -> Array:
    """Successive differences, squared and halved. Their sum is the variance of the rows' totals."""
    return np.asarray((loss - np.roll(loss, 1, axis=1)) ** 2 / 2)


def _in_lanes(
    survey: Survey, sources: Array, weights: Array, nodes: Array, columns: int, overlap: int
) -> Iterator[Detours]:
    """`nodes` must ascend."""
    core, terrain, nodes = survey.core, survey.terrain, frozen(nodes.astype(np.int64))
    wave, levels, region = Wave.over(core), Levels.over(core), Region.over(core)
    for at in range(0, len(sources), LANES):
        batch = frozen(sources[at : at + LANES].astype(np.int64))
        found = Detours(np.zeros((len(nodes), columns)), np.zeros(len(nodes)))
        if (batch != NO_SOURCE).any():
            first, last = span(core, batch[batch != NO_SOURCE])
            rows = slice(*nodes.searchsorted([first, last]))
            profile = core.profile[batch] * weights[at : at + LANES, None]
            shares = Shares.of(profile, terrain.remoteness[batch], overlap)
            digits = find_levels(core, wave, batch, first, last, levels)
            loss, work = found.loss[rows], found.work[rows]
            remove_each(core, terrain, levels, digits, region, shares, nodes[rows], loss, work)
        yield found


def _swept(survey: Survey, sources: Array, weights: Array, nodes: Array) -> Array:
    is_wanted = np.zeros(len(survey.core.profile), bool)
    is_wanted[nodes] = True
    rule = Rule(True, survey.terrain.remoteness // STEP, is_wanted)
    return sweep(survey.core, sources, weights, rule).detours[nodes]
