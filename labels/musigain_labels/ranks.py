"""Ranks in which nearly equal values tie, since real catalogues are full of symmetric nodes."""

import numpy as np

from musigain_labels.execution.jit import Array

TIE = 1e-9  # relative
TOP_SHARE = 0.05


def rank(values: Array, groups: Array | None = None, tolerance: float = TIE) -> Array:
    """1 for the largest value of each group. Tied values share the best rank among them.

    No two values of a tie differ by more than the relative `tolerance`.
    """
    return 1 + _count_above_and_tied(values, groups, tolerance)[0]


def percentile(values: Array, groups: Array | None = None, tolerance: float = TIE) -> Array:
    """The share of its group that a value beats, with ties counting half."""
    above, tied = _count_above_and_tied(values, groups, tolerance)
    size = len(values) if groups is None else np.bincount(groups)[groups]
    below = size - above - tied
    return np.asarray(0.5 + (below - above) / (2 * size))


def _count_above_and_tied(values: Array, groups: Array | None, tolerance: float) -> Array:
    """[2, values]: how many of its group beat each value, and the size of its tie."""
    groups = np.zeros(len(values), np.int8) if groups is None else groups
    order = np.lexsort((-values, groups))
    groups, place = groups[order], np.arange(len(order))
    starts_group = np.diff(groups, prepend=groups[:1] - 1) != 0
    tie = np.cumsum(_starts_tie(values[order], starts_group, tolerance)) - 1
    size = np.bincount(tie)
    counts = np.empty((2, len(order)), np.int64)
    counts[0, order] = (np.cumsum(size) - size)[tie] - np.maximum.accumulate(place * starts_group)
    counts[1, order] = size[tie]
    return counts


def _starts_tie(falling: Array, starts_group: Array, tolerance: float) -> Array:
    """A tie runs from its largest value down to the last one within the tolerance of that."""
    lowest_tied = falling * (1 - tolerance * np.sign(falling))
    starts = starts_group.copy()
    starts[1:] |= falling[1:] < lowest_tied[:-1]
    # Small steps can add up to more than the tolerance. Such a run is cut, from its top.
    firsts, lasts = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
    is_too_wide = falling[lasts] < lowest_tied[firsts]
    for first, last in zip(firsts[is_too_wide], lasts[is_too_wide], strict=True):
        run = slice(first, last + 1)
        next_start = first + np.searchsorted(-falling[run], -lowest_tied[run], "right")
        start = first
        while (start := next_start[start - first]) <= last:
            starts[start] = True
    return starts


def top_size(count: int, share: float) -> int:
    """How many of `count` nodes make up the top `share`."""
    return max(1, round(share * count))
