"""The Triton back end. A program takes every n-th piece, with a node's [H, C] channels as its tile.

Rows of music graphs are short, so a program walks their edges one by one, and many small programs
hide each other's waits. Loops over data are `while`, which Triton's interpreter needs.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from musigain.kernels.backends import launch
from musigain.kernels.gatv2.operands import Inputs, PerEdge, RowGradients, Upstream
from musigain.kernels.gatv2.pieces import Pieces

MOST_CHUNKS, FEWEST_PIECES = 1 << 14, 1
LONGEST_PIECE = 256  # edges


def forward(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    out: Tensor,
    peak: Tensor,
    total: Tensor,
    logit: Tensor | None,
) -> None:
    _launch(_forward, x, pieces, chunks, x.indices, out, peak, total, logit)


def backward_rows(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    upstream: Upstream,
    per_edge: PerEdge,
    grads: RowGradients,
) -> None:
    _launch(_backward_rows, x, pieces, chunks, x.indices, *upstream, *per_edge, *grads)


def backward_sources(
    x: Inputs,
    pieces: Pieces,
    chunks: int,
    order: Tensor,
    grad_out: Tensor,
    per_edge: PerEdge,
    grad_src: Tensor,
) -> None:
    _launch(_backward_sources, x, pieces, chunks, order, grad_out, *per_edge, grad_src)


def _launch(kernel: Any, x: Inputs, pieces: Pieces, chunks: int, *others: Any) -> None:
    tile = [triton.next_power_of_2(size) for size in x.att.shape]
    graph = len(pieces), pieces.row, pieces.start, pieces.stop
    operands = x.x_src, x.x_dst, x.att, x.x_edge, x.edge_row, x.keep, x.slope
    warps = min(8, max(1, tile[0] * tile[1] // 256))
    launch(kernel, (chunks,), *graph, *operands, *others, *x.att.shape, *tile, num_warps=warps)


@triton.jit
def _tile(H: tl.constexpr, C: tl.constexpr, TH: tl.constexpr, TC: tl.constexpr) -> Any:
    """Offsets and masks of one row's channels, and of its heads."""
    head, channel = tl.arange(0, TH)[:, None], tl.arange(0, TC)[None, :]
    return head * C + channel, (head < H) & (channel < C), head, head < H


@triton.jit
def _load(pointers: tl.tensor, mask: tl.tensor, like: tl.tensor) -> Any:
    return tl.load(pointers, mask, 0).to(like.dtype)


@triton.jit
def _with_edge(
    z: tl.tensor,
    x_edge: tl.tensor,
    edge_row: tl.tensor,
    edge: tl.tensor,
    tile: tl.tensor,
    mask: tl.tensor,
    W: tl.constexpr,
) -> Any:
    if x_edge is not None:
        z += _load(x_edge + tl.load(edge_row + edge) * W + tile, mask, z)
    return z


@triton.jit
def _kept(value: tl.tensor, keep: tl.tensor, offsets: tl.tensor, mask: tl.tensor) -> Any:
    if keep is not None:
        value *= _load(keep + offsets, mask, value)
    return value


@triton.jit
def _head_sums(values: tl.tensor) -> Any:
    return tl.sum(values, 1)[:, None]


@triton.jit
def _forward(
    pieces: tl.tensor,
    row: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    x_src: tl.tensor,
    x_dst: tl.tensor,
    att: tl.tensor,
    x_edge: tl.tensor,
    edge_row: tl.tensor,
    keep: tl.tensor,
    slope: tl.tensor,
    indices: tl.tensor,
    out: tl.tensor,
    peaks: tl.tensor,
    totals: tl.tensor,
    logits: tl.tensor,
    H: tl.constexpr,
    C: tl.constexpr,
    TH: tl.constexpr,
    TC: tl.constexpr,
) -> None:
    tile, mask, head, heads = _tile(H, C, TH, TC)
    a = tl.load(att + tile, mask, 0)
    piece = tl.program_id(0).to(tl.int64)
    while piece < pieces:
        query = _load(x_dst + tl.load(row + piece) * H * C + tile, mask, a)
        total, mean = tl.zeros((TH, 1), a.dtype), tl.zeros_like(a)
        peak = total - 1e30
        edge, last = tl.load(start + piece), tl.load(stop + piece)
        while edge < last:
            message = _load(x_src + tl.load(indices + edge) * H * C + tile, mask, a)
            z = _with_edge(message + query, x_edge, edge_row, edge, tile, mask, H * C)
            logit = _head_sums(a * tl.where(z > 0, z, z * slope))
            if logits is not None:
                tl.store(logits + edge * H + head, logit, heads)
            higher = tl.maximum(peak, logit)
            fade, weight = tl.exp(peak - higher), tl.exp(logit - higher)
            peak, total = higher, total * fade + weight
            mean = mean * fade + message * _kept(weight, keep, edge * H + head, heads)
            edge += 1
        tl.store(out + piece * H * C + tile, mean / tl.maximum(total, 1.0), mask)
        tl.store(peaks + piece * H + head, peak, heads)
        tl.store(totals + piece * H + head, total, heads)
        piece += tl.num_programs(0)


