"""How well scores recover the order of labels (§5.2)."""

import numpy as np

from musigain_labels.compiled import Array
from musigain_labels.ranks import percentile, rank, top_size

TOP_PERCENTS = (1, 3, 5, 10, 20)


def best_first(score: Array, id_hash: Array) -> Array:
    """Ties break by id hash, so that the order of rows can never look like skill."""
    return np.lexsort((id_hash, rank(score)))


def top_accuracy(score: Array, label: Array, id_hash: Array, share: float = 0.05) -> float:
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


def evaluate(score: Array, label: Array, id_hash: Array) -> dict[str, float | None]:
    """Every measure, for nodes of one type. One that is undefined is None."""
    accuracies = {f"top_{k}": top_accuracy(score, label, id_hash, k / 100) for k in TOP_PERCENTS}
    return {
        **accuracies,
        "ndcg_10": ndcg(score, label, id_hash),
        "spearman": spearman(score, label),
    }
