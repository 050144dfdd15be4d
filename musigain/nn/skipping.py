"""Dynamic skipping (Eq. 23-25): a node whose embedding has settled is not updated again."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from musigain.kernels.third_difference import third_difference

FIRST_LAYER = 4  # the first layer after which a node may stop
# Just above the threshold a node's updates fade in, so that rounding cannot make its score jump.
FADE = 0.05


def threshold(lowest: Tensor, highest: Tensor, alpha: float) -> Tensor:
    """Eq. 24, measured from the lowest Δ³. Measured from 0, it would let no node skip."""
    return torch.where(highest > lowest, lowest + alpha * (highest - lowest), 0)


@dataclass(frozen=True)
class Moving:
    """The nodes that have not settled. Nothing is kept for the others."""

    rows: Tensor | None = None  # ascending; None while that is all of them
    pace: Tensor | None = None  # the share of an update that each one takes
    earlier: tuple[Tensor, ...] = ()  # the embeddings that Δ³ will need, oldest first
    change: Tensor | None = None  # Δ³, where skipping is about to be decided

    def _take(self, which: Tensor | slice) -> "Moving":
        def pick(values: Tensor) -> Tensor:
            return values[which] if isinstance(which, slice) else values.index_select(0, which)

        rows, pace, change = (
            t if t is None else pick(t) for t in (self.rows, self.pace, self.change)
        )
        return Moving(rows, pace, tuple(map(pick, self.earlier)), change)

    def first(self, nodes: int) -> "Moving":
        return self._take(slice(nodes if self.rows is None else int((self.rows < nodes).sum())))

    def decide(self, tau: Tensor, log_degree: Tensor, beta: float) -> "Moving":
        """Eq. 25. With β, nodes of low degree get a lower threshold, and so go deeper (§6.6)."""
        if self.change is None:
            return self
        rows = torch.arange(len(self.change), device=tau.device) if self.rows is None else self.rows
        if beta:
            tau = tau / (1 + beta / log_degree[rows].expm1().clamp(min=1))
        pace = torch.where(tau > 0, ((self.change / tau - 1) / FADE).clamp(0, 1), 1)
        pace = pace if self.pace is None else torch.minimum(pace, self.pace)
        return Moving(rows, pace, self.earlier)._take(pace.nonzero().flatten())

    def record(self, before: Tensor, after: Tensor, done: int, layers: int) -> "Moving":
        """Record these nodes' embeddings after layer number `done` of `layers`."""
        if not 1 < done < layers or layers <= FIRST_LAYER:
            return Moving(self.rows, self.pace)
        earlier = (*self.earlier, before.detach())
        if done < FIRST_LAYER:
            return replace(self, earlier=earlier)
        oldest, older, old = earlier
        change = third_difference(oldest, older, old, after.detach())
        return Moving(self.rows, self.pace, earlier[1:] if done + 1 < layers else (), change)
