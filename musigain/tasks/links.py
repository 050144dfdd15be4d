"""Link prediction: linked pairs against random unlinked pairs of the same two node types."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from musigain.config.settings import NetworkSettings, Settings
from musigain.errors import InputError
from musigain.graph import Graph
from musigain.readers.annotations import find_pairs
from musigain.tasks.dataset import UNUSED, PlotPoints, TaskDataset, TaskInputs
from musigain.tasks.pairs import edge_pairs, pair_identity, pair_keys, split_pairs
from musigain.tasks.supervised import NodeSets, Supervised
from musigain.training.splits import TRAIN, VALIDATION
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.execution.streams import UNLINKED_STREAM

SHARPNESS, FIRST_BIAS = 5.0, -1.5  # from a cosine to a logit
LEAST_SLOPE = 1e-3  # so that calibrating never changes the order
MOST_DRAWS = 16  # for each unlinked pair; two types may be linked in every possible way


@dataclass
class NegativeSampler:
    """Draws node pairs that are not among `linked`."""

    node_type: Array
    linked: Array  # sorted keys

    @cached_property
    def _by_type(self) -> tuple[Array, Array, Array]:
        counts = np.bincount(self.node_type)
        return np.argsort(self.node_type, kind="stable"), counts.cumsum() - counts, counts

    def sample(self, pairs: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """An unlinked pair of the same node types as each of `pairs`, and whether one was found."""
        (nodes, starts, counts), types = self._by_type, self.node_type[pairs]
        drawn, lacking = pairs.copy(), np.ones(len(pairs), bool)
        for _ in range(MOST_DRAWS):
            wanted = types[lacking]
            drawn[lacking] = tried = nodes[starts[wanted] + random.integers(counts[wanted])]
            keys = pair_keys(tried)
            nearest = self.linked[self.linked.searchsorted(keys).clip(max=len(self.linked) - 1)]
            lacking[lacking] = (nearest == keys) | (tried[:, 0] == tried[:, 1])
            if not lacking.any():
                break
        return drawn, ~lacking


class _Head(nn.Module):
    """Scores a pair by cosine similarity. A dot product overfits the training links."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)
        self.bias = nn.Parameter(torch.tensor([FIRST_BIAS]))
        nn.init.eye_(self.project.weight)
        nn.init.zeros_(self.project.bias)

    def forward(self, z: Tensor, sizes: Tensor) -> Tensor:
        z = normalize(self.project(z), dim=1)
        return SHARPNESS * (z[0::2] * z[1::2]).sum(1) + self.bias


@dataclass
class LinkPrediction(Supervised):
    metric = "auc"
    negatives: NegativeSampler  # it avoids only the training links, so that no held-out link leaks

    def head(self, settings: NetworkSettings) -> nn.Module:
        return _Head(settings.width)

    def batch(self, rows: Array, random: np.random.Generator) -> tuple[NodeSets, Array]:
        linked = self.sets.nodes.reshape(-1, 2)[rows]
        unlinked, is_found = self.negatives.sample(linked, random)
        pairs = np.concatenate([linked, unlinked[is_found]])
        return NodeSets.of_rows(pairs), (np.arange(len(pairs)) < len(linked)).astype(np.int8)

    def criterion(self, output: Tensor, label: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(output, label.to(output.dtype))

    def metrics(self, output: Array, label: Array) -> dict[str, float]:
        return {
            "auc": float(roc_auc_score(label, output)),
            "average_precision": float(average_precision_score(label, output)),
        }

    def columns(self, output: Array) -> dict[str, Any]:
        """The epoch with the best AUC may be far from calibrated, so Platt-scale it on validation."""
        rows = self.rows_in(VALIDATION)
        standard = (output - output[rows].mean()) / (output[rows].std() or 1)
        line = LogisticRegression().fit(standard[rows, None], self.label[rows])
        logit = max(line.coef_.item(), LEAST_SLOPE) * standard + line.intercept_
        return {"score": expit(logit), "label": self.label > 0}


def make_dataset(graph: Graph, inputs: TaskInputs, settings: Settings) -> TaskDataset:
    """The examples are the links, an unlinked pair for each held-out one, and the user's pairs."""
    edges = edge_pairs(graph)
    assigned, types = (
        split_pairs(graph, edges, graph.edges.types.codes, settings),
        graph.node_types.codes,
    )
    keys, first = np.unique(pair_keys(edges), return_index=True)
    links, split, fold = edges[first], assigned.split[first], assigned.fold[first]
    random = np.random.default_rng(derive_key(settings.seed, UNLINKED_STREAM))
    unlinked, is_found = NegativeSampler(types, keys).sample(links[split != TRAIN], random)
    held_split = split[split != TRAIN]
    if set(held_split[is_found]) != set(held_split):
        raise InputError(
            "Nearly every pair is linked, so there are no unlinked pairs to learn from."
        )
    requested = find_pairs(graph, inputs.pairs)[0] if inputs.pairs is not None else links[:0]

    pairs = np.concatenate([links, unlinked[is_found], requested])
    task = LinkPrediction(
        np.ones(len(graph), bool),
        NodeSets.of_rows(pairs),
        np.isin(pair_keys(pairs), keys).astype(np.int8),
        np.concatenate([split, held_split[is_found], np.full(len(requested), UNUSED)]),
        np.pad(fold, (0, len(pairs) - len(links)), constant_values=-1),
        NegativeSampler(types, keys[split == TRAIN]),
    )
    scored, *folds = (
        graph.without(np.zeros(len(graph), bool), ~shown) for shown in assigned.visible()
    )
    plot_points = PlotPoints(
        NodeSets.of_rows(np.arange(len(graph))[:, None]), graph.node_types, "node type"
    )
    return TaskDataset(task, scored, pair_identity(graph, pairs), plot_points, folds)
