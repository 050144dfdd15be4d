"""The Location-Sensing Transformer (Eq. 13-19): a node's features to its first embedding.

Tokens are [nodes, S², c], and lie on an S × S grid in row order.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from musigain.kernels.deformable import HEADS, POINTS
from musigain.kernels.deformable.op import deformable_read
from musigain.kernels.linear import Linear, linear

GROUPS = 4
# Values in one batch of tokens: few enough for a CPU's cache, and enough to fill a GPU.
CPU_TOKEN_VALUES, GPU_TOKEN_VALUES = 1 << 19, 1 << 24


class TypedLinear(nn.Module):
    """A shared projection plus each type's own change to it. An unseen type gets the shared one."""

    def __init__(self, inputs: int, outputs: int, types: int) -> None:
        super().__init__()
        self.shared = Linear(inputs, outputs)
        self.weight = nn.Parameter(torch.zeros(types, outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(types, outputs))

    def forward(self, x: Tensor, types: Tensor) -> Tensor:
        order = types.argsort(stable=True)
        counts = types.bincount(minlength=len(self.weight)).tolist()
        weights, biases = self.weight + self.shared.weight, self.bias + self.shared.bias
        parts = map(linear, x[order].split(counts), weights.unbind(), biases.unbind())
        return torch.cat(list(parts)).index_select(0, order.argsort())


class DeformableAttention(nn.Module):
    """Each query reads a few points of the grid, at offsets and with weights that it predicts."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.aim = Linear(channels, 3 * HEADS * POINTS)  # row offset, column offset, weight
        self.value = Linear(channels, channels)
        self.out = Linear(channels, channels)
        with torch.no_grad():
            self.aim.weight.mul_(0.1)
            self.aim.bias.uniform_(-1, 1)

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        """`queries` is [nodes, S², c], or [1, S², c] where all nodes share them."""
        aim = self.aim(queries).unflatten(2, (3, HEADS, POINTS))
        return self.out(deformable_read(aim, self.value(tokens)))


class ConvFeedForward(nn.Module):
    """BC-FFN."""

    def __init__(self, grid: int, channels: int) -> None:
        super().__init__()
        self.grid = grid
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.norm = nn.GroupNorm(GROUPS, channels)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, tokens: Tensor) -> Tensor:
        image = tokens.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2)
        image = self.second(gelu(self.norm(self.first(image))))
        return image.permute(0, 2, 3, 1).flatten(1, 2)


class TransformerBlock(nn.Module):
    """Eq. 15-16 when the queries are the tokens, and Eq. 18-19 when they are learned."""

    def __init__(self, grid: int, channels: int) -> None:
        super().__init__()
        self.attention = DeformableAttention(channels)
        self.after_attention = nn.LayerNorm(channels)
        self.feed_forward = ConvFeedForward(grid, channels)
        self.after_feed_forward = nn.LayerNorm(channels)

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        x = self.after_attention(queries + self.attention(queries, tokens))
        return self.after_feed_forward(x + self.feed_forward(x))


class LST(nn.Module):
    def __init__(
        self, features: int, node_types: int, grid: int, channels: int, width: int
    ) -> None:
        super().__init__()
        self.project = TypedLinear(features, grid**2 * channels, node_types)
        self.positions = nn.Parameter(0.1 * torch.randn(1, grid**2, channels))
        self.encoder = TransformerBlock(grid, channels)
        self.queries = nn.Parameter(0.1 * torch.randn(1, grid**2, channels))
        self.decoder = TransformerBlock(grid, channels)
        self.out = Linear(grid**2 * channels, width)

    def batch_size(self, features: Tensor) -> int:
        values = CPU_TOKEN_VALUES if features.is_cpu else GPU_TOKEN_VALUES
        return max(1, values // self.positions.numel())

    def forward(self, features: Tensor, node_type: Tensor) -> Tensor:
        tokens = (
            self.project(features, node_type).unflatten(1, self.positions.shape[1:])
            + self.positions
        )
        grid = self.encoder(tokens, tokens)
        return self.out(self.decoder(self.queries, grid).flatten(1))
