"""Node classification."""

import numpy as np
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings, Settings
from musigain.graph import Graph, Types
from musigain.readers.annotations import values_by_node
from musigain.tasks.classes import Classification, read_classes
from musigain.tasks.dataset import PlotPoints, TaskDataset, TaskInputs, check_splits, node_splits
from musigain.tasks.supervised import NodeSets


class _Head(nn.Linear):
    def forward(self, z: Tensor, sizes: Tensor | None = None) -> Tensor:
        return super().forward(z)


class NodeClassification(Classification):
    metric = "accuracy"

    def head(self, settings: NetworkSettings) -> nn.Module:
        return _Head(settings.width, len(self.classes))


def make_dataset(graph: Graph, inputs: TaskInputs, settings: Settings) -> TaskDataset:
    labels = inputs.required_labels("id and label")
    names, codes = read_classes(labels, "label", "class")
    values = np.where(codes < 0, np.nan, codes)[:, None]
    label = np.nan_to_num(values_by_node(graph, labels, values, inputs.target)[:, 0], nan=-1)
    nodes = graph.of_types(inputs.target or graph.node_types.take(label >= 0).names)
    label = label.astype(np.int32)
    split = node_splits(graph, inputs, "id", nodes[label[nodes] >= 0], label, settings)[nodes]
    check_splits(split, "labelled nodes")

    is_target, sets, label = (
        np.ones(len(graph), bool),
        NodeSets.of_rows(nodes[:, None]),
        label[nodes],
    )
    task = NodeClassification(is_target, sets, label, split, None, names, np.ones(len(names)))
    known = np.flatnonzero(label >= 0)
    plot_points = PlotPoints(sets.take(known), Types(names, label[known]), "class")
    return TaskDataset(task, graph, graph.identify(nodes), plot_points)
