"""The entry point, as a custom op that autograd and `torch.compile` understand."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from musigain.kernels.backends import accumulator_dtype, back_end, has_kernel, storage_dtype
from musigain.kernels.gatv2 import plain
from musigain.kernels.gatv2.operands import Inputs, PerEdge, RowGradients, Upstream
from musigain.kernels.gatv2.pieces import Pieces
from musigain.kernels.grouping import extremes, groups_of

# Up to this many rows of `x_edge` are types that edges share. Beyond it, each edge has its own.
MOST_EDGE_TYPES = 1024
MOST_PARTIAL_SUMS = 1 << 23  # values, over all chunks' copies of the gradient of the edge types


def gatv2(
    x_src: Tensor,
    x_dst: Tensor,
    att: Tensor,
    indptr: Tensor,
    indices: Tensor,
    *,
    x_edge: Tensor | None = None,
    edge_type: Tensor | None = None,
    keep: Tensor | None = None,
    slope: float = 0.2,
    want_logits: bool = False,
) -> tuple[Tensor, Tensor]:
    """out_i = Σ_j softmax_j(att · LeakyReLU(x_dst_i + x_src_j + x_edge_ij)) x_src_j, for each head.

    `x_edge` has a row for each edge or, with `edge_type`, for each type. `Inputs` gives the shapes.
    Returns out and, if they are wanted, the [edges, H] logits.
    """
    if x_edge is not None and edge_type is not None and len(x_edge) > MOST_EDGE_TYPES:
        x_edge, edge_type = x_edge[edge_type], None
    is_shared = edge_type is not None
    if x_edge is not None and edge_type is None:
        edge_type = torch.arange(len(indices), device=indices.device)
    if not has_kernel(x_src):
        return plain.attend(
            Inputs(x_src, x_dst, att, indptr, indices, x_edge, edge_type, keep, slope)
        )

    stored, exact = storage_dtype(x_src), accumulator_dtype(x_src)

    def cast(tensor: Tensor | None, dtype: torch.dtype) -> Any:
        return None if tensor is None else tensor.to(dtype).contiguous()

    x = Inputs(
        x_src=cast(x_src, stored),
        x_dst=cast(x_dst, stored),
        att=cast(att, exact),
        indptr=cast(indptr, torch.int64),
        indices=cast(indices, torch.int64),
        x_edge=cast(x_edge, stored),
        edge_row=cast(edge_type, torch.int64),
        keep=cast(keep, exact),
        slope=slope,
    )
    attend = forward_op if torch.compiler.is_compiling() else _Eager.apply
    out, _, logit = attend(*x, is_shared, want_logits)
    return out.to(x_src.dtype), logit


def _check(x: Inputs) -> None:
    """The kernels trust their indices, so a bad one must stop here."""
    if x.x_dst.shape[1:] != x.att.shape or x.x_src.shape[1:] != x.att.shape:
        raise ValueError(f"x_src and x_dst must be [nodes, {len(x.att)}, {x.att.shape[1]}].")
    if len(x.indptr) != len(x.x_dst) + 1:
        raise IndexError(f"The graph has {len(x.indptr) - 1} targets, but x has {len(x.x_dst)}.")
    for name, values in (("edge features", x.edge_row), ("dropout factors", x.keep)):
        if values is not None and len(values) != len(x.indices):
            raise IndexError(f"There are {len(x.indices)} edges, but {len(values)} {name}.")
    bounds = [("edge", x.indptr, len(x.indices) + 1), ("source", x.indices, len(x.x_src))]
    if x.x_edge is not None and x.edge_row is not None:
        bounds.append(("edge type", x.edge_row, len(x.x_edge)))
    for name, values, size in bounds:
        low, high = extremes(values)
        if low < 0 or high >= size:
            raise IndexError(f"Found the {name} indices {low} to {high}, where {size} exist.")


def _chunks(kernels: Any, pieces: Pieces, values_each: int = 1) -> int:
    """Never a function of the number of threads, so that sums always add up in the same order."""
    affordable = MOST_PARTIAL_SUMS // max(1, values_each)
    return max(1, min(kernels.MOST_CHUNKS, len(pieces) // kernels.FEWEST_PIECES, affordable))


def _forward(
    x_src: Tensor, x_dst: Tensor, att: Tensor, indptr: Tensor, indices: Tensor,
    x_edge: Tensor | None, edge_row: Tensor | None, keep: Tensor | None, slope: float,
    is_shared: bool, want_logits: bool,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    x = Inputs(x_src, x_dst, att, indptr, indices, x_edge, edge_row, keep, slope)
    _check(x)
    kernels = back_end("gatv2", x_src)
    pieces = Pieces.of(indptr, kernels.LONGEST_PIECE)
    out = x_src.new_empty(len(pieces), *att.shape)
    peak, total = (att.new_empty(len(pieces), len(att)) for _ in range(2))
    logit = att.new_zeros(len(indices) if want_logits else 0, len(att))
    chunks = _chunks(kernels, pieces)
    kernels.forward(x, pieces, chunks, out, peak, total, logit if want_logits else None)
    return *pieces.merge_softmax(out, total.clamp_(min=1).log_().add_(peak)), logit


def _backward(
    x_src: Tensor, x_dst: Tensor, att: Tensor, indptr: Tensor, indices: Tensor,
    x_edge: Tensor | None, edge_row: Tensor | None, keep: Tensor | None, slope: float,
    is_shared: bool, out: Tensor, log_total: Tensor, grad_out: Tensor, grad_logit: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """One pass over rows and one over sources. Each writes only its own, so nothing is atomic."""
    x = Inputs(x_src, x_dst, att, indptr, indices, x_edge, edge_row, keep, slope)
    kernels, edges = back_end("gatv2", x_src), len(indices)
    pieces = Pieces.of(indptr, kernels.LONGEST_PIECE)
    grad_out = grad_out.contiguous()
    upstream = Upstream(
        out, log_total, grad_out, None if grad_logit is None else grad_logit.contiguous()
    )
    by_head = att.new_empty(2, edges, att.shape[0])
    per_edge = PerEdge(indices.new_empty(edges), by_head[0], by_head[1])

    edge_rows = 0 if x_edge is None else len(x_edge)
    stride = edge_rows if is_shared else 0
    chunks = _chunks(kernels, pieces, stride * att.numel())
    grad_dst = x_dst.new_empty(len(pieces), *att.shape)
    grad_att = att.new_zeros(chunks, *att.shape)
    grad_edge = att.new_zeros(chunks * stride or edge_rows, *att.shape)
    grads = RowGradients(grad_dst, grad_att, None if x_edge is None else grad_edge, stride)
    kernels.backward_rows(x, pieces, chunks, upstream, per_edge, grads)
    grad_dst = pieces.merge_sums(grad_dst)
    if is_shared:
        grad_edge = grad_edge.view(chunks, stride, *att.shape).sum(0)

    by_source, order = groups_of(indices[: int(indptr[-1])], len(x_src))
    pieces = Pieces.of(by_source, kernels.LONGEST_PIECE)
    grad_src = x_src.new_empty(len(pieces), *att.shape)
    chunks = _chunks(kernels, pieces)
    kernels.backward_sources(x, pieces, chunks, order, grad_out, per_edge, grad_src)
    return pieces.merge_sums(grad_src), grad_dst, grad_att.sum(0), grad_edge.to(x_src.dtype)


forward_op = torch.library.custom_op("musigain::gatv2", _forward, mutates_args=())
backward_op = torch.library.custom_op("musigain::gatv2_backward", _backward, mutates_args=())


@forward_op.register_fake
def _(*args: Any) -> tuple[Tensor, Tensor, Tensor]:
    x, want_logits = Inputs(*args[:-2]), args[-1]
    heads, edges = x.att.shape[0], x.indices.shape[0] if want_logits else 0
    return (
        torch.empty_like(x.x_dst),
        x.att.new_empty(x.x_dst.shape[:2]),
        x.att.new_empty(edges, heads),
    )


@backward_op.register_fake
def _(*args: Any) -> tuple[Tensor, ...]:
    x = Inputs(*args[: len(Inputs._fields)])
    x_edge = x.x_src[:0] if x.x_edge is None else x.x_edge
    return tuple(torch.empty_like(tensor) for tensor in (x.x_src, x.x_dst, x.att, x_edge))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, ctx.slope, ctx.is_shared, ctx.want_logits = inputs
    ctx.save_for_backward(*tensors, *output[:2])
    ctx.mark_non_differentiable(output[1])


def _gradients(backward: Any, ctx: Any, grad_out: Tensor, _: Tensor, grad_logit: Tensor) -> Any:
    *tensors, out, log_total = ctx.saved_tensors
    x = Inputs._make([*tensors, ctx.slope])
    upstream = Upstream(out, log_total, grad_out, grad_logit if ctx.want_logits else None)
    *by_node, grad_edge = backward(*x, ctx.is_shared, *upstream)
    return *by_node, None, None, None if x.x_edge is None else grad_edge, *[None] * 5


forward_op.register_autograd(partial(_gradients, backward_op), setup_context=_save)


class _Eager(torch.autograd.Function):
    """The op without the dispatcher, which on a sampled block takes as long as the kernels."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        output = _forward(*inputs)
        _save(ctx, inputs, output)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return _gradients(_backward, ctx, *upstream)
