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
from musigain.tasks.classes import Classification, checked_classes, read_classes
from musigain.tasks.dataset import UNUSED, PlotPoints, TaskDataset, TaskInputs, given_splits
from musigain.tasks.pairs import edge_pairs, pair_identity, pair_keys, split_pairs
from musigain.tasks.supervised import NodeSets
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


def make_dataset(graph: Graph, inputs: TaskInputs, settings: Settings) -> TaskDataset:
    """Without labels, an edge's class is its type. Labels go from `src` to `dst`."""
    pairs, (names, label), splits = _examples(graph, inputs)
    known = np.flatnonzero(label >= 0)
    assigned = split_pairs(
        graph, pairs[known], label[known], settings, None if splits is None else splits[known]
    )
    split, fold = np.full((2, len(pairs)), UNUSED, np.int8)
    split[known], fold[known] = assigned

    def graph_showing(shown: Array) -> Graph:
        codes = np.zeros(len(pairs), np.int32)
        codes[known[shown]] = 1 + label[known[shown]]
        rows = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
        types = Types(("?", *(f"class {name}" for name in names)), codes).take(rows)
        src, dst = pairs[rows].T
        return replace(graph, edges=distinct_edges(src, dst, types, len(graph)))

    # Macro-F1 counts rare classes as much as common ones, so each is weighted by 1/√count.
    weights = np.bincount(label[split == TRAIN], minlength=len(names)).clip(1) ** -0.5
    examples = np.ones(len(graph), bool), NodeSets.of_rows(pairs), label, split, fold
    task = EdgeClassification(*examples, names, weights, inputs.labels is not None)
    scored, *folds = map(graph_showing, assigned.visible())
    plot_points = PlotPoints(task.sets.take(known), Types(names, label[known]), "class")
    return TaskDataset(task, scored, pair_identity(graph, pairs), plot_points, folds)


def _examples(graph: Graph, inputs: TaskInputs) -> tuple[Array, Types, Array | None]:
    """Pairs, classes and any given splits. The pairs are sorted, so the order of rows has no effect.

    Edges without a label follow in both directions, since the graph is undirected.
    """
    edges, splits = edge_pairs(graph), given_splits(inputs.labels)
    if inputs.labels is None:
        return edges, checked_classes(graph.edges.types, "the types of the edges"), None
    names, codes = read_classes(inputs.labels, "label", "class", "type")
    pairs, filled = find_pairs(graph, inputs.labels)
    columns = pairs, codes[filled], (codes if splits is None else splits)[filled]
    listed = np.unique(np.column_stack(columns), axis=0)
    others = edges[~np.isin(pair_keys(edges), pair_keys(listed[:, :2]))]
    others = np.unique(np.concatenate([others, others[:, ::-1]]), axis=0)
    rows = np.concatenate(
        [listed, np.pad(others, ((0, 0), (0, 2)), constant_values=-1)], dtype="i4"
    )
    return rows[:, :2], Types(names, rows[:, 2]), None if splits is None else rows[:, 3]
