"""Each step's seeds and their sampled neighbourhoods, which depend on the step alone."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from musigain.nn.blocks import Block, NodeInputs, as_tensor
from musigain.training.problem import Problem
from musigain.training.sampling import Sampler, drop_features
from musigain.training.team import Team
from musigain_labels import Threads
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.execution.streams import EXAMPLES_STREAM, ORDER_STREAM, SAMPLE_STREAM


class Batch(NamedTuple):
    """One worker's part of a step."""

    inputs: NodeInputs
    blocks: list[Block]
    is_pooled: Tensor
    truth: Any


def sampler_class(name: str) -> type[Sampler]:
    if name == "own":
        return Sampler
    from musigain.training.pyg_sampling import PygSampler, require_back_end

    require_back_end()
    return PygSampler


class Batches:
    def __init__(self, problem: Problem, team: Team, device: torch.device) -> None:
        self._problem, self._team, self._device = problem, team, device
        self._pass, self._sampler = lru_cache(1)(self._shuffle), cache(self._new_sampler)
        self._steps_per_pass = len(self._pass(0))
        self.steps_per_epoch = problem.settings.training.steps_per_epoch or self._steps_per_pass

    def ahead(self, steps: range, top_m: Sequence[Array] = ()) -> Iterator[Batch]:
        """These steps' batches. A background thread draws each while the one before is in use."""
        return Threads(1).starmap(self.at, ((step, top_m) for step in steps))

    def at(self, step: int, top_m: Sequence[Array] = ()) -> Batch:
        problem, device, settings = self._problem, self._device, self._problem.settings
        passes, place = divmod(step, self._steps_per_pass)
        random = np.random.default_rng(derive_key(settings.seed, EXAMPLES_STREAM, step))
        seeds, is_pooled, truth, fold = problem.task.examples(
            self._pass(passes)[place], problem.part, random, self._team, device
        )
        key = derive_key(settings.seed, SAMPLE_STREAM, step)
        nodes, blocks = self._sampler(fold)(seeds, key, device, top_m)
        inputs = problem.view(fold).inputs.take(nodes)
        if rate := settings.network.drop_features:
            drop_features(inputs.features, nodes, rate, key)
        inputs = inputs.to(device)
        if rate:
            inputs.features.div_(1 - rate)
        return Batch(inputs, blocks, as_tensor(is_pooled, device), truth)

    def _shuffle(self, passes: int) -> list[Array]:
        settings = self._problem.settings
        random = np.random.default_rng(derive_key(settings.seed, ORDER_STREAM, passes))
        return self._problem.task.shuffle(settings.training, random)

    def _new_sampler(self, fold: int | None) -> Sampler:
        network, training = self._problem.settings.network, self._problem.settings.training
        messages = self._problem.view(fold).messages
        return sampler_class(training.sampler)(messages, training.fanout, network)
