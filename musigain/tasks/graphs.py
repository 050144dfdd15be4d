"""Graph regression. Each node of the target type stands for the graph of the nodes linked to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings, Settings
from musigain.errors import InputError
from musigain.graph import Graph
from musigain.kernels.linear import mlp
from musigain.readers.annotations import values_by_node
from musigain.tasks.dataset import PlotPoints, TaskDataset, TaskInputs, check_splits, node_splits
from musigain.tasks.supervised import NodeSets, Supervised
from musigain.training.splits import TRAIN
from musigain_labels.execution.jit import Array


class _Head(nn.Module):
    """Some properties add up over a graph's nodes and others average, so it reads both."""

    def __init__(self, settings: NetworkSettings, outputs: int, mean_size: float) -> None:
        super().__init__()
        self.mean_size, self.mlp = mean_size, mlp(2 * settings.width, *settings.head, outputs)

    def forward(self, z: Tensor, sizes: Tensor) -> Tensor:
        total = torch.segment_reduce(z, "sum", lengths=sizes, unsafe=True)
        return self.mlp(torch.cat([total / self.mean_size, total / sizes[:, None]], 1))


@dataclass
class GraphRegression(Supervised):
    """`label` is [graphs, values], in the labels' units, with NaN where one is missing."""

    metric = "mae"
    names: tuple[str, ...]
    mean: Array
    deviation: Array

    def head(self, settings: NetworkSettings) -> nn.Module:
        return _Head(settings, len(self.names), float(self.sets.sizes[self.rows_in(TRAIN)].mean()))

    def batch(self, rows: Array, random: np.random.Generator) -> tuple[NodeSets, Array]:
        return self.sets.take(rows), ((self.label[rows] - self.mean) / self.deviation).astype("f4")

    def criterion(self, output: Tensor, label: Tensor) -> Tensor:
        return (output - label)[label.isfinite()].abs().mean()

    def validation_error(self, output: Array, label: Array) -> float:
        """In standard deviations, so that no value counts for more because of its unit."""
        return float(np.nanmean(np.abs(output - (label - self.mean) / self.deviation)))

    def metrics(self, output: Array, label: Array) -> dict[str, float]:
        errors = np.ma.masked_invalid(np.abs(output * self.deviation + self.mean - label))
        each = zip(self.names, errors.mean(0).tolist(), strict=True) if len(self.names) > 1 else ()
        return {"mae": float(errors.mean())} | {f"mae of {name}": error for name, error in each}

    def columns(self, output: Array) -> dict[str, Any]:
        columns, predicted = dict[str, Any](), output * self.deviation + self.mean
        for place, name in enumerate(self.names):
            suffix = f" of {name}" if len(self.names) > 1 else ""
            columns[f"prediction{suffix}"] = predicted[:, place]
            columns[f"label{suffix}"] = pa.array(self.label[:, place], from_pandas=True)
        return columns


def make_dataset(graph: Graph, inputs: TaskInputs, settings: Settings) -> TaskDataset:
    if len(inputs.target) != 1:
        raise InputError(
            "Name with --target the one type whose nodes stand for graphs, each linked to its "
            f"members: {', '.join(graph.node_types.names)}."
        )
    labels, names = inputs.required_labels("id and label"), inputs.values or ("label",)
    id_column = labels.find("id", "graph", *inputs.target) or "id"
    values = np.column_stack([labels.numbers(name)[:, 0] for name in names])
    label = values_by_node(graph, labels, values, inputs.target, id_column)
    graph_nodes = graph.of_types(inputs.target)
    member_of = _members(graph, graph_nodes)
    labelled = graph_nodes[np.isfinite(label[graph_nodes]).any(axis=1)]
    split = node_splits(graph, inputs, id_column, labelled, np.nan_to_num(label[:, 0]), settings)
    split, label = split[graph_nodes], label[graph_nodes]
    check_splits(split, "labelled graphs")

    train = np.ma.masked_invalid(label[split == TRAIN])
    moments = train.mean(0).filled(0), np.ma.masked_equal(train.std(0), 0).filled(1)
    members, member_of = graph.without(member_of < 0), member_of[member_of >= 0]
    if len(members.edges.src) == 0:
        raise InputError(f"No two members of a {inputs.target[0]} are linked.")
    sets = NodeSets(
        np.append(0, np.bincount(member_of).cumsum()), np.argsort(member_of, kind="stable")
    )
    task = GraphRegression(np.ones(len(members), bool), sets, label, split, None, names, *moments)
    known, most_labelled = (
        np.searchsorted(graph_nodes, labelled),
        np.isfinite(label).sum(axis=0).argmax(),
    )
    plot_points = PlotPoints(sets.take(known), label[known, most_labelled], names[most_labelled])
    return TaskDataset(task, members, graph.identify(graph_nodes), plot_points, member_of=member_of)


def _members(graph: Graph, graph_nodes: Array) -> Array:
    """Each node's graph, as an index into `graph_nodes`, or −1. Graphs must be disjoint."""
    place, member_of = np.full((2, len(graph)), -1, np.int32)
    place[graph_nodes] = np.arange(len(graph_nodes))
    ends, others = graph.adjacency.rows, graph.adjacency.indices
    joins = (place[ends] >= 0) & (place[others] < 0)
    member_of[others[joins]] = place[ends[joins]]

    def refuse(nodes: Array, fault: str) -> None:
        if len(nodes):
            raise InputError(f"{graph.nodes['id'][nodes[0]].as_py()!r} {fault}")

    refuse(
        others[joins & (member_of[others] != place[ends])],
        "is a member of several graphs. Give it an id of its own in each.",
    )
    here, there = member_of[ends], member_of[others]
    is_between = (here != there) & (here >= 0) & (there >= 0)
    refuse(ends[is_between], "is linked to a member of another graph. Exclude such links.")
    sizes = np.bincount(member_of[member_of >= 0], minlength=len(graph_nodes))
    refuse(graph_nodes[sizes == 0], "has no members. Link it to them, or exclude it.")
    return member_of
