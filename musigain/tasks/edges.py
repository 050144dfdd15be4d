"""Edge classification. The network sees the training edges' classes as their types, and no others."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings, Settings
from musigain.graph import Graph, Types
from musigain.kernels.linear import mlp
from musigain.readers.annotations import find_pairs
from musigain.readers.assembly import distinct_edges
from musigain.tasks.classes import Classification, checked, read_classes
from musigain.tasks.dataset import UNUSED, PlotPoints, TaskDataset, TaskInputs, given_splits
from musigain.tasks.pairs import deal, edge_pairs, pair_identity, pair_keys
from musigain.tasks.supervised import Sets
from musigain.training.splits import TRAIN
from musigain_labels.execution.jit import Array


class _Head(nn.Module):
    def __init__(self, settings: NetworkSettings, classes: int, is_directed: bool) -> None:
        super().__init__()
        self.is_directed = is_directed
        self.mlp = mlp((2 + is_directed) * settings.width, *settings.head, classes)

    def forward(self, z: Tensor, sizes: Tensor) -> Tensor:
        src, dst = z[0::2], z[1::2]
        ends = [src, dst] if self.is_directed else [src + dst]
        return self.mlp(torch.cat([*ends, src * dst], 1))


@dataclass
class EdgeClassification(Classification):
    metric = "macro_f1"
    is_directed: bool

    def head(self, settings: NetworkSettings) -> nn.Module:
        return _Head(settings, len(self.classes), self.is_directed)


def pose(graph: Graph, given: TaskInputs, settings: Settings) -> TaskDataset:
    """Without labels, an edge's class is its type. Labels go from `src` to `dst`."""
    pairs, (names, answer), splits = _examples(graph, given)
    known = np.flatnonzero(answer >= 0)
    dealt = deal(
        graph, pairs[known], answer[known], settings, None if splits is None else splits[known]
    )
    split, fold = np.full((2, len(pairs)), UNUSED, np.int8)
    split[known], fold[known] = dealt

    def showing(shown: Array) -> Graph:
        codes = np.zeros(len(pairs), np.int32)
        codes[known[shown]] = 1 + answer[known[shown]]
        rows = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
        types = Types(("?", *(f"class {name}" for name in names)), codes).take(rows)
        src, dst = pairs[rows].T
        return replace(graph, edges=distinct_edges(src, dst, types, len(graph)))

    # Rare classes count as much as common ones in macro-F1. The weights go half of the way.
    weights = np.bincount(answer[split == TRAIN], minlength=len(names)).clip(1) ** -0.5
    examples = np.ones(len(graph), bool), Sets.of_rows(pairs), answer, split, fold
    task = EdgeClassification(*examples, names, weights, given.labels is not None)
    whole, *folds = map(showing, dealt.shown())
    plot_points = PlotPoints(task.sets.take(known), Types(names, answer[known]), "class")
    return TaskDataset(task, whole, pair_identity(graph, pairs), plot_points, folds)


def _examples(graph: Graph, given: TaskInputs) -> tuple[Array, Types, Array | None]:
    """The listed pairs, in an order that their rows' cannot change, with any splits that they have.

    The other edges follow both ways round, since the graph keeps no directions.
    """
    edges, splits = edge_pairs(graph), given_splits(given.labels)
    if given.labels is None:
        return edges, checked(graph.edges.types, "the types of the edges"), None
    names, codes = read_classes(given.labels, "label", "class", "type")
    pairs, filled = find_pairs(graph, given.labels)
    columns = pairs, codes[filled], (codes if splits is None else splits)[filled]
    listed = np.unique(np.column_stack(columns), axis=0)
    others = edges[~np.isin(pair_keys(edges), pair_keys(listed[:, :2]))]
    others = np.unique(np.concatenate([others, others[:, ::-1]]), axis=0)
    rows = np.concatenate(
        [listed, np.pad(others, ((0, 0), (0, 2)), constant_values=-1)], dtype="i4"
    )
    return rows[:, :2], Types(names, rows[:, 2]), None if splits is None else rows[:, 3]
