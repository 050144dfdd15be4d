"""How well scores recover the order of labels (§5.2)."""

from typing import Any

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.ranks import TIE, TOP_SHARE, percentile, rank, top_size

TOP_PERCENTS = (1, 3, 5, 10, 20)
LOW_DEGREE = 4
DEGREE_BINS = (0, 2, 3, 5, 10, 20, 50)


def best_first(score: Array, id_hash: Array) -> Array:
    """Ties break by id hash, so that the order of rows cannot raise a measured accuracy."""
    return np.lexsort((id_hash, rank(score)))


def top_accuracy(score: Array, label: Array, id_hash: Array, share: float = TOP_SHARE) -> float:
    """Eq. 35. A pick counts if its label ties with the last one that belongs in the top."""
    size = top_size(len(label), share)
    return float(np.mean(rank(label)[best_first(score, id_hash)[:size]] <= size))


def ndcg(score: Array, label: Array, id_hash: Array, depth: int = 10) -> float | None:
    gain = label - min(0, label.min())
    discount = 1 / np.log2(2 + np.arange(min(depth, len(label))))
    ideal = np.sort(gain)[::-1][:depth] @ discount
    return float(gain[best_first(score, id_hash)[:depth]] @ discount / ideal) if ideal else None


def spearman(score: Array, label: Array) -> float | None:
    a, b = percentile(score) - 0.5, percentile(label) - 0.5
    spread = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / spread) if spread else None


def bridges_found(score: Array, label: Array, id_hash: Array, degree: Array) -> float | None:
    """The share of the true top's nodes of low degree that reach the top by score (§6.6)."""
    size = top_size(len(label), TOP_SHARE)
    # Of nodes that tie across the boundary, none has to be found.
    is_bridge = (len(label) + 1 - rank(-label) <= size) & (degree > 1) & (degree <= LOW_DEGREE)
    found = is_bridge[best_first(score, id_hash)[:size]].sum()
    return float(found / is_bridge.sum()) if is_bridge.any() else None


def rank_error_by_degree(score: Array, label: Array, degree: Array) -> list[float | None]:
    """The mean distance between the two percentiles, from each of DEGREE_BINS up to the next."""
    error = np.abs(percentile(score) - percentile(label))
    bins = np.digitize(degree, DEGREE_BINS[1:])
    return [float(error[bins == b].mean()) if b in bins else None for b in range(len(DEGREE_BINS))]


def evaluate(
    score: Array, label: Array, id_hash: Array, degree: Array, tolerance: float = TIE
) -> dict[str, Any]:
    """Every measure, for nodes of one type. One that is undefined is None."""
    order = -rank(label, tolerance=tolerance)
    accuracies = {f"top_{k}": top_accuracy(score, order, id_hash, k / 100) for k in TOP_PERCENTS}
    return {
        **accuracies,
        "ndcg_10": ndcg(score, label, id_hash),
        "spearman": spearman(score, order),
        "bridges_found": bridges_found(score, order, id_hash, degree),
        "rank_error_by_degree": rank_error_by_degree(score, order, degree),
    }
