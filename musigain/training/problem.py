"""Everything that training reads: plain arrays, which workers on one machine share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from musigain.config.settings import NetworkSettings, Settings, TrainingSettings
from musigain.nn.blocks import Messages, NodeInputs
from musigain.nn.encoder import Encoder, Sizes
from musigain.training.team import Team
from musigain_labels.execution.jit import Array

Net = TypeVar("Net", bound=Encoder)


class View(NamedTuple):
    """The graph as the network reads it."""

    inputs: NodeInputs
    messages: Messages


class Examples(NamedTuple):
    """One worker's part of a step."""

    seeds: Array  # distinct
    is_pooled: Array  # for the first few seeds, whether each is pooled into the memory
    truth: Any  # the answers of all workers' examples, for the task's loss
    fold: int | None = None  # the view of the graph that hides these examples' answers, if any


class Task(ABC, Generic[Net]):
    """What is to be learned. It supplies a head, a loss and a metric, and the loop does the rest."""

    is_target: Array  # [nodes]: whether the network is to score each

    @abstractmethod
    def network(self, settings: NetworkSettings, sizes: Sizes) -> Net:
        """An encoder with this task's head."""

    @abstractmethod
    def shuffle(self, settings: TrainingSettings, random: np.random.Generator) -> list[Array]:
        """A pass over the training examples, always in the same number of batches."""

    @abstractmethod
    def examples(
        self,
        rows: Array,
        part: Array,
        random: np.random.Generator,
        team: Team,
        device: torch.device,
    ) -> Examples: ...

    @abstractmethod
    def loss(
        self,
        network: Net,
        scores: Tensor,
        h: Tensor,
        truth: Any,
        team: Team,
        settings: TrainingSettings,
    ) -> Tensor:
        """The loss of the whole step, given the scores and embeddings of this worker's seeds."""

    @abstractmethod
    def validate(self, network: Net, scores: Tensor) -> tuple[float, Array]:
        """The validation error of every node's `scores`, and those to keep if this epoch is best."""


@dataclass(frozen=True)
class Problem:
    settings: Settings
    sizes: Sizes
    inputs: NodeInputs
    messages: Messages
    part: Array  # each node's partition
    task: Task[Any]
    folds: Sequence[View] = ()
    first_weights: dict[str, Array] | None = None  # an earlier model's, in place of random ones

    def view(self, fold: int | None) -> View:
        return View(self.inputs, self.messages) if fold is None else self.folds[fold]