@triton.jit
def _backward_rows(
    pieces: tl.tensor,
    row: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    x_src: tl.tensor,
    x_dst: tl.tensor,
    att: tl.tensor,
    x_edge: tl.tensor,
    edge_row: tl.tensor,
    keep: tl.tensor,
    slope: tl.tensor,
    indices: tl.tensor,
    out: tl.tensor,
    log_totals: tl.tensor,
    grad_out: tl.tensor,
    grad_logits_given: tl.tensor,
    row_of_edge: tl.tensor,
    weights: tl.tensor,
    grad_logits: tl.tensor,
    grad_dst: tl.tensor,
    grad_att: tl.tensor,
    grad_edge: tl.tensor,
    edge_stride: tl.tensor,
    H: tl.constexpr,
    C: tl.constexpr,
    TH: tl.constexpr,
    TC: tl.constexpr,
) -> None:
    tile, mask, head, heads = _tile(H, C, TH, TC)
    a = tl.load(att + tile, mask, 0)
    chunk = tl.program_id(0).to(tl.int64)
    piece, grad_a = chunk, tl.zeros_like(a)
    while piece < pieces:
        node = tl.load(row + piece)
        query = _load(x_dst + node * H * C + tile, mask, a)
        grad = _load(grad_out + node * H * C + tile, mask, a)
        mean_grad = _head_sums(grad * _load(out + node * H * C + tile, mask, a))
        log_total = _load(log_totals + node * H + head, heads, a)
        grad_node = tl.zeros_like(a)
        edge, last = tl.load(start + piece), tl.load(stop + piece)
        while edge < last:
            by_head = edge * H + head
            message = _load(x_src + tl.load(indices + edge) * H * C + tile, mask, a)
            z = _with_edge(message + query, x_edge, edge_row, edge, tile, mask, H * C)
            leaky = tl.where(z > 0, z, z * slope)
            weight = tl.exp(_head_sums(a * leaky) - log_total)
            grad_logit = weight * (
                _kept(_head_sums(grad * message), keep, by_head, heads) - mean_grad
            )
            if grad_logits_given is not None:
                grad_logit += _load(grad_logits_given + by_head, heads, a)
            tl.store(row_of_edge + edge, node)
            tl.store(weights + by_head, _kept(weight, keep, by_head, heads), heads)
            tl.store(grad_logits + by_head, grad_logit, heads)

            grad_z = grad_logit * tl.where(z > 0, a, a * slope)
            grad_node += grad_z
            grad_a += grad_logit * leaky
            if grad_edge is not None:
                own = grad_edge + (chunk * edge_stride + tl.load(edge_row + edge)) * H * C + tile
                tl.store(own, _load(own, mask, a) + grad_z, mask)
                tl.debug_barrier()  # the next edge may read this row on other threads
            edge += 1
        tl.store(grad_dst + piece * H * C + tile, grad_node, mask)
        piece += tl.num_programs(0)
    tl.store(grad_att + chunk * H * C + tile, grad_a, mask)


@triton.jit
def _backward_sources(
    pieces: tl.tensor,
    source: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    x_src: tl.tensor,
    x_dst: tl.tensor,
    att: tl.tensor,
    x_edge: tl.tensor,
    edge_row: tl.tensor,
    keep: tl.tensor,
    slope: tl.tensor,
    order: tl.tensor,
    grad_out: tl.tensor,
    row_of_edge: tl.tensor,
    weights: tl.tensor,
    grad_logits: tl.tensor,
    grad_src: tl.tensor,
    H: tl.constexpr,
    C: tl.constexpr,
    TH: tl.constexpr,
    TC: tl.constexpr,
) -> None:
    tile, mask, head, heads = _tile(H, C, TH, TC)
    a = tl.load(att + tile, mask, 0)
    piece = tl.program_id(0).to(tl.int64)
    while piece < pieces:
        message = _load(x_src + tl.load(source + piece) * H * C + tile, mask, a)
        grad_node = tl.zeros_like(a)
        place, last = tl.load(start + piece), tl.load(stop + piece)
        while place < last:
            edge = tl.load(order + place)
            of_row, by_head = tl.load(row_of_edge + edge) * H * C + tile, edge * H + head
            z = _with_edge(
                message + _load(x_dst + of_row, mask, a), x_edge, edge_row, edge, tile, mask, H * C
            )
            grad_node += _load(weights + by_head, heads, a) * _load(grad_out + of_row, mask, a)
            grad_node += _load(grad_logits + by_head, heads, a) * tl.where(z > 0, a, a * slope)
            place += 1
        tl.store(grad_src + piece * H * C + tile, grad_node, mask)
        piece += tl.num_programs(0)
