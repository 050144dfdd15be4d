"""A task's inputs, the dataset that is made from them, and its splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.config.settings import Settings
from musigain.errors import InputError, unknown
from musigain.graph import Graph, Types, text_bytes
from musigain.readers.annotations import values_by_node
from musigain.readers.sheet import Sheet
from musigain.tasks.supervised import FOLDS, NodeSets, Supervised
from musigain.training.splits import TEST, TRAIN, VALIDATION, stratify
from musigain_labels.execution.jit import Array
from musigain_labels.execution.tally import fingerprint

UNUSED = -1  # the split of an example that is only to be predicted
SPLIT_NAMES = {"train": TRAIN, "val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION}
SPLIT_NAMES |= {"test": TEST, "none": UNUSED}


class TaskInputs(NamedTuple):
    """What the user gives beside the graph."""

    task: str
    labels: Sheet | None
    target: tuple[str, ...]
    pairs: Sheet | None
    values: tuple[str, ...]

    def required_labels(self, columns: str) -> Sheet:
        if self.labels is None:
            raise InputError(f"This task needs labels (--labels): a table of {columns}.")
        return self.labels


class PlotPoints(NamedTuple):
    """What a t-SNE plot may show: a point for each of these sets, coloured by a class or a number."""

    sets: NodeSets
    colours: Types | Array
    legend: str


@dataclass(frozen=True)
class TaskDataset:
    """A task, and the graph that its network is allowed to see."""

    task: Supervised
    graph: Graph
    identity: dict[str, Any]  # the columns that identify each example in the results
    plot_points: PlotPoints
    folds: Sequence[Graph] = ()  # the graph that each fold's training steps see
    member_of: Array | None = None  # in graph regression, each node's graph

    def key(self, settings: Settings) -> str:
        """A fingerprint of everything that decides the training and its predictions."""
        task, texts = self.task, map(text_bytes, self.identity.values())
        names = [getattr(task, name, None) for name in ("classes", "names", "is_directed")]
        about = repr((type(task).__name__, settings, names))
        arrays = *task.sets, task.label, task.split, *(array for text in texts for array in text)
        return fingerprint(about, self.graph.fingerprint, *arrays)


def check_splits(split: Array, what: str) -> None:
    train, validation = np.sum(split == TRAIN), np.sum(split == VALIDATION)
    if train < FOLDS or validation < 2:
        raise InputError(
            f"Training needs at least {FOLDS} {what} to train on and 2 to validate, but the split "
            f"leaves {train} and {validation}."
        )


def given_splits(labels: Sheet | None) -> Array | None:
    """Each row's split, if the labels have a `split` column."""
    if labels is None or not labels.find("split"):
        return None
    named = pc.utf8_lower(labels.text("split")).fill_null("none")
    known = np.asarray(pc.index_in(named, pa.array(list(SPLIT_NAMES))).fill_null(-1))
    if (known < 0).any():
        row = int(known.argmin())
        raise unknown("split", named[row].as_py(), SPLIT_NAMES, f" ({labels.at(row)})")
    return np.array(list(SPLIT_NAMES.values()), np.int8)[known]


def node_splits(
    graph: Graph,
    inputs: TaskInputs,
    id_column: str,
    labelled: Array,
    label: Array,
    settings: Settings,
) -> Array:
    """Each node's split: from the labels' `split` column, or else stratified by `label` [nodes]."""
    split, codes = np.full(len(graph), UNUSED, np.int8), given_splits(inputs.labels)
    if inputs.labels is None or codes is None:
        one_group = np.zeros(len(labelled), np.int32)
        split[labelled] = stratify(label[labelled], one_group, graph.id_hash[labelled], settings)
    else:
        by_node = values_by_node(graph, inputs.labels, codes[:, None], inputs.target, id_column)
        split[labelled] = by_node[labelled, 0]
    return split
