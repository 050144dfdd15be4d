"""Splits for link prediction and edge classification, in which the graph must not reveal the labels.

Validation and test pairs are always hidden. Training pairs are divided into folds, and a step sees
the graph and its features without its own fold. Only the Top-m lists are built from all folds.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from musigain.config.settings import Settings
from musigain.graph import Graph
from musigain.tasks.dataset import UNUSED, check_splits
from musigain.tasks.supervised import FOLDS
from musigain.training.splits import TRAIN, stratify
from musigain_labels.execution.jit import Array


class PairSplits(NamedTuple):
    split: Array
    fold: Array  # −1 outside training

    def visible(self) -> list[Array]:
        """Masks of the pairs that the network may see: one for scoring, then one for each fold."""
        is_train = self.split == TRAIN
        return [is_train, *(is_train & (self.fold != fold) for fold in range(FOLDS))]


def pair_keys(pairs: Array) -> Array:
    """Equal for a pair and its reverse."""
    return pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1)


def split_pairs(
    graph: Graph, pairs: Array, classes: Array, settings: Settings, given: Array | None = None
) -> PairSplits:
    """All rows of a pair, in either direction, share a split.

    Where the `given` splits of a pair differ, test wins over validation, and that over training.
    """
    order = np.argsort(classes, kind="stable")
    _, first, pair = np.unique(pair_keys(pairs[order]), return_index=True, return_inverse=True)
    first, pair = order[first], pair[np.argsort(order)]
    hashes = graph.id_hash[pairs[first]].sum(axis=1)
    if given is None:
        split = stratify(np.zeros(len(first)), classes[first], hashes, settings)
    else:
        split = np.full(len(first), UNUSED, np.int8)
        np.maximum.at(split, pair, given)
    check_splits(split, "linked pairs")
    fold, train = np.full(len(split), -1, np.int8), np.flatnonzero(split == TRAIN)
    fold[train[np.argsort(hashes[train])]] = np.arange(len(train)) % FOLDS
    return PairSplits(split[pair], fold[pair])


def edge_pairs(graph: Graph) -> Array:
    return np.column_stack([graph.edges.src, graph.edges.dst])


def pair_identity(graph: Graph, pairs: Array) -> dict[str, pa.ChunkedArray]:
    return {end: graph.nodes["id"].take(pairs[:, k]) for k, end in enumerate(("src", "dst"))}
