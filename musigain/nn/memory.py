"""Attention pooling (Eq. 26-28), and the memory that it writes layer by layer (§4.1, stage 3)."""

import torch
from torch import Tensor, nn

EMPTY = -1e30


class Memory(nn.Module):
    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.initial = nn.Parameter(0.1 * torch.randn(slots, width))
        self.scorer = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 1, bias=False))
        self.gate = nn.Linear(2 * width, 2 * width)
        self.query = nn.Linear(width, width)

    def pool(self, h: Tensor) -> Tensor:
        """[1 + d]: log Σ exp of these nodes' scores (Eq. 26), then their weighted mean (Eq. 28).

        The pools of several sets of nodes merge into exactly the pool of their union.
        """
        h = h if len(self.initial) else h[:0]  # without slots, nothing needs pooling
        # An extra node of zero weight keeps the pool finite on a worker that has no nodes.
        score = torch.cat([self.scorer(h).flatten().to(h.dtype), h.new_full((1,), EMPTY)])
        return torch.cat([score.logsumexp(0, keepdim=True), score.softmax(0)[:-1] @ h])

    def write(self, pools: Tensor) -> Tensor:
        """The [K, d] slots, from the pools [parts, layers, 1 + d] of every part of the nodes."""
        slots = self.initial
        for pooled in (pools[..., :1].softmax(0) * pools[..., 1:]).sum(0):
            gate, content = self.gate(torch.cat([slots, pooled.expand_as(slots)], 1)).chunk(2, 1)
            slots = slots + gate.sigmoid() * (content.tanh() - slots)
        return slots

    def read(self, h: Tensor, slots: Tensor) -> Tensor:
        return (self.query(h) @ slots.T / h.shape[1] ** 0.5).softmax(1) @ slots
