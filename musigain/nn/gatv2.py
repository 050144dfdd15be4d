"""GATv2 (Eq. 20-22) on a ready CSR, as the network uses it. It needs no PyG, which is slow to import."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from musigain.kernels.gatv2.op import gatv2
from musigain.kernels.linear import Linear


class _GlorotLinear(Linear):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight)


class GATv2(nn.Module):
    """Has the parameters of PyG's `GATv2Conv` with its default options, under the same names."""

    def __init__(self, in_channels: int, out_channels: int, heads: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.lin_l = _GlorotLinear(in_channels, heads * out_channels)
        self.lin_r = _GlorotLinear(in_channels, heads * out_channels)
        self.att = nn.Parameter(torch.empty(1, heads, out_channels))
        self.bias = nn.Parameter(torch.empty(heads * out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin_l.reset_parameters()
        self.lin_r.reset_parameters()
        bound = math.sqrt(6 / (self.heads + self.out_channels))
        nn.init.uniform_(self.att, -bound, bound)
        nn.init.zeros_(self.bias)

    def attend(
        self,
        x_src: Tensor,
        x_dst: Tensor,
        indptr: Tensor,
        indices: Tensor,
        x_edge: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor, Tensor]:
        """Adds no self-loops. See `gatv2` for the options and the results."""
        shape = (self.heads, self.out_channels)
        message, query = (
            self.lin_l(x_src).unflatten(1, shape),
            self.lin_r(x_dst).unflatten(1, shape),
        )
        x_edge = None if x_edge is None else x_edge.unflatten(1, shape)
        out, logit = gatv2(message, query, self.att[0], indptr, indices, x_edge=x_edge, **options)
        return out.flatten(1) + self.bias, logit

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"
