"""Each step's seeds and their sampled neighbourhoods, which depend on the step alone."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from musigain.blocks import Block, NodeInputs, as_tensor
from musigain.sampling import Sampler
from musigain.training.loss import Truth
from musigain.training.problem import Problem
from musigain.training.team import Team
from musigain_labels import Threads
from musigain_labels.compiled import Array
from musigain_labels.hashing import derive_key

ORDER_STREAM, SAMPLE_STREAM, OTHERS_STREAM = 3, 4, 5
LEAST_CHANCE = 0.02  # added to a node's weight, which is 1 at the top
SEEDS_PER_OTHER = 16  # a batch of one type would teach the type classifier nothing


class Batch(NamedTuple):
    """One worker's part of a step. Its seeds are its labelled nodes, then its unlabelled ones."""

    inputs: NodeInputs
    blocks: list[Block]
    is_target: Tensor  # for each of its labelled nodes
    truth: Truth  # of the whole step's labelled nodes
    others: int  # unlabelled nodes in the whole step


def sampler_class(name: str) -> type[Sampler]:
    if name == "own":
        return Sampler
    from musigain.pyg_sampling import PygSampler, require_back_end

    require_back_end()
    return PygSampler


class Batches:
    def __init__(self, problem: Problem, team: Team, device: torch.device) -> None:
        network, training = problem.settings.network, problem.settings.training
        self._problem, self._team, self._device = problem, team, device
        self._sampler = sampler_class(training.sampler)(problem.messages, training.fanout, network)
        self._others = np.setdiff1d(np.flatnonzero(~problem.is_target), problem.train.nodes)
        count = len(problem.train.nodes)
        self._pass_size = max(min(count, training.batch), round(training.focus * count))
        self._steps_per_pass = -(-self._pass_size // training.batch)
        self.steps_per_epoch = training.steps_per_epoch or self._steps_per_pass
        self._pass = lru_cache(1)(self._shuffle)

    def ahead(self, steps: range) -> Iterator[Batch]:
        """Each batch is drawn while the one before it is in use."""
        return Threads(1).map(Batches.at, self, steps)

    def at(self, step: int) -> Batch:
        problem, seed = self._problem, self._problem.settings.seed
        passes, place = divmod(step, self._steps_per_pass)
        rows = self._pass(passes)[place]
        # In order of partition, so that a worker's seeds share neighbours.
        rows = rows[np.argsort(problem.part[problem.train.nodes[rows]], kind="stable")]
        count = min(len(self._others), 1 + len(rows) // SEEDS_PER_OTHER)
        random = np.random.default_rng(derive_key(seed, OTHERS_STREAM, step))
        others = self._others[random.choice(len(self._others), count, replace=False)]

        labelled = self._team.share(problem.train.nodes[rows])
        seeds = np.concatenate([labelled, self._team.share(others)])
        nodes, blocks = self._sampler(seeds, derive_key(seed, SAMPLE_STREAM, step), self._device)
        inputs = problem.inputs.take(nodes).to(self._device)
        return Batch(
            inputs,
            blocks,
            as_tensor(problem.is_target[labelled], self._device),
            problem.train.truth.take(rows, self._device),
            count,
        )

    def _shuffle(self, passes: int) -> list[Array]:
        """A pass over the training nodes, in batches of even size: a tiny last one has few pairs."""
        random = np.random.default_rng(
            derive_key(self._problem.settings.seed, ORDER_STREAM, passes)
        )
        weight = self._problem.train.truth.weight
        # Exponential clocks draw without replacement, the nodes near the top most likely.
        clocks = random.exponential(size=len(weight)) / (weight + LEAST_CHANCE)
        drawn = np.argsort(clocks)[: self._pass_size]
        return np.array_split(random.permutation(drawn), self._steps_per_pass)
