"""The Numba back end. Source s has its key in row 2s of `key_value`, and its value in the next."""

from typing import Any

from numba import prange

from musigain.kernels.simd.rows import filled, prefetch
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import exp, group_sums, maximum, spread
from musigain_labels.execution.jit import Array, i64, kernel


@kernel
def _prefetch_next(key_value: Any, similar: Array, row: int, place: int) -> None:
    source = max(0, similar[min(row + 1, len(similar) - 1), place])
    prefetch(key_value, 2 * source)
    prefetch(key_value, 2 * source + 1)


@threaded
def forward(query: Any, key_value: Any, similar: Array, out: Any, peaks: Any, totals: Any) -> None:
    for index in prange(len(similar)):
        row = i64(index)
        peak, total, mean = filled(peaks, -1e30), filled(totals, 0), filled(out, 0)
        for place in range(similar.shape[1]):
            _prefetch_next(key_value, similar, row, place)
            source = similar[row, place]
            if source >= 0:
                peak = maximum(peak, group_sums(query[row] * key_value[2 * source], peak))
        for place in range(similar.shape[1]):
            source = similar[row, place]
            if source >= 0:
                weight = exp(group_sums(query[row] * key_value[2 * source], peak) - peak)
                total += weight
                mean += spread(weight, mean) * key_value[2 * source + 1]
        total = maximum(1, total)
        out[row] = mean * spread(1 / total, mean)
        peaks[row], totals[row] = peak, total


@threaded
def backward_rows(
    query: Any, key_value: Any, similar: Array, out: Any, log_total: Any, grad_out: Any,
    weights: Any, grad_logits: Any, grad_query: Any,
) -> None:  # fmt: skip
    for index in prange(len(similar)):
        row = i64(index)
        mean_grad = group_sums(grad_out[row] * out[row], log_total[row])
        grad_node = filled(grad_query, 0)
        for place in range(similar.shape[1]):
            _prefetch_next(key_value, similar, row, place)
            source = similar[row, place]
            if source >= 0:
                key, value = key_value[2 * source], key_value[2 * source + 1]
                weight = exp(group_sums(query[row] * key, mean_grad) - log_total[row])
                grad_logit = weight * (group_sums(grad_out[row] * value, weight) - mean_grad)
                grad_node += spread(grad_logit, key) * key
                entry = row * similar.shape[1] + place
                weights[entry], grad_logits[entry] = weight, grad_logit
        grad_query[row] = grad_node


@threaded
def backward_sources(
    query: Any, grad_out: Any, weights: Any, grad_logits: Any, indptr: Array, entries: Array, m: int,
    grad_key_value: Any,
) -> None:  # fmt: skip
    for index in prange(len(indptr) - 1):
        source = i64(index)
        grad_key = grad_value = filled(grad_key_value, 0)
        for place in range(indptr[source], indptr[source + 1]):
            entry = entries[place]
            grad_key += spread(grad_logits[entry], grad_key) * query[entry // m]
            grad_value += spread(weights[entry], grad_value) * grad_out[entry // m]
        grad_key_value[2 * source], grad_key_value[2 * source + 1] = grad_key, grad_value
