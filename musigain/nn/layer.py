"""One layer: a convolution, then an activation. For MUSIGAIN (Eq. 7), GATv2 and then DiGRAF."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from musigain.config.settings import NetworkSettings
from musigain.nn.blocks import Block, NodeInputs
from musigain.nn.digraf import DiGRAF
from musigain.nn.gatv2 import GATv2
from musigain.nn.similar import SimilarAttention

FIXED_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "leaky_relu": partial(functional.leaky_relu, negative_slope=0.2),
    "gelu": functional.gelu,
    "sigmoid": torch.sigmoid,
    "none": nn.Identity(),
}


class Attention(nn.Module):
    """GATv2 on a block, with an embedding of each edge's type."""

    def __init__(self, settings: NetworkSettings, edge_types: int) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.gatv2 = GATv2(width, width // heads, heads)
        self.x_edge = nn.Parameter(torch.zeros(edge_types, width)) if settings.edge_types else None

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.attend(sources, h, block)[0]

    def attend(
        self, sources: Tensor, h: Tensor, block: Block, want_logits: bool = False
    ) -> tuple[Tensor, Tensor]:
        edge_type = None if self.x_edge is None else block.edge_type
        options = {"edge_type": edge_type, "keep": block.keep, "want_logits": want_logits}
        return self.gatv2.attend(sources, h, block.indptr, block.indices, self.x_edge, **options)


class Layer(nn.Module):
    def __init__(
        self, settings: NetworkSettings, node_types: int, edge_types: int, depth: int
    ) -> None:
        super().__init__()
        self.settings, self.conv = settings, _convolution(settings, edge_types, depth)
        self.digraf = (
            DiGRAF(settings.width, node_types) if settings.activation == "digraf" else None
        )
        self.similar = self.norm = None
        if settings.top_m:
            self.similar = SimilarAttention(settings, slice(None), settings.width)
        if settings.pair_norm:
            from torch_geometric.nn import PairNorm

            self.norm = PairNorm()

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        message = self.conv(sources, h, inputs, block)
        if self.similar:
            message = message + self.similar(self.similar.send(sources), h, block.similar)
        if self.norm:
            message = self.norm(message)
        if self.digraf:
            update = self.digraf(message, h, inputs.node_type, inputs.local)
        else:
            update = FIXED_ACTIVATIONS[self.settings.activation](message)
        return h + update if self.settings.residual else update.to(h.dtype)


def _convolution(settings: NetworkSettings, edge_types: int, depth: int) -> nn.Module:
    if settings.convolution == "gatv2":
        return Attention(settings, edge_types)
    from musigain.nn.convolutions import CONVOLUTIONS  # PyG takes seconds to import

    return CONVOLUTIONS[settings.convolution](settings, edge_types, depth)
