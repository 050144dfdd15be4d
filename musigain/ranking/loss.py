"""The paper's four-part loss (Eq. 31-34) as means, and a pointwise term."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from musigain.config.settings import TrainingSettings
from musigain.nn.blocks import as_tensor
from musigain_labels.execution.jit import Array
from musigain_labels.ranks import TOP_SHARE, percentile, rank


def top_weight(percentile: Array) -> Array:
    """Pairs near the top matter most: a node at the top 5%'s edge weighs half as much as the first."""
    return 1 / (1 + ((1 - percentile) / TOP_SHARE) ** 2)


class Truth(NamedTuple):
    """The labels of some nodes, as NumPy arrays, or as tensors after `take`."""

    value: Any  # the standardised label
    rank: Any  # within the node's group; equal for tied labels
    weight: Any
    group: Any

    @classmethod
    def of(cls, ranks: Array, value: Array, group: Array) -> "Truth":
        weight = top_weight(percentile(-ranks, group))
        return cls(value.astype("float32"), rank(-ranks, group), weight.astype("float32"), group)

    def take(self, rows: Any, device: torch.device) -> "Truth":
        return Truth(*(as_tensor(values[rows], device) for values in self))


def pair_mean(cost: Tensor, truth: Truth) -> Tensor:
    """The weighted mean of cost[i, j] over the pairs in which i truly ranks above j."""
    is_pair = (truth.rank[:, None] < truth.rank) & (truth.group[:, None] == truth.group)
    weight = is_pair * truth.weight[:, None]
    return (weight * cost).sum() / weight.sum().clamp(min=1e-12)


def pairwise(score: Tensor, truth: Truth, margin: float) -> Tensor:
    """Eq. 31."""
    return pair_mean((margin - (score[:, None] - score)).relu(), truth)


def pointwise(score: Tensor, truth: Truth) -> Tensor:
    """Each score's own error. The pairwise loss gives gradients only to nodes that nearly tie."""
    return (truth.weight * (score - truth.value).abs()).sum() / truth.weight.sum()


def listwise(score: Tensor, truth: Truth) -> Tensor:
    """Eq. 32, with a list for each group."""
    outside = truth.group.unique()[:, None] != truth.group
    wanted = truth.value.masked_fill(outside, -torch.inf).softmax(1)
    predicted = score.masked_fill(outside, -torch.inf).log_softmax(1).masked_fill(outside, 0)
    return -(wanted * predicted).sum(1).mean()


def total_loss(
    score: Tensor,
    truth: Truth,
    type_loss: Tensor,
    head: nn.Module,
    unit: Tensor,
    settings: TrainingSettings,
) -> Tensor:
    """Eq. 34. The margin is counted in `unit`s: the size of the corrections that are to be learned."""
    l2 = sum(weight.square().sum() for weight in head.parameters() if weight.dim() == 2)
    return (
        pairwise(score / unit, truth, settings.margin)
        + settings.pointwise * pointwise(score, truth) / unit
        + settings.listwise * listwise(score, truth)
        + settings.classification * type_loss.mean()
        + settings.head_l2 * l2
    )
