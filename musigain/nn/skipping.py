"""Dynamic skipping (Eq. 23-25): a node whose embedding has settled is not updated again."""

import torch
from torch import Tensor

FIRST_LAYER = 4  # after which a node may stop
# Just above the threshold a node's updates fade in, so that rounding cannot make its score jump.
FADE = 0.05


def third_difference(recent: tuple[Tensor, ...]) -> Tensor:
    """Eq. 23, from the last four embeddings, oldest first."""
    oldest, older, old, new = recent
    return torch.linalg.vector_norm(torch.add(new - oldest, older - old, alpha=3), dim=1)


def threshold(lowest: Tensor, highest: Tensor, alpha: float) -> Tensor:
    """Eq. 24."""
    return alpha * (highest - lowest)


def pace(change: Tensor, tau: Tensor, degree: Tensor, beta: float) -> Tensor:
    """The share of later updates that each node takes: 0 under its threshold (Eq. 25), else up to 1.

    With β, nodes of low degree get a lower threshold, and so go deeper (§6.6).
    """
    own_tau = tau / (1 + beta / degree.clamp(min=1))
    return torch.where(own_tau > 0, ((change / own_tau - 1) / FADE).clamp(0, 1), 1)
