"""Efficiency labels of two versions of a graph from the same sources, so that their noise cancels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array
from musigain_labels.execution.lanes import LANES
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.streams import (
    CLOSENESS_STREAM,
    PAIRED_STREAM,
    REMOTENESS_STREAM,
    seed_of,
)
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics.efficiency.closeness import closeness_from
from musigain_labels.metrics.efficiency.estimate import is_sampled
from musigain_labels.metrics.efficiency.ledger import Ledger
from musigain_labels.metrics.efficiency.removals import (
    Block,
    contrasts,
    plan_blocks,
    sample_detours,
)
from musigain_labels.metrics.efficiency.sources import even_groups, even_points
from musigain_labels.metrics.efficiency.survey import Survey
from musigain_labels.waves import NO_SOURCE

# Without a number of sources: for every node, for every watched one, and for those still unclear.
FIRST_SOURCES, WATCHED_SOURCES, MOST_SOURCES = 256, 1_024, 4_096
CLEAR = 0.03  # the standard error of a change, as a share of the label
CLOSENESS_GROUPS = 16
UNSEEN_CHANGE = 0.5  # of a source's part in a label; allows for changes that no source saw


class Paired(NamedTuple):
    label: Array  # [2, pairs]: before and after; 0 where the node is absent
    stderr: Array  # [2, pairs]
    change_stderr: Array  # of their difference


class _Version(NamedTuple):
    """One of the two graphs."""

    survey: Survey
    nodes: Array  # of the pairs; −1 for one that is absent, or in a component that is exact
    population: Array  # of what sources are drawn from, likewise


def paired_labels(
    graphs: tuple[Adjacency, Adjacency],
    pairs: Array,
    earlier: Array,
    sources: int | None,
    seed: int,
    runtime: Runtime,
    is_watched: Array | None = None,
) -> Paired:
    """`pairs` is [2, k]: the nodes to measure, in each graph. `earlier` is the number in the first
    graph of each node of the second. In both, −1 stands for a node that is not there.

    Without a number of `sources`, whatever is cheap is exact, and the pairs that are watched (by
    default, all) get more sources until their change is clear.
    """
    seed = seed_of(seed, PAIRED_STREAM)
    surveys = [Survey.of(graph) for graph in graphs]
    exact, in_sample = zip(
        *(_exact_part(*side, sources, runtime) for side in zip(surveys, pairs, strict=True)),
        strict=True,
    )
    scale = (pairs >= 0) / np.array([[max(1, g.nodes * (g.nodes - 1))] for g in graphs])
    versions = _versions(surveys, in_sample, pairs, earlier, seed)
    is_drawn = np.array([version.nodes >= 0 for version in versions])
    is_drawn = np.vstack([is_drawn, is_drawn.any(axis=0)])  # before, after, change
    if not is_drawn.any():
        return Paired(scale * exact, np.zeros(pairs.shape), np.zeros(pairs.shape[1]))

    sample = _Sample(versions, scale, seed, runtime)
    draws = sources or FIRST_SOURCES
    known, known_variance = sample.closeness(draws)
    known = known + scale * exact
    rows, counts = np.arange(pairs.shape[1]), np.full(pairs.shape[1], draws)
    sums, is_open = sample.detours(rows, 0, draws), np.ones(len(rows), bool)
    is_open &= sources is None and (True if is_watched is None else is_watched)
    while True:
        label = known + sums[:2] / counts
        unseen = UNSEEN_CHANGE * is_drawn * label.max(axis=0) / counts
        stderr = np.sqrt(known_variance + sums[2:] / counts**2 + unseen**2)
        if draws >= WATCHED_SOURCES:
            is_open &= stderr[2] > CLEAR * label.max(axis=0)
        if draws >= MOST_SOURCES or not is_open.any() or sample.is_slow:
            return Paired(label, stderr[:2], stderr[2])
        more = max(2 * draws, WATCHED_SOURCES)
        sums[:, is_open] += sample.detours(rows[is_open], draws, more)
        counts[is_open] = draws = more


def _exact_part(
    survey: Survey, nodes: Array, sources: int | None, runtime: Runtime
) -> tuple[Array, Array]:
    """What needs no sample of these nodes' losses, and whether each node of the graph needs one."""
    core_node = survey.reduction.forest.core_node
    in_sample = is_sampled(survey, sources or "auto")[survey.core.component[core_node]]
    ledger = Ledger(survey, np.empty(0, np.int64), 0, runtime)
    ledger.make_exact(np.unique(core_node[nodes[(nodes >= 0) & ~in_sample[nodes]]]))
    return ledger.loss().sum(axis=0)[nodes], in_sample


def _versions(
    surveys: list[Survey], in_sample: tuple[Array, ...], pairs: Array, earlier: Array, seed: int
) -> list[_Version]:
    """Sources come from the nodes of either graph. One that a graph lacks adds nothing to it."""

    def where_sampled(nodes: Array) -> Array:
        is_kept = [mask[side] & (side >= 0) for mask, side in zip(in_sample, nodes, strict=True)]
        return np.where(is_kept, nodes, -1)

    before, after = (survey.order for survey in surveys)
    gone = before[~np.isin(before, earlier)]
    population = where_sampled(np.hstack([[earlier[after], after], [gone, np.full(len(gone), -1)]]))
    population = population[:, population.max(axis=0) >= 0]
    pilot = _draw(population, even_points(LANES, seed_of(seed, REMOTENESS_STREAM)))
    return [
        _Version(survey.with_remoteness(drawn[drawn >= 0]), *more)
        for survey, drawn, *more in zip(
            surveys, pilot, where_sampled(pairs), population, strict=True
        )
    ]


