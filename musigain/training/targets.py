"""What the network is trained to predict: which nodes, in what split, on what scale."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from musigain.blocks import NodeInputs
from musigain.errors import InputError
from musigain.features.probes import label_log_loss
from musigain.graph import Graph
from musigain.labelling import description
from musigain.readers.sheet import Sheet
from musigain.settings import LabelSettings, Settings, TrainingSettings
from musigain_labels.compiled import Array
from musigain_labels.hashing import derive_key
from musigain_labels.ranks import percentile, rank

log = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
TRAIN, VALIDATION, TEST = range(3)
FEWEST_TARGETS = 10
SPLIT_STREAM = 2
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Targets:
    """The labelled nodes of the target types, in node order."""

    types: tuple[str, ...]
    nodes: Array
    label: Array
    group: Array  # the node's type; only nodes of one type are ever compared
    split: Array
    labelling: dict[str, Any] | None  # the options of `label`; None for the user's own labels
    other_nodes: Array  # of other types, whose labels come with the targets' at no cost
    other_label: Array

    @property
    def is_efficiency(self) -> bool:
        return self.labelling is not None and self.labelling["metric"] == "efficiency"

    def of(self, split: int) -> Array:
        return np.flatnonzero(self.split == split)


def check_count(count: int, types: tuple[str, ...]) -> None:
    if count < FEWEST_TARGETS:
        raise InputError(
            f"Training needs at least {FEWEST_TARGETS} labelled targets, to learn from pairs and to "
            f"validate, but {' and '.join(types)} has {count}. Rank so few by `musigain label`."
        )


def make_targets(graph: Graph, labels: Sheet, candidates: Array, settings: Settings) -> Targets:
    types = graph.node_types.take(candidates).names
    label = labels_by_node(graph, labels)
    nodes = candidates[np.isfinite(label[candidates])]
    check_count(len(nodes), types)
    is_other = np.isfinite(label)
    is_other[graph.of_types(types)] = False
    others = np.flatnonzero(is_other), label[is_other]
    label, group = label[nodes], graph.node_types.codes[nodes]
    split = _stratify(label, group, graph.id_hash[nodes], settings.training, settings.seed)
    train = split == TRAIN
    if rank(label[train], group[train]).max(initial=1) == 1:
        raise InputError(
            f"There is no order to learn among the {train.sum()} training node(s), as no two have "
            "different labels. Choose another target or metric, or hold out fewer nodes."
        )
    return Targets(types, nodes, label, group, split, _labelling(labels, graph), *others)


def _labelling(labels: Sheet, graph: Graph) -> dict[str, Any] | None:
    """Metadata outlives edits to a table, so efficiency must also still be the sum of its parts."""
    about = description(labels.table)
    if "metric" not in about or about.get("graph") != graph.fingerprint:
        return None
    if about["metric"] == "efficiency" and not (
        labels.find("own")
        and labels.find("others")
        and np.array_equal(
            labels.numbers("label"), labels.numbers("own") + labels.numbers("others")
        )
    ):
        return None
    return {name: about[name] for name in LabelSettings().measure}


def labels_by_node(graph: Graph, labels: Sheet) -> Array:
    """From a table of `id` and `label`. A node that it does not label gets NaN."""
    ids, values = labels.text("id"), labels.numbers("label")[:, 0]
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < len(values):
        log.warning(
            "%d rows of %s have no finite label, and are left out.",
            len(values) - len(rows),
            labels.source,
        )
    nodes = graph.find(ids.take(pa.array(rows)))
    for row in rows[nodes < 0][:1]:
        raise InputError(
            f"{labels.at(row)}: {ids[row].as_py()!r} is not in the graph ({np.sum(nodes < 0):,} such "
            "labels in all). Use the ids that `musigain label` writes."
        )
    label = np.full(len(graph), np.nan)
    label[nodes] = values[rows]
    for row in rows[label[nodes] != values[rows]][:1]:
        raise InputError(f"{labels.at(row)}: {ids[row].as_py()!r} has two different labels.")
    return label


def _stratify(
    label: Array, group: Array, id_hash: Array, settings: TrainingSettings, seed: int
) -> Array:
    """Every range of labels is shared among the splits in the same proportions."""
    order = np.lexsort((id_hash, rank(label, group), group))
    start = np.random.default_rng(derive_key(seed, SPLIT_STREAM)).random()
    # Steps of the golden ratio spread any run of nodes evenly over [0, 1).
    turn = order[np.argsort((start + GOLDEN * np.arange(len(order))) % 1)]
    validation, test = (
        max(2, round(settings.validation * len(order))),
        round(settings.test * len(order)),
    )
    split = np.full(len(order), TRAIN, np.int8)
    split[turn[:validation]], split[turn[validation : validation + test]] = VALIDATION, TEST
    return split


@dataclass(frozen=True)
class Scale:
    """The standardised scale on which scores are learned."""

    mean: float
    deviation: float
    corrects_probes: bool

    def with_prior(self, inputs: NodeInputs) -> NodeInputs:
        """Bring the probes' log loss to this scale."""
        standard = (inputs.prior - self.mean) / self.deviation
        return inputs._replace(prior=(standard * self.corrects_probes).astype(np.float32))


def standardise(
    targets: Targets, nodes: int, has_probes: bool, earlier: Scale | None = None
) -> tuple[Array, Scale]:
    """The targets' labels on the scale of scores, fitted without the held-out ones.

    Raw labels are tiny and heavy-tailed. Efficiency has a natural logarithm; any other label is
    replaced by the normal score of its rank.
    """
    train = targets.of(TRAIN)
    if targets.is_efficiency:
        value = label_log_loss(targets.label, nodes)
    else:
        known = np.sort(targets.label[train])
        value = np.interp(targets.label, known, ndtri(percentile(known)))
    scale = earlier or Scale(
        float(value[train].mean()), float(value[train].std()), targets.is_efficiency and has_probes
    )
    return (value - scale.mean) / scale.deviation, scale
