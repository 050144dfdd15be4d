"""What is known so far of each core node's closeness and detours, and the ways to learn more.

The two come from sources of their own. Either may be exact for one node and sampled for the next.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.execution.lanes import LANES
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.streams import (
    CLOSENESS_STREAM,
    REMOTENESS_STREAM,
    seed_of,
)
from musigain_labels.execution.tally import BLOCK_WORK, Tally, cut_by_work, fingerprint
from musigain_labels.metrics.efficiency.closeness import closeness_from, closeness_of
from musigain_labels.metrics.efficiency.exact import exact_sums
from musigain_labels.metrics.efficiency.reduction import DEPTHS, sum_beside
from musigain_labels.metrics.efficiency.removals import (
    Block,
    contrasts,
    exact_detours,
    plan_blocks,
    sample_detours,
)
from musigain_labels.metrics.efficiency.sources import draw, even_groups, even_points, pick
from musigain_labels.metrics.efficiency.survey import WAVE_EDGE_WORK, Survey

FEWEST_GROUPS = 16  # of a closeness sample; the spread between them gives its variance
# A sample that happens to lack a node's larger contributions also looks too sure of itself. So its
# variance gets this many more of the larger ones that it did see, and one that it could not.
FURTHER_CONTRASTS = 6
UNSEEN_LOSS = 0.25  # of a pair of the removed node's neighbours


class Ledger:
    """`nodes` are always ascending core nodes. Only the components `to_sample` may be sampled."""

    def __init__(self, survey: Survey, to_sample: Array, seed: int, runtime: Runtime) -> None:
        core, nodes = survey.core, len(survey.core.profile)
        pilot_seed = seed_of(seed, REMOTENESS_STREAM)
        pilot = draw(survey.reduction, survey.order, to_sample, LANES, pilot_seed)
        self.survey, self._seed, self._runtime = (
            survey.with_remoteness(pilot.T.ravel()),
            seed,
            runtime,
        )
        self._shared = runtime.workers.put(self.survey)
        self._mass = survey.reduction.component_mass[core.component]
        self._mass_beside = sum_beside(core, survey.reduction.mass)

        self.closeness, self.closeness_error = np.zeros((2, nodes, DEPTHS))
        self.has_exact_closeness = np.zeros(nodes, bool)
        self.has_exact_detours = core.has_twin | (np.diff(core.indptr) < 2)
        self._exact_detours = np.zeros(nodes)
        self._sampled = np.zeros((3, nodes))  # sums of the loss, its contrasts and their squares
        self.draws, self.draws_reached = np.zeros(nodes, np.int64), 0
        # Of a source: a guess, until it has been measured.
        self.removal_work = survey.removal_work[core.component] * survey.removal_share()
        self.spent = 0.0

    def loss(self) -> Array:
        """[own, others] of the original nodes."""
        sampled = self._sampled[0] / np.maximum(self.draws, 1)
        detours = np.where(self.has_exact_detours, self._exact_detours, sampled)
        reduction = self.survey.reduction
        return np.asarray(np.add(reduction.inner, reduction.unfold(self.closeness, detours)))

    def errors(self) -> tuple[Array, Array]:
        """The standard errors of the original nodes' losses, from closeness and from detours."""
        draws, unfold = np.maximum(self.draws, 1), self.survey.reduction.unfold
        (_, variance, squares), weight = self._sampled, self._mass / draws
        larger = np.divide(squares, variance, out=np.zeros(len(draws)), where=variance > 0)
        unseen = UNSEEN_LOSS * weight * np.minimum(weight, self._mass_beside)
        error = np.sqrt((variance + FURTHER_CONTRASTS * larger) / draws**2 + unseen**2)
        error[self.has_exact_detours] = 0
        # The depths of a tree err together, so their errors add up like their values.
        from_closeness = unfold(self.closeness_error, np.zeros_like(error))
        return np.add(*from_closeness), unfold(np.zeros_like(self.closeness), error).others

    def source_work(self, nodes: Array) -> Array:
        """By component: of one source, to find these nodes' detours."""
        removal = self._removal_work(nodes)
        return np.asarray((self.survey.search_work + removal) * (removal > 0))

    def closeness_work(self) -> Array:
        """By component: of one source, searched together with others."""
        core = self.survey.core
        half_edges = np.diff(core.indptr[core.component_start])
        return np.asarray(WAVE_EDGE_WORK * self.survey.passes / LANES * half_edges + 1)

    def make_closeness_exact(self, nodes: Array) -> None:
        nodes = self._in_order(nodes[~self.has_exact_closeness[nodes]])
        work = 2 * self.closeness_work()[self.survey.core.component[nodes]]
        if len(nodes):
            blocks = plan_blocks(work, np.zeros(len(nodes)), LANES)
            found = self._add_up("Exact closeness", _exact_closeness, blocks, nodes)
            self.closeness[nodes], self.closeness_error[nodes] = found, 0
        self.has_exact_closeness[nodes] = True
        self.spent += work.sum()

    def sample_closeness(self, components: Array, draws: int) -> None:
        """From about so many sources in each. Nothing in them may be exact yet."""
        survey, source_work = self.survey, self.closeness_work()[components].sum()
        size = max(1, min(draws // FEWEST_GROUPS, max(LANES, int(BLOCK_WORK // source_work))))
        points = even_groups(draws, size, seed_of(self._seed, CLOSENESS_STREAM))
        (groups, size), drawn = (
            points.shape,
            pick(survey.reduction, survey.order, components, points.ravel()),
        )
        work = np.full(groups, max(size, LANES) * source_work)
        by_group = drawn.reshape(groups, size, -1).transpose(0, 2, 1).reshape(groups, -1)
        total, squares = self._add_up("Closeness", _sampled_closeness, cut_by_work(work), by_group)

        nodes = np.flatnonzero(np.isin(survey.core.component, components))
        spread = np.maximum(squares - total**2 / groups, 0)[nodes] * groups / (groups - 1)
        unseen = 1 / np.arange(2, DEPTHS + 2)  # as if one more source had been drawn, close by
        weight = self._mass[nodes, None] / (groups * size)
        self.closeness[nodes] = weight * total[nodes]
        self.closeness_error[nodes] = weight * np.sqrt(spread + unseen**2)
        self.spent += work.sum()

    def make_exact(self, nodes: Array) -> None:
        """Closeness and detours."""
        survey, component = self.survey, self.survey.core.component
        is_swept = survey.is_long & (np.bincount(component[nodes], None, len(survey.size)) > 0)
        if is_swept.any():
            work, swept = survey.search_work + survey.removal_work, is_swept[component]
            sums = exact_sums(survey.reduction, is_swept, work, self._runtime)
            self.closeness[swept], self._exact_detours[swept] = (part[swept] for part in sums)
            self.closeness_error[swept] = 0
            self.has_exact_closeness[swept] = self.has_exact_detours[swept] = True
            self.spent += (work * survey.size)[is_swept].sum()
        self.make_closeness_exact(nodes)
        nodes = nodes[~self.has_exact_detours[nodes]]
        if len(nodes):
            sources = self._in_order(np.flatnonzero(np.isin(component, component[nodes])))
            blocks = self._plan(sources, nodes, LANES)
            self._exact_detours[nodes] = self._add_up(
                "Exact labels", _exact, blocks, sources, nodes
            )
            self.has_exact_detours[nodes] = True
            self.spent += self.source_work(nodes) @ survey.size

    def sample_detours(self, nodes: Array, start: int, stop: int) -> None:
        """Add these draws, in each of the nodes' components. Any run of them is a fair sample."""
        survey, component = self.survey, self.survey.core.component
        points = np.sort(even_points(stop, self._seed)[start:])
        nodes, is_long = nodes[~self.has_exact_detours[nodes]], survey.is_long[component]
        for some, together in (nodes[~is_long[nodes]], LANES), (nodes[is_long[nodes]], 2):
            if len(some) == 0:
                continue
            drawn = pick(survey.reduction, survey.order, np.unique(component[some]), points)
            sources = survey.reduction.forest.core_node[drawn.T.ravel()].astype(np.int64)
            # A drawn node gives way to the mean of all that fold into its core node.
            weights = self._mass[sources] / survey.reduction.mass[sources]
            blocks = self._plan(sources, some, together)
            *sums, work = self._add_up("Sampled labels", _sampled, blocks, sources, weights, some)
            self._sampled[:, some] += sums
            self.draws[some] += len(points)
            self.draws_reached = stop
            if together == LANES:
                self.removal_work[some] = work / len(points)
            self.spent += len(points) * self.source_work(some).sum()

    def _in_order(self, nodes: Array) -> Array:
        """Neighbouring sources share most of their work."""
        return self.survey.core_order[np.isin(self.survey.core_order, nodes)]

    def _removal_work(self, nodes: Array) -> Array:
        nodes, survey = nodes[~self.has_exact_detours[nodes]], self.survey
        work = np.bincount(survey.core.component[nodes], self.removal_work[nodes], len(survey.size))
        # One search of a chain serves all its links, so leaving some out may save nothing.
        return np.where(survey.is_long & (work > 0), survey.removal_work, work)

    def _plan(self, sources: Array, nodes: Array, together: int) -> list[Block]:
        component = self.survey.core.component[sources]
        removal = self._removal_work(nodes)[component]
        return plan_blocks(self.survey.search_work[component], removal, together)

    def _add_up(
        self, task: str, function: Callable[..., Array], blocks: Sequence[Any], *given: Array
    ) -> Array:
        """The sum of `function(survey, given, block)`."""
        known = self.survey.reduction.fingerprint, self.survey.terrain.remoteness
        key, workers = fingerprint(task, *known, *given, repr(blocks)), self._runtime.workers
        tally = Tally(
            task, key, function, self._shared, blocks, self._runtime, [workers.put(given)]
        )
        return tally.advance(len(blocks))


def _exact_closeness(survey: Survey, given: tuple[Array], block: Block) -> Array:
    (nodes,) = given
    closeness = np.zeros((len(nodes), DEPTHS))
    closeness[block.sources] = closeness_of(survey.core, nodes[block.sources])
    return closeness


def _sampled_closeness(survey: Survey, given: tuple[Array], groups: slice) -> Array:
    """[sum, sum of squares] over the groups."""
    sums = np.zeros((2, len(survey.core.profile), DEPTHS))
    for drawn in given[0][groups]:
        closeness, _ = closeness_from(survey.reduction, drawn)
        sums[0] += closeness
        sums[1] += closeness**2
    return sums


def _exact(survey: Survey, given: tuple[Array, Array], block: Block) -> Array:
    sources, nodes = given
    detours = np.zeros(len(nodes))
    detours[block.nodes] = exact_detours(survey, sources[block.sources], nodes[block.nodes])
    return detours


def _sampled(survey: Survey, given: tuple[Array, ...], block: Block) -> Array:
    """[loss, contrasts, their squares, work]."""
    sources, weights, nodes = given
    sums = np.zeros((4, len(nodes)))
    for loss, work in sample_detours(
        survey, sources[block.sources], weights[block.sources], nodes[block.nodes]
    ):
        spread = contrasts(loss)
        sums[:, block.nodes] += *(part.sum(axis=1) for part in (loss, spread, spread**2)), work
    return sums
