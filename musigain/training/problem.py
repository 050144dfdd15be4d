"""Everything that training reads: plain arrays, which workers on one machine share."""

from dataclasses import dataclass

import numpy as np

from musigain.blocks import Messages, NodeInputs
from musigain.nn.network import Sizes
from musigain.settings import Settings
from musigain.training.loss import Truth
from musigain_labels.compiled import Array


@dataclass(frozen=True)
class Labelled:
    nodes: Array
    truth: Truth


@dataclass(frozen=True)
class Problem:
    settings: Settings
    sizes: Sizes
    inputs: NodeInputs
    messages: Messages
    part: Array  # each node's partition
    is_target: Array  # by node, labelled or not
    train: Labelled  # the targets first, then any nodes of other types
    validation: Labelled
    first_weights: dict[str, Array] | None = None  # an earlier model's, in place of random ones

    @property
    def labelled(self) -> Array:
        """The targets whose labels are seen."""
        nodes = np.concatenate([self.train.nodes, self.validation.nodes])
        return nodes[self.is_target[nodes]]

    @property
    def correction_scale(self) -> float:
        """How far the prior typically is from the labels that matter, or 1 without a prior."""
        prior, truth = self.inputs.prior[self.train.nodes], self.train.truth
        if not prior.any():
            return 1.0
        return max(1e-3, float(np.average(np.abs(truth.value - prior), weights=truth.weight)))