def _draw(population: Array, points: Array) -> Array:
    size = population.shape[-1]
    return population[..., (points * size).astype(np.int64)] if size else population


class _Sample:
    """Sums over draws, as labels. Variances are [before, after, change]."""

    def __init__(self, versions: list[_Version], scale: Array, seed: int, runtime: Runtime) -> None:
        self._versions, self._seed, self._runtime = versions, seed, runtime
        self._shared = runtime.workers.put((versions, scale * len(versions[0].population)))
        self._key = fingerprint(
            "paired",
            seed,
            *(version.survey.reduction.fingerprint for version in versions),
            *(part for version in versions for part in (version.nodes, version.population)),
        )
        self.is_slow = any(v.survey.is_long[self._components(v)].any() for v in versions)

    @staticmethod
    def _components(version: _Version) -> Array:
        core_node = version.survey.reduction.forest.core_node[version.nodes[version.nodes >= 0]]
        return np.unique(version.survey.core.component[core_node])

    def closeness(self, draws: int) -> tuple[Array, Array]:
        """The part of the labels that needs no detours, and its variances."""
        passes = max(v.survey.passes[self._components(v)].max(initial=1) for v in self._versions)
        size = int(
            np.clip(draws * (LANES // passes) // CLOSENESS_GROUPS, 1, max(LANES // 2, draws // 2))
        )
        groups = list(
            even_groups(CLOSENESS_GROUPS * size, size, seed_of(self._seed, CLOSENESS_STREAM))
        )
        key = fingerprint(self._key, "closeness", size)
        tally = Tally("Measuring changes", key, _closeness, self._shared, groups, self._runtime)
        mean, mean_square = tally.advance(len(groups)) / len(groups)
        return mean[:2], np.maximum(mean_square - mean**2, 0) / (len(groups) - 1)

    def detours(self, rows: Array, start: int, stop: int) -> Array:
        """[before, after, and the three variances; rows]."""
        points = np.sort(even_points(stop, self._seed)[start:])
        search, removal = np.zeros((2, len(points)))
        for version in self._versions:
            survey, components = version.survey, self._components(version)
            search += survey.search_work[components].max(initial=0)
            nodes = version.nodes[rows]
            roots = np.unique(survey.reduction.forest.core_node[nodes[nodes >= 0]])
            share = 1 if self.is_slow else survey.removal_share()[roots].sum()
            removal += share * survey.removal_work[components].max(initial=0)
        blocks = plan_blocks(search, removal, 2 if self.is_slow else LANES)
        key = fingerprint(self._key, rows, start, stop)
        given = [self._runtime.workers.put((rows, points))]
        tally = Tally(
            "Measuring changes", key, _detours, self._shared, blocks, self._runtime, given
        )
        return np.array(tally.advance(len(blocks)))


def _closeness(shared: tuple[list[_Version], Array], points: Array) -> Array:
    """[mean, its square; before, after, change; pairs]."""
    versions, scale = shared
    found = []
    for survey, nodes, population in versions:
        drawn = _draw(population, points)
        closeness, _ = closeness_from(survey.reduction, drawn[drawn >= 0])
        loss = np.add(*survey.reduction.unfold(closeness, np.zeros(len(closeness))))
        found.append(loss[nodes] * (nodes >= 0))
    before, after = scale * found / len(points)
    means = np.array([before, after, after - before])
    return np.array([means, means**2])


def _detours(
    shared: tuple[list[_Version], Array], given: tuple[Array, Array], block: Block
) -> Array:
    (versions, scale), (rows, points) = shared, given
    sums, own_rows = np.zeros((5, len(rows))), rows[block.nodes]
    by_batch = [_detours_in(version, own_rows, points[block.sources]) for version in versions]
    for losses in zip(*by_batch, strict=True):
        before, after = scale[:, own_rows, None] * losses
        variances = (contrasts(loss).sum(axis=1) for loss in (before, after, after - before))
        sums[:, block.nodes] += before.sum(axis=1), after.sum(axis=1), *variances
    return sums


def _detours_in(version: _Version, rows: Array, points: Array) -> Iterator[Array]:
    """[rows, columns], for each LANES of the points."""
    reduction, nodes = version.survey.reduction, version.nodes[rows]
    core_node, drawn = (
        reduction.forest.core_node.astype(np.int64),
        _draw(version.population, points),
    )
    has_detours = (nodes >= 0) & (reduction.forest.depth[nodes] == 0)
    has_detours &= ~reduction.core.has_twin[core_node[nodes]]
    roots, root_of_row = np.unique(core_node[nodes[has_detours]], return_inverse=True)
    sources = np.where(drawn >= 0, core_node[drawn], NO_SOURCE)
    for found in sample_detours(version.survey, sources, 1 / reduction.mass[sources], roots):
        loss = np.zeros((len(rows), found.loss.shape[1]))
        loss[has_detours] = found.loss[root_of_row]
        yield loss
