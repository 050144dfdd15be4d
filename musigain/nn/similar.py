"""Multi-head attention over each node's Top-m most similar nodes (TANGNN's Eq. 1-6)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from musigain.config.settings import NetworkSettings
from musigain.kernels.dot_attention.op import dot_attention
from musigain.kernels.linear import Linear


class SimilarAttention(nn.Module):
    auxiliary: Tensor  # the paper's random vector a
    axis: Tensor  # a, made orthogonal to the mean direction. Validation sets it, and scoring reads.

    def __init__(self, settings: NetworkSettings, reads: slice, outputs: int) -> None:
        """`reads` picks the channels of an embedding that are compared and attended to."""
        super().__init__()
        inputs = len(range(settings.width)[reads])
        self.reads, self.is_sorted = reads, settings.top_m_search == "sorted"
        self.shape = settings.heads, outputs // settings.heads
        self.query, self.key_value = Linear(inputs, outputs), Linear(inputs, 2 * outputs)
        self.out = Linear(outputs, outputs)
        self.register_buffer("auxiliary", normalize(torch.randn(inputs), dim=0))
        self.register_buffer("axis", self.auxiliary.clone())

    def send(self, sources: Tensor) -> Tensor:
        """[sources, 2, H, C]: their keys and values."""
        return self.key_value(sources[:, self.reads]).unflatten(1, (2, *self.shape))

    def forward(self, sent: Tensor, h: Tensor, similar: Tensor | None) -> Tensor:
        assert similar is not None
        query = self.query(h[:, self.reads]).unflatten(1, self.shape) / self.shape[1] ** 0.5
        return self.out(dot_attention(query, sent, similar).flatten(1))

    def aim(self, h: Tensor) -> None:
        """a ← normalise(a − (a·ḡ)ḡ), from all nodes. Along ḡ, they would all look alike."""
        mean = normalize(self._lengths(h).reciprocal() @ h[:, self.reads], dim=0)
        self.axis.copy_(normalize(self.auxiliary - (self.auxiliary @ mean) * mean, dim=0))

    def keys(self, h: Tensor) -> Tensor:
        """What the search for the Top-m compares: cosines to the axis, or whole directions."""
        x, lengths = h[:, self.reads], self._lengths(h)
        return x @ self.axis / lengths if self.is_sorted else x / lengths[:, None]

    def _lengths(self, h: Tensor) -> Tensor:
        return h[:, self.reads].norm(dim=1).clamp(min=1e-12)
