"""Ranks in which nearly equal values tie, since real catalogues are full of symmetric nodes."""

import numpy as np

from musigain_labels.execution.jit import Array

TIE = 1e-9  # relative
TOP_SHARE = 0.05


def rank(values: Array, groups: Array | None = None) -> Array:
    """1 for the largest value of each group. Tied values share the best rank among them."""
    groups = np.zeros(len(values), np.int8) if groups is None else groups
    order = np.lexsort((-values, groups))
    values, groups, place = values[order], groups[order], np.arange(len(order))
    new_group, new_value = np.ones((2, len(order)), bool)
    new_group[1:] = groups[1:] != groups[:-1]
    new_value[1:] = ~np.isclose(values[1:], values[:-1], rtol=TIE, atol=0)
    ranks = np.empty(len(order), np.int64)
    tie_start = np.maximum.accumulate(place * (new_group | new_value))
    ranks[order] = 1 + tie_start - np.maximum.accumulate(place * new_group)
    return ranks


def percentile(values: Array, groups: Array | None = None) -> Array:
    """The share of its group that a value beats, with ties counting half."""
    beaten, beaten_by = rank(-values, groups) - 1, rank(values, groups) - 1
    size = len(values) if groups is None else np.bincount(groups)[groups]
    return np.asarray(0.5 + (beaten - beaten_by) / (2 * size))


def top_size(count: int, share: float) -> int:
    """How many of `count` nodes make up the top `share`."""
    return max(1, round(share * count))
