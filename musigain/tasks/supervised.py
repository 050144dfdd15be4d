"""What the four tasks share. An example is a set of nodes: one, a pair, or a whole graph."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings, TrainingSettings
from musigain.nn.blocks import as_tensor, entries_of
from musigain.nn.encoder import Sizes
from musigain.nn.network import Predictor
from musigain.training.problem import Examples, Task
from musigain.training.splits import TRAIN, VALIDATION
from musigain.training.team import Team
from musigain_labels.execution.jit import Array

EXAMPLES_AT_ONCE = 1 << 14
FOLDS = 5


class NodeSets(NamedTuple):
    """Example i is `nodes[indptr[i]:indptr[i + 1]]`."""

    indptr: Array
    nodes: Array

    @classmethod
    def of_rows(cls, nodes: Array) -> "NodeSets":
        return cls(np.arange(len(nodes) + 1) * nodes.shape[1], nodes.ravel())

    @property
    def sizes(self) -> Array:
        return np.diff(self.indptr)

    def take(self, rows: Array) -> "NodeSets":
        indptr, entries = entries_of(self.indptr, rows)
        return NodeSets(indptr, self.nodes[entries])

    def means(self, by_node: Array) -> Array:
        return np.add.reduceat(by_node[self.nodes], self.indptr[:-1]) / self.sizes[:, None]


class SupervisedStep(NamedTuple):
    seeds: int  # over all workers
    places: Tensor  # of the examples' nodes among the seeds
    sizes: Tensor
    label: Tensor


@dataclass
class Supervised(Task[Predictor]):
    metric: ClassVar[str]  # the one of `metrics` that chooses the best epoch

    is_target: Array  # by node; the other arrays are by example
    sets: NodeSets
    label: Array
    split: Array
    fold: Array | None  # only for tasks on pairs, whose labels the graph would reveal

    @abstractmethod
    def head(self, settings: NetworkSettings) -> nn.Module:
        """Its inputs are the embeddings of each example's nodes in turn, and the examples' sizes."""

    @abstractmethod
    def criterion(self, output: Tensor, label: Tensor) -> Tensor: ...

    @abstractmethod
    def metrics(self, output: Array, label: Array) -> dict[str, float]: ...

    @abstractmethod
    def columns(self, output: Array) -> dict[str, Any]:
        """Every example's prediction and label, for the table of results."""

    def batch(self, rows: Array, random: np.random.Generator) -> tuple[NodeSets, Array]:
        """The examples of one training step, and their labels."""
        return self.sets.take(rows), self.label[rows]

    def rows_in(self, split: int) -> Array:
        return np.flatnonzero(self.split == split)

    def network(self, settings: NetworkSettings, sizes: Sizes) -> Predictor:
        network = Predictor(settings, sizes)
        network.head = self.head(settings)
        return network

    def shuffle(self, settings: TrainingSettings, random: np.random.Generator) -> list[Array]:
        rows = random.permutation(self.rows_in(TRAIN))
        folds = [rows] if self.fold is None else [rows[self.fold[rows] == k] for k in range(FOLDS)]
        batches = [b for f in folds for b in np.array_split(f, -(-len(f) // settings.batch))]
        return [batches[place] for place in random.permutation(len(batches))]

    def examples(
        self,
        rows: Array,
        part: Array,
        random: np.random.Generator,
        team: Team,
        device: torch.device,
    ) -> Examples:
        sets, label = self.batch(rows, random)
        seeds, places = np.unique(sets.nodes, return_inverse=True)
        step = SupervisedStep(
            len(seeds), *(as_tensor(a, device) for a in (places, sets.sizes, label))
        )
        mine, fold = team.share(seeds), None if self.fold is None else int(self.fold[rows[0]])
        return Examples(mine, np.ones(len(mine), bool), step, fold)

    def loss(
        self,
        network: Predictor,
        scores: Tensor,
        h: Tensor,
        truth: SupervisedStep,
        team: Team,
        settings: TrainingSettings,
    ) -> Tensor:
        embeddings = team.join(scores, truth.seeds).index_select(0, truth.places)
        return self.criterion(network.head(embeddings, truth.sizes), truth.label)

    def validate(self, network: Predictor, scores: Tensor) -> tuple[float, Array]:
        rows = self.rows_in(VALIDATION)
        output = self.predict(network, scores, rows)
        if not np.isfinite(output).all():
            return np.nan, np.empty(0)
        return self.validation_error(output, self.label[rows]), np.empty(0)

    def validation_error(self, output: Array, label: Array) -> float:
        return 1 - self.metrics(output, label)[self.metric]

    @torch.no_grad()
    def predict(self, network: Predictor, embeddings: Tensor, rows: Array) -> Array:
        outputs, device = [], embeddings.device
        for some in np.split(rows, range(EXAMPLES_AT_ONCE, len(rows), EXAMPLES_AT_ONCE)):
            sets = self.sets.take(some)
            nodes, sizes = as_tensor(sets.nodes, device), as_tensor(sets.sizes, device)
            outputs.append(network.head(embeddings.index_select(0, nodes), sizes).cpu().numpy())
        return np.concatenate(outputs)
