"""The Numba back end. A node's H·C channels are one vector, and its H logits another."""

from typing import Any

import numpy as np
from numba import prange
from torch import Tensor

from musigain.kernels.gatv2.operands import Inputs, PerEdge, RowGradients, Upstream
from musigain.kernels.gatv2.pieces import Pieces
from musigain.kernels.simd.rows import Rows, filled, prefetch
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import exp, group_sums, maximum, spread, where
from musigain_labels.execution.jit import Array, cached, kernel

MOST_CHUNKS, FEWEST_PIECES = 64, 16
LONGEST_PIECE = 2048  # edges; a shorter row takes less time to process than to cut
PIECE_COST = 2  # edges that take as long as starting and storing a piece
# How far ahead to prefetch. A lookup of an edge's row precedes the prefetch of that row.
ROWS_AHEAD, EDGES_AHEAD, LOOKUPS_AHEAD = 4, 12, 36


def forward(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    out: Tensor,
    peak: Tensor,
    total: Tensor,
    logit: Tensor | None,
) -> None:
    _forward(chunks, *_views(x, pieces), *_view(x.indices, out, peak, total, logit))


def backward_rows(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    upstream: Upstream,
    per_edge: PerEdge,
    grads: RowGradients,
) -> None:
    tensors = x.indices, *upstream, *per_edge, *grads[:-1]
    _backward_rows(chunks, *_views(x, pieces), *_view(*tensors), grads.edge_stride)


def backward_sources(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    order: Tensor,
    grad_out: Tensor,
    per_edge: PerEdge,
    grad_src: Tensor,
) -> None:
    _backward_sources(chunks, *_views(x, pieces), *_view(order, grad_out, *per_edge, grad_src))


def _view(*tensors: Tensor | None) -> list[Any]:
    return [
        None if t is None else Rows(t, t.shape[1:].numel()) if t.is_floating_point() else t.numpy()
        for t in tensors
    ]


def _views(x: Inputs, pieces: Pieces) -> list[Any]:
    tensors = x.x_src, x.x_dst, x.att[None], x.x_edge, x.edge_row, x.keep
    return [*_view(pieces.row, pieces.start, pieces.stop, *tensors), x.slope]


@kernel
def _with_edge(z: Any, x_edge: Any, edge_row: Any, edge: int) -> Any:
    if x_edge is not None:
        z += x_edge[edge_row[edge]]
    return z


@kernel
def _kept(value: Any, keep: Any, edge: int) -> Any:
    if keep is not None:
        value *= keep[edge]
    return value


@kernel
def _plus(value: Any, rows: Any, index: int) -> Any:
    if rows is not None:
        value += rows[index]
    return value


@kernel
def _store(rows: Any, index: int, value: Any) -> None:
    if rows is not None:
        rows[index] = value


@kernel
def _add_to_edge(grad_edge: Any, edge_row: Any, offset: int, edge: int, value: Any) -> None:
    if grad_edge is not None:
        grad_edge[offset + edge_row[edge]] += value


@kernel
def _ahead(indices: Array, position: int, distance: int) -> int:
    return indices[min(position + distance, len(indices) - 1)]


@cached
def _even_chunks(chunks: int, start: Array, stop: Array) -> Array:
    """Bounds that split the pieces into chunks of about equal work."""
    bounds, work = np.full(chunks + 1, len(start)), 0
    for piece in range(len(start)):
        work += stop[piece] - start[piece] + PIECE_COST
    chunk = done = 0
    for piece in range(len(start)):
        while chunk < chunks and done * chunks >= chunk * work:
            bounds[chunk] = piece
            chunk += 1
        done += stop[piece] - start[piece] + PIECE_COST
    return bounds


