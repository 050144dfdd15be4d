"""The entry point. H is the number of heads, and C the channels in each."""

from typing import Any

import torch
from torch import Tensor

from musigain.kernels.backends import accumulator_dtype
from musigain.kernels.dot_attention import cpu, plain
from musigain.kernels.grouping import extremes, groups_of
from musigain.kernels.simd.rows import Rows


def dot_attention(query: Tensor, key_value: Tensor, similar: Tensor) -> Tensor:
    """out_i = Σ_j softmax_j(query_i · key_j) value_j, over the sources j in row i of `similar`.

    `query` is [rows, H, C], `key_value` [sources, 2, H, C], and `similar` [rows, m], with −1 for none.
    """
    if not query.is_cpu:
        return plain.attend(query, key_value, similar)
    low, high = extremes(similar)
    if len(similar) != len(query) or low < -1 or high >= len(key_value):
        raise IndexError(f"`similar` does not fit {len(query)} rows and {len(key_value)} sources.")
    operands = (t.to(accumulator_dtype(query)).contiguous() for t in (query, key_value))
    return _Fused.apply(*operands, similar.int().contiguous()).to(query.dtype)


def _rows(*tensors: Tensor) -> list[Rows]:
    """A vector for each [H, C] block, or for each row of H."""
    return [Rows(t, t.shape[1] if t.dim() == 2 else t.shape[-2:].numel()) for t in tensors]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key_value: Tensor, similar: Tensor) -> Tensor:
        out, (peak, total) = query.new_empty(query.shape), query.new_empty(2, *query.shape[:2])
        cpu.forward(*_rows(query, key_value), similar.numpy(), *_rows(out, peak, total))
        ctx.save_for_backward(query, key_value, similar, out, peak + total.log_())
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, Tensor, None]:
        """One pass over rows and one over sources. Each writes only its own, so nothing is atomic."""
        query, key_value, similar, out, log_total = ctx.saved_tensors
        grad_out, per_entry = (
            grad_out.contiguous(),
            query.new_empty(2, similar.numel(), out.shape[1]),
        )
        grad_query, grad_key_value = query.new_empty(query.shape), query.new_empty(key_value.shape)
        cpu.backward_rows(
            *_rows(query, key_value),
            similar.numpy(),
            *_rows(out, log_total, grad_out, *per_entry, grad_query),
        )
        indptr, entries = groups_of(similar.flatten() + 1, len(key_value) + 1)
        cpu.backward_sources(
            *_rows(query, grad_out, *per_entry),
            *(indptr[1:].numpy(), entries.numpy(), similar.shape[1]),
            *_rows(grad_key_value),
        )
        return grad_query, grad_key_value, None
