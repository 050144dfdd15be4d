"""The task of ranking: its batches, its loss, and its validation error."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from musigain.config.settings import NetworkSettings, TrainingSettings
from musigain.nn.blocks import as_tensor
from musigain.nn.encoder import Sizes
from musigain.nn.network import Network
from musigain.ranking.loss import Truth, pair_mean, total_loss
from musigain.training.problem import Examples, Task
from musigain.training.team import Team
from musigain_labels.execution.jit import Array

LEAST_CHANCE = 0.02  # added to a node's weight, which is 1 at the top
SEEDS_PER_OTHER = 16  # a batch of one type would teach the type classifier nothing
MOST_VALIDATED = 4096  # validation nodes; all their pairs are compared


@dataclass(frozen=True)
class Labelled:
    nodes: Array
    truth: Truth


class RankingStep(NamedTuple):
    """A worker's seeds are its labelled nodes, then its unlabelled ones."""

    truth: Truth  # of the whole step's labelled nodes
    others: int  # unlabelled nodes in the whole step
    labelled: int  # of this worker
    types: Tensor  # of this worker's seeds


@dataclass
class Ranking(Task[Network]):
    is_target: Array  # labelled or not
    train: Labelled  # the targets first, then any nodes of other types
    validation: Labelled
    node_type: Array
    prior: Array

    @property
    def labelled(self) -> Array:
        """The training and validation targets."""
        nodes = np.concatenate([self.train.nodes, self.validation.nodes])
        return nodes[self.is_target[nodes]]

    @cached_property
    def _others(self) -> Array:
        return np.setdiff1d(np.flatnonzero(~self.is_target), self.train.nodes)

    def network(self, settings: NetworkSettings, sizes: Sizes) -> Network:
        """The network corrects the prior, in units of the prior's typical error near the top."""
        prior, truth = self.prior[self.train.nodes], self.train.truth
        error = float(np.average(np.abs(truth.value - prior), weights=truth.weight))
        return Network(settings, sizes, max(1e-3, error) if prior.any() else 1.0)

    def shuffle(self, settings: TrainingSettings, random: np.random.Generator) -> list[Array]:
        """The batches are of even size, since a tiny last one would have few pairs."""
        weight = self.train.truth.weight
        size = max(min(len(weight), settings.batch), round(settings.focus * len(weight)))
        # Exponential clocks draw without replacement, the nodes near the top most likely.
        clocks = random.exponential(size=len(weight)) / (weight + LEAST_CHANCE)
        drawn = random.permutation(np.argsort(clocks)[:size])
        return np.array_split(drawn, -(-size // settings.batch))

    def examples(
        self,
        rows: Array,
        part: Array,
        random: np.random.Generator,
        team: Team,
        device: torch.device,
    ) -> Examples:
        # In order of partition, so that a worker's seeds share neighbours.
        rows = rows[np.argsort(part[self.train.nodes[rows]], kind="stable")]
        count = min(len(self._others), 1 + len(rows) // SEEDS_PER_OTHER)
        others = self._others[random.choice(len(self._others), count, replace=False)]
        labelled = team.share(self.train.nodes[rows])
        seeds = np.concatenate([labelled, team.share(others)])
        types = as_tensor(self.node_type[seeds].astype(np.int64), device)
        step = RankingStep(self.train.truth.take(rows, device), count, len(labelled), types)
        return Examples(seeds, self.is_target[labelled], step)

    def loss(
        self,
        network: Network,
        scores: Tensor,
        h: Tensor,
        truth: RankingStep,
        team: Team,
        settings: TrainingSettings,
    ) -> Tensor:
        """Scores are gathered first, so that the loss is the same on any number of workers."""
        type_loss = cross_entropy(network.classifier(h), truth.types, reduction="none")
        mine = torch.stack([scores, type_loss], 1)
        labelled = team.join(mine[: truth.labelled], len(truth.truth.rank))
        type_loss = torch.cat([labelled, team.join(mine[truth.labelled :], truth.others)])[:, 1]
        unit = network.correction_scale
        return total_loss(labelled[:, 0], truth.truth, type_loss, network.head, unit, settings)

    def validate(self, network: Network, scores: Tensor) -> tuple[float, Array]:
        """The weighted share of validation pairs in the wrong order, and the labelled nodes' scores."""
        truth, scores = self.validation.truth, scores.cpu()
        rows = np.argsort(truth.rank, kind="stable")[:: -(-len(truth.rank) // MOST_VALIDATED)]
        compared = scores[self.validation.nodes[rows]]
        wrong = (1 - (compared[:, None] - compared).sign()) / 2
        error = pair_mean(wrong, truth.take(rows, scores.device))
        return float(error), scores.numpy()[self.labelled]
