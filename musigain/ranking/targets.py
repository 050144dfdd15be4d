"""What the network is trained to predict: which nodes, in what split, on what scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from musigain.config.settings import LabelSettings, Settings
from musigain.errors import InputError
from musigain.features.probes import label_log_loss
from musigain.graph import Graph
from musigain.nn.blocks import NodeInputs
from musigain.readers.annotations import values_by_node
from musigain.readers.sheet import Sheet
from musigain.storage.metadata import description
from musigain.training.splits import TRAIN, stratify
from musigain_labels.execution.jit import Array
from musigain_labels.ranks import TIE, percentile, rank

FEWEST_TARGETS = 10
LARGEST_LABEL = 1e300  # sums and differences of labels must stay finite


@dataclass(frozen=True)
class Targets:
    """The labelled nodes of the target types, in node order."""

    types: tuple[str, ...]
    nodes: Array
    label: Array
    group: Array  # the node's type; only nodes of one type are ever compared
    rank: Array  # within the group
    split: Array
    labelling: dict[str, Any] | None  # the options of `label`; None for the user's own labels
    other_nodes: Array  # labelled nodes that are not of the target types
    other_label: Array

    @property
    def is_efficiency(self) -> bool:
        return self.labelling is not None and self.labelling["metric"] == "efficiency"

    @property
    def tolerance(self) -> float:
        return _tie_tolerance(self.labelling)

    def of(self, split: int) -> Array:
        return np.flatnonzero(self.split == split)


def _tie_tolerance(labelling: dict[str, Any] | None) -> float:
    """Computed labels carry rounding errors. The user's own tie only when they are equal."""
    return TIE if labelling else 0


def check_count(count: int, types: tuple[str, ...]) -> None:
    if count < FEWEST_TARGETS:
        raise InputError(
            f"Training needs at least {FEWEST_TARGETS} labelled targets, to learn from pairs and to "
            f"validate, but {' and '.join(types)} has {count}. Rank so few by `musigain label`."
        )


def make_targets(graph: Graph, labels: Sheet, candidates: Array, settings: Settings) -> Targets:
    types = graph.node_types.take(candidates).names
    label = values_by_node(graph, labels, labels.numbers("label")[:, :1], types)[:, 0]
    if (is_too_large := np.abs(label) > LARGEST_LABEL).any():
        node = is_too_large.argmax()
        raise InputError(
            f"{labels.source} gives {graph.nodes['id'][node].as_py()!r} the label {label[node]:g}. "
            f"Labels must lie within ±{LARGEST_LABEL:g}. Leave a missing label blank."
        )
    nodes = candidates[np.isfinite(label[candidates])]
    check_count(len(nodes), types)
    is_other = np.isfinite(label)
    is_other[graph.of_types(types)] = False
    others = np.flatnonzero(is_other), label[is_other]
    label, group = label[nodes], graph.node_types.codes[nodes]
    labelling = _labelling(labels, graph)
    ranks = rank(label, group, _tie_tolerance(labelling))
    split = stratify(-ranks, group, graph.id_hash[nodes], settings)
    train = split == TRAIN
    if rank(-ranks[train], group[train]).max(initial=1) == 1:
        raise InputError(
            f"There is no order to learn among the {train.sum()} training node(s), as no two have "
            "different labels. Choose another target or metric, or hold out fewer nodes."
        )
    return Targets(types, nodes, label, group, ranks, split, labelling, *others)


def _labelling(labels: Sheet, graph: Graph) -> dict[str, Any] | None:
    """The options that `label` made this table with, or None if the labels are the user's own.

    An edited table keeps its metadata, so efficiency labels must still equal `own` plus `others`.
    """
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
        normal = ndtri(percentile(known, tolerance=targets.tolerance))
        value = np.interp(targets.label, known, normal)
    scale = earlier or Scale(
        float(value[train].mean()), float(value[train].std()), targets.is_efficiency and has_probes
    )
    return (value - scale.mean) / scale.deviation, scale
