"""Efficiency labels (Eq. 3): exact where that is cheap, otherwise sampled, with standard errors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array
from musigain_labels.execution.lanes import LANES
from musigain_labels.execution.runtime import Runtime
from musigain_labels.metrics.efficiency.doubt import Ranking
from musigain_labels.metrics.efficiency.exact import search_work
from musigain_labels.metrics.efficiency.ledger import Ledger
from musigain_labels.metrics.efficiency.survey import Survey
from musigain_labels.ranks import TOP_SHARE, top_size
from musigain_labels.result import Labels

SourceCount = int | Literal["auto", "all"]

# Closeness is so much cheaper than detours that it gets up to this many times their sources.
CLOSENESS_RATIO = 32

# What `auto` does. Work is in the units of `tally.BLOCK_WORK`.
EXACT_UP_TO = 20_000  # core nodes in a component, if the budget allows
FIRST_SOURCES, FEWEST_SOURCES, LEADER_SOURCES = 1_024, 64, 8_192
WORK_BUDGET, WORK_PER_LINK = 20_000_000_000, 20_000  # whichever is more
EXACT_BUDGETS = 2  # exact labels are worth more than a sample
LEADERS = 100
MOST_TURNS = 16  # of looking at what is in doubt
SETTLED_BELOW = 0.005  # the expected share of a top that does not belong there
IN_DOUBT, OUT_OF_ORDER = 3.5, 2  # standard errors


def efficiency_labels(
    graph: Adjacency,
    sources: SourceCount = "auto",
    *,
    nodes: Array | None = None,
    seed: int = 0,
    settle: Sequence[Array] | None = None,
    runtime: Runtime | None = None,
) -> Labels:
    """The fall in mean 1/distance when each node is removed, with N held at the graph's size.

    Only `nodes` (by default, all) and those in `settle` are labelled. The others get NaN.
    With `auto`, more sources go to the nodes whose place is in doubt, until the top of every set in
    `settle` (by default, of `nodes`) is settled or the budget is spent.
    """
    if not isinstance(sources, str) and sources < 2:
        raise ValueError("A standard error needs at least 2 sources.")
    runtime = runtime or Runtime()
    nodes = np.arange(graph.nodes) if nodes is None else nodes
    settle = [group for group in ([nodes] if settle is None else settle) if len(group)]
    is_wanted = np.zeros(graph.nodes, bool)
    is_wanted[np.concatenate([nodes, *settle])] = True

    runtime.progress("Reducing the graph", 0, 1)
    survey = Survey.of(graph)
    wanted = _core_nodes(survey, np.flatnonzero(is_wanted))
    in_sample = is_sampled(survey, sources)[survey.core.component[wanted]]
    sampled = wanted[in_sample]
    ledger = Ledger(survey, np.unique(survey.core.component[sampled]), seed, runtime)
    ledger.make_exact(wanted[~in_sample])
    if len(sampled) and sources == "auto":
        _sample_until_settled(ledger, sampled, is_wanted, settle)
    elif len(sampled):
        _sample(ledger, sampled, is_wanted, int(sources))

    loss, error = ledger.loss(), np.hypot(*ledger.errors())
    summary = "Exact: every source was searched."
    if error[is_wanted].any():
        summary = _describe(ledger, sampled, sources, _rankings(ledger, settle))
    scale = np.where(is_wanted, 1 / max(1, graph.nodes * (graph.nodes - 1)), np.nan)
    own, others = loss * scale
    return Labels(own + others, error * scale, summary, {"own": own, "others": others})


def is_sampled(survey: Survey, sources: SourceCount) -> Array:
    """By component."""
    if sources == "all":
        return np.zeros(len(survey.size), bool)
    if sources != "auto":
        return survey.size > sources
    is_small = survey.size <= np.maximum(EXACT_UP_TO, FIRST_SOURCES * _scatter_cost(survey))
    work = is_small * survey.size * (survey.search_work + survey.removal_work)
    cheapest_first = np.argsort(work, kind="stable")
    work[cheapest_first] = np.cumsum(work[cheapest_first])
    return np.asarray(
        (~is_small | (work > EXACT_BUDGETS * _budget(survey))) & (survey.size > FEWEST_SOURCES)
    )


def _budget(survey: Survey) -> int:
    return max(WORK_BUDGET, WORK_PER_LINK * len(survey.core.indices) // 2)


def _scatter_cost(survey: Survey) -> Array:
    """By component: how many sources exact labels search in the time of one in a sample, or more.

    Theirs are neighbours, which reach most nodes together.
    """
    return np.asarray(3 + survey.passes / 8)


def _core_nodes(survey: Survey, nodes: Array) -> Array:
    return np.flatnonzero(np.bincount(survey.reduction.forest.core_node[nodes]))


def _with_detours(ledger: Ledger, nodes: Array) -> Array:
    """The core nodes of those of these original nodes whose detours are not exact yet."""
    roots = _core_nodes(ledger.survey, nodes[ledger.survey.reduction.forest.depth[nodes] == 0])
    return roots[~ledger.has_exact_detours[roots]]


def _sample_closeness(ledger: Ledger, nodes: Array, draws: int) -> None:
    """Exactly, in the components where a search from each of `nodes` takes no longer."""
    component = ledger.survey.core.component[nodes]
    is_few = 2 * np.bincount(component)[component] <= draws
    if not is_few.all():
        ledger.sample_closeness(np.unique(component[~is_few]), draws)
    ledger.make_closeness_exact(nodes[is_few])


def _closeness_ratio(survey: Survey, nodes: Array) -> int:
    passes = survey.passes[survey.core.component[nodes]].max()
    return int(min(CLOSENESS_RATIO, LANES // passes))


def _sample(ledger: Ledger, nodes: Array, is_wanted: Array, draws: int) -> None:
    """Nothing here depends on what was found, so the estimates are unbiased."""
    ratio = _closeness_ratio(ledger.survey, nodes)
    _sample_closeness(ledger, nodes, ratio * max(min(draws, FIRST_SOURCES), draws // 8))
    # The rounds double, so that a run with more sources finds those of a shorter one in the journal.
    stops = [LANES << doubling for doubling in range(draws.bit_length())]
    for start, stop in pairwise([0, *(stop for stop in stops if stop < draws), draws]):
        ledger.sample_detours(_with_detours(ledger, np.flatnonzero(is_wanted)), start, stop)


def _sample_until_settled(
    ledger: Ledger, nodes: Array, is_wanted: Array, settle: Sequence[Array]
) -> None:
    survey, budget = ledger.survey, ledger.spent + _budget(ledger.survey)
    roots, draws = _with_detours(ledger, np.flatnonzero(is_wanted)), FIRST_SOURCES
    slow_work = ledger.source_work(roots)[survey.is_long].sum()
    while draws > FEWEST_SOURCES and draws * slow_work > _budget(survey):
        draws //= 2
    _sample_closeness(ledger, nodes, draws * max(1, _closeness_ratio(survey, nodes) // 4))
    ledger.sample_detours(roots, 0, draws)

    trifle = LANES * search_work(survey.core).sum()
    for _ in range(MOST_TURNS):
        at_boundaries, leaders = _in_doubt(_rankings(ledger, settle))
        if _sharpen_closeness(ledger, np.concatenate([at_boundaries, leaders]), budget):
            continue
        roots = _with_detours(ledger, at_boundaries)
        with_leaders = np.union1d(roots, _with_detours(ledger, leaders))
        # The leaders have the largest regions, so their order gets only what can be spared.
        spare = min(_budget(survey) / 4, budget - ledger.spent) if len(roots) else trifle
        if not (
            (draws < LEADER_SOURCES and _sharpen_detours(ledger, with_leaders, draws, spare))
            or _sharpen_detours(ledger, roots, draws, budget - ledger.spent)
        ):
            return
        draws = max(draws, ledger.draws_reached)


def _rankings(ledger: Ledger, settle: Sequence[Array]) -> list[Ranking]:
    loss, error = ledger.loss().sum(axis=0), np.hypot(*ledger.errors())
    return [Ranking(nodes, loss, error) for nodes in settle]


def _in_doubt(rankings: list[Ranking]) -> tuple[Array, Array]:
    """The nodes near an unsettled boundary, and the leaders that may be out of order."""
    near, leaders = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for ranking in rankings:
        size = len(ranking.nodes)
        for top in top_size(size, TOP_SHARE), top_size(size, 0.01), LEADERS:
            if ranking.misplaced(top) >= SETTLED_BELOW * top:
                near.append(ranking.near(top, IN_DOUBT))
        leaders.append(ranking.unordered(LEADERS, OUT_OF_ORDER))
    return np.concatenate(near), np.concatenate(leaders)


def _sharpen_closeness(ledger: Ledger, doubted: Array, budget: float) -> bool:
    """Make it exact where it is a fair part of the error. Returns whether there was any to do."""
    from_closeness, from_detours = ledger.errors()
    nodes = _core_nodes(ledger.survey, doubted[(2 * from_closeness > from_detours)[doubted]])
    work = 2 * ledger.closeness_work()[ledger.survey.core.component[nodes]]
    nodes = nodes[np.cumsum(work) < (budget - ledger.spent) / 2]
    ledger.make_closeness_exact(nodes)
    return len(nodes) >= LANES


def _sharpen_detours(ledger: Ledger, nodes: Array, draws: int, allowed: float) -> bool:
    """Double their sources, or search all if that is not much more. Returns whether it could."""
    survey, work = ledger.survey, ledger.source_work(nodes)
    is_due = survey.size <= 2 * draws * _scatter_cost(survey)
    is_due &= survey.size * work <= allowed
    if len(nodes) == 0 or work @ np.where(is_due, survey.size, draws) > allowed:
        return False
    ledger.make_exact(nodes[is_due[survey.core.component[nodes]]])
    ledger.sample_detours(nodes, draws, 2 * draws)
    return True


def _describe(ledger: Ledger, sampled: Array, sources: SourceCount, rankings: list[Ranking]) -> str:
    draws = ledger.draws[sampled]
    most = int(draws.max()) or (FIRST_SOURCES if isinstance(sources, str) else sources)
    summary = f"Sampled from {most:,} sources"
    if (least := draws.min(initial=most, where=draws > 0)) < most:
        summary += f" ({least:,} where a node's place was sure)"
    tops = (top_size(len(ranking.nodes), TOP_SHARE) for ranking in rankings)
    doubts = [ranking.misplaced(top) / top for ranking, top in zip(rankings, tops, strict=True)]
    if (doubt := max(doubts, default=0)) < SETTLED_BELOW:
        return f"{summary}; the top 5% is settled."
    limit = ", the whole budget" if sources == "auto" else ""
    return f"{summary}{limit}; up to {doubt:.1%} of the top 5% is in doubt."