@threaded
def _forward(
    chunks: int, row: Array, start: Array, stop: Array,
    x_src: Any, x_dst: Any, att: Any, x_edge: Any, edge_row: Any, keep: Any, slope: float,
    indices: Array, out: Any, peaks: Any, totals: Any, logits: Any,
) -> None:  # fmt: skip
    bounds = _even_chunks(chunks, start, stop)
    for chunk in prange(chunks):
        for piece in range(bounds[chunk], bounds[chunk + 1]):
            prefetch(x_dst, piece + ROWS_AHEAD)
            prefetch(out, piece + ROWS_AHEAD)
            peak, total, mean = filled(peaks, -1e30), filled(totals, 0), filled(out, 0)
            for edge in range(start[piece], stop[piece]):
                prefetch(x_src, _ahead(indices, edge, EDGES_AHEAD))
                message = x_src[indices[edge]]
                z = _with_edge(message + x_dst[row[piece]], x_edge, edge_row, edge)
                logit = group_sums(att[0] * where(z > 0, z, z * slope), peak)
                _store(logits, edge, logit)
                # Online softmax: of the old sums and the new term, the lower is scaled down.
                lower = exp(0 - abs(logit - peak))
                fade, weight = where(logit > peak, lower, 1), where(logit > peak, 1, lower)
                peak, total = maximum(peak, logit), total * fade + weight
                weight = _kept(weight, keep, edge)
                mean = mean * spread(fade, mean) + message * spread(weight, mean)
            out[piece] = mean * spread(1 / maximum(1, total), mean)
            peaks[piece], totals[piece] = peak, total


@threaded
def _backward_rows(
    chunks: int, row: Array, start: Array, stop: Array,
    x_src: Any, x_dst: Any, att: Any, x_edge: Any, edge_row: Any, keep: Any, slope: float,
    indices: Array, out: Any, log_total: Any, grad_out: Any, grad_logits_given: Any,
    row_of_edge: Array, weights: Any, grad_logits: Any,
    grad_dst: Any, grad_att: Any, grad_edge: Any, edge_stride: int,
) -> None:  # fmt: skip
    bounds = _even_chunks(chunks, start, stop)
    for chunk in prange(chunks):
        for piece in range(bounds[chunk], bounds[chunk + 1]):
            for rows in (x_dst, out, grad_out, grad_dst):
                prefetch(rows, piece + ROWS_AHEAD)
            node = row[piece]
            mean_grad = group_sums(grad_out[node] * out[node], log_total[node])
            grad_node = filled(grad_dst, 0)
            for edge in range(start[piece], stop[piece]):
                prefetch(x_src, _ahead(indices, edge, EDGES_AHEAD))
                message = x_src[indices[edge]]
                z = _with_edge(message + x_dst[node], x_edge, edge_row, edge)
                leaky = where(z > 0, z, z * slope)
                weight = exp(group_sums(att[0] * leaky, mean_grad) - log_total[node])
                grad_weight = _kept(group_sums(grad_out[node] * message, weight), keep, edge)
                grad_logit = _plus(weight * (grad_weight - mean_grad), grad_logits_given, edge)
                row_of_edge[edge], grad_logits[edge] = node, grad_logit
                weights[edge] = _kept(weight, keep, edge)

                grad_z = spread(grad_logit, z) * where(z > 0, att[0], att[0] * slope)
                grad_node += grad_z
                grad_att[chunk] += spread(grad_logit, z) * leaky
                _add_to_edge(grad_edge, edge_row, chunk * edge_stride, edge, grad_z)
            grad_dst[piece] = grad_node


@threaded
def _backward_sources(
    chunks: int, source: Array, start: Array, stop: Array,
    x_src: Any, x_dst: Any, att: Any, x_edge: Any, edge_row: Any, keep: Any, slope: float,
    order: Array, grad_out: Any, row_of_edge: Array, weights: Any, grad_logits: Any, grad_src: Any,
) -> None:  # fmt: skip
    bounds = _even_chunks(chunks, start, stop)
    for chunk in prange(chunks):
        for piece in range(bounds[chunk], bounds[chunk + 1]):
            prefetch(x_src, piece + ROWS_AHEAD)
            prefetch(grad_src, piece + ROWS_AHEAD)
            grad_node = filled(grad_src, 0)
            for place in range(start[piece], stop[piece]):
                later = _ahead(order, place, LOOKUPS_AHEAD)
                prefetch(row_of_edge, later)
                prefetch(weights, later)
                prefetch(grad_logits, later)
                soon = row_of_edge[_ahead(order, place, EDGES_AHEAD)]
                prefetch(x_dst, soon)
                prefetch(grad_out, soon)

                edge = order[place]
                node = row_of_edge[edge]
                z = _with_edge(x_src[source[piece]] + x_dst[node], x_edge, edge_row, edge)
                grad_node += spread(weights[edge], z) * grad_out[node]
                grad_node += spread(grad_logits[edge], z) * where(z > 0, att[0], att[0] * slope)
            grad_src[piece] = grad_node
