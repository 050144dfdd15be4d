"""Nodes of other types as extra training examples: the probes' error depends little on the type."""

import numpy as np

from musigain.features.probes import label_log_loss
from musigain.ranking.loss import Truth, top_weight
from musigain.ranking.targets import Scale, Targets
from musigain.ranking.task import Labelled
from musigain.training.splits import TRAIN
from musigain_labels.ranks import rank

MOST_EXAMPLES = 4096  # extra examples help only where there are few targets
LOWEST, HIGHEST = 0.6, 0.99  # percentiles among the targets
WEIGHT, WEIGHT_ABOVE_HIGHEST = 0.6, 0.2  # relative to a target's weight
GROUP = -1  # they make pairs with one another, but not with targets


def with_other_types(train: Labelled, targets: Targets, scale: Scale, graph_nodes: int) -> Labelled:
    """Add the nodes whose labels are near the top targets'. Only efficiency compares across types."""
    known = np.sort(targets.label[targets.of(TRAIN)])
    percentile = known.searchsorted(targets.other_label) / len(known)
    weight = top_weight(percentile) * np.where(percentile > HIGHEST, WEIGHT_ABOVE_HIGHEST, WEIGHT)
    rows = np.argsort(-weight, kind="stable")[:MOST_EXAMPLES]
    rows = rows[percentile[rows] > LOWEST]
    label = targets.other_label[rows]
    value = (label_log_loss(label, graph_nodes) - scale.mean) / scale.deviation
    truth = Truth(value, rank(label), weight[rows], np.full(len(rows), GROUP))
    joined = (
        np.concatenate([a, b], dtype=a.dtype) for a, b in zip(train.truth, truth, strict=True)
    )
    return Labelled(np.concatenate([train.nodes, targets.other_nodes[rows]]), Truth(*joined))
