"""What moved between two nights, by more than noise could have moved it.

The published ranks propose a change, and a measurement of both nights has to confirm it.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from musigain.graph import Graph
from musigain.labelling.labels import by_node, lacks_errors
from musigain.nightly.links import link_changes
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.efficiency.paired import Paired, paired_labels
from musigain_labels.ranks import TIE, TOP_SHARE, top_size

KINDS = ("entered", "left", "rose", "fell")
SURE = 3  # paired standard errors; thousands of nodes are tested
LIKELY = 0.8  # the least chance that an entry or an exit really crossed the boundary
LEAST_RATIO = 1.1  # of a mover, against the typical node of its type


class Night(NamedTuple):
    graph: Graph
    scores: pa.Table
    measure: dict[str, Any]  # as in `LabelSettings`
    error: float = 0.0  # of every estimate, where the scores have no `stderr`


def obstacle(before: Night | None, after: Night) -> str | None:
    """Why two nights cannot be compared, if they cannot."""
    if before is None:
        return "There is no earlier night to compare with."
    if before.measure != after.measure:
        return "The night before measured something else, so nothing can be said to have moved."
    if any(lacks_errors(night.scores, night.measure) for night in (before, after)):
        return (
            "Combined labels that are not exact have no known error, so no change can be confirmed."
        )
    return None


def find_changes(
    before: Night | None, after: Night, sources: int | None, seed: int, runtime: Runtime
) -> pa.Table:
    """Only efficiency can be measured in pairs. Other estimates are judged by their own errors."""
    is_efficiency = after.measure["metric"] == "efficiency"
    if before is None or obstacle(before, after):  # a night against itself gives the empty table
        before, is_efficiency = after, False
    nights, earlier = (before, after), before.graph.find(after.graph.nodes["id"])
    pairs, types = _pair_up(before, after, earlier)

    def column(name: str) -> Array:
        """[2, pairs], with NaN on a night that does not rank the node."""
        found = [
            by_node(night.graph, night.scores, name)[nodes]
            if name in night.scores.column_names
            else np.full(len(nodes), night.error)
            for night, nodes in zip(nights, pairs, strict=True)
        ]
        return np.where(pairs >= 0, found, np.nan)

    ranks, estimate = column("rank"), column("estimate")
    is_top = np.zeros(ranks.shape, bool)
    for code in np.unique(types):
        is_top[:, types == code] = ranks[:, types == code] <= _top_sizes(ranks[:, types == code])
    if is_efficiency:
        graphs = before.graph.adjacency, after.graph.adjacency
        measured = paired_labels(
            graphs, pairs, earlier, sources, seed, runtime, is_top[0] | is_top[1]
        )
    else:
        stderr = np.nan_to_num(column("stderr"))
        measured = Paired(np.nan_to_num(estimate), stderr, np.hypot(*stderr))

    kind, scale = np.full(len(types), -1), np.ones(len(types))
    for code in np.unique(types):
        rows = types == code
        scale[rows] = usual = _usual_ratio(measured.label[:, rows])
        kind[rows] = _classify(ranks[:, rows], Paired(*(a[..., rows] for a in measured)), usual)
    expected = np.where(measured.label.min(axis=0) > 0, scale * measured.label[0], np.nan)
    rows = np.flatnonzero(kind >= 0)
    rows = rows[np.lexsort((np.fmin(*ranks[:, rows]), kind[rows], types[rows]))]
    # A node that is gone is described as it was.
    described = [
        pa.table(n.graph.identify(nodes[rows].clip(0)))
        for n, nodes in zip(nights, pairs, strict=True)
    ]
    identity = pa.concat_tables(described, promote_options="default")
    identity = identity.take(np.arange(len(rows)) + len(rows) * (pairs[1, rows] >= 0))

    def numbers(values: Array) -> pa.Array:
        return pa.array(values[rows], from_pandas=True)

    columns = {
        "change": pa.array(KINDS).take(kind[rows]),
        "rank_before": numbers(ranks[0]).cast(pa.int64()),
        "rank": numbers(ranks[1]).cast(pa.int64()),
        "estimate_before": numbers(estimate[0]),
        "estimate": numbers(estimate[1]),
        "ratio": numbers(measured.label[1] / expected),
        "ratio_stderr": numbers(measured.change_stderr / expected),
        **link_changes(before.graph, after.graph, pairs[:, rows], earlier),
    }
    return pa.table(dict(zip(identity.column_names, identity.columns, strict=True)) | columns)


def _pair_up(before: Night, after: Night, earlier: Array) -> tuple[Array, Array]:
    """[2, k] numbers of the nodes that either night ranks, and their types.

    A node that one night has but does not rank, being hidden or of another type, makes no news.
    """
    old, new = (night.graph.find(night.scores["id"]) for night in (before, after))
    was_ranked = np.isin(earlier[new], old)
    new, gone = new[was_ranked | (earlier[new] < 0)], old[~np.isin(old, earlier)]
    pairs = np.array(
        [np.concatenate([earlier[new], gone]), np.pad(new, (0, len(gone)), constant_values=-1)]
    )
    names = [
        np.array(night.graph.node_types.names)[night.graph.node_types.codes[nodes]]
        for night, nodes in ((after, new), (before, gone))
    ]
    return pairs, np.unique(np.concatenate(names), return_inverse=True)[1]


def _usual_ratio(label: Array) -> float:
    """When a catalogue grows, all its labels shrink together."""
    before, after = label[:, label.min(axis=0) > 0]
    return float(np.median(after / before)) if len(before) else 1.0


def _top_sizes(ranks: Array) -> Array:
    """[2, 1]: each night's, for the nodes of one type."""
    return np.array([[top_size(int(np.isfinite(night).sum()), TOP_SHARE)] for night in ranks])


def _classify(ranks: Array, measured: Paired, usual_ratio: float) -> Array:
    """Each node's place in KINDS, or −1. The nodes are those of one type."""
    (label, stderr, change_stderr), is_there = measured, np.isfinite(ranks)
    if not is_there.any(axis=1).all():
        return np.full(ranks.shape[1], -1)
    sizes = _top_sizes(ranks)
    was_top, is_top = ranks <= sizes
    boundary = np.array(
        [
            [np.sort(night[there])[-size]]
            for night, there, size in zip(label, is_there, sizes[:, 0], strict=True)
        ]
    )
    margin = label - boundary + TIE * np.abs(boundary)
    with np.errstate(divide="ignore", invalid="ignore"):
        chance_before, chance_after = is_there * ndtr(np.nan_to_num(margin / stderr, nan=np.inf))
    # Both nights share most of their error, so the chances of being above simply subtract.
    crossed, stayed = chance_after - chance_before, is_there.all(axis=0)
    is_beyond_noise = ~stayed | (np.abs(margin[1] - margin[0]) > SURE * change_stderr)

    change = label[1] - usual_ratio * label[0]
    least = np.maximum(SURE * change_stderr, (LEAST_RATIO - 1) * np.abs(label).min(axis=0))
    has_moved = stayed & (was_top | is_top) & (np.abs(change) > least)
    kinds = [
        is_top & ~was_top & (crossed > LIKELY) & is_beyond_noise,
        was_top & ~is_top & (crossed < -LIKELY) & is_beyond_noise,
        has_moved & (change > 0),
        has_moved & (change < 0),
    ]
    return np.select(kinds, range(len(KINDS)), -1)
