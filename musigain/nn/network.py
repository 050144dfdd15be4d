"""The two kinds of head on an encoder: MUSIGAIN's, which ranks, and that of any other task."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings
from musigain.kernels.linear import Linear
from musigain.nn.encoder import Encoder, Sizes, State


class Network(Encoder):
    correction_scale: Tensor

    def __init__(
        self, settings: NetworkSettings, sizes: Sizes, correction_scale: float = 1.0
    ) -> None:
        super().__init__(settings, sizes)
        widths = (2 + settings.multi_scale) * settings.width, *settings.head
        hidden = [module for pair in pairwise(widths) for module in (Linear(*pair), nn.ReLU())]
        # With zero weights and no bias, training starts from the probes' estimate.
        last = Linear(widths[-1], 1, bias=False)
        nn.init.zeros_(last.weight)
        self.head = nn.Sequential(*hidden, last)
        self.classifier = Linear(settings.width, sizes.node_types)
        self.register_buffer("correction_scale", torch.tensor(correction_scale))

    def score(self, state: State, slots: Tensor) -> Tensor:
        """Eq. 29-30: the logit, as a correction to the probes' estimate where there is one."""
        h = state.scored
        read = self.memory.read(h, slots)
        correction = self.head(torch.cat([h, read, state.scales], 1)).flatten().to(h.dtype)
        return state.inputs.prior[: len(h)] + self.correction_scale * correction


class Predictor(Encoder):
    """Gives each node an embedding. The task applies `head` to a node, a pair or a whole graph."""

    head: nn.Module

    def score(self, state: State, slots: Tensor) -> Tensor:
        h = state.scored
        h = h + self.memory.read(h, slots)
        return h + state.scales if self.settings.multi_scale else h
