"""What the two tasks on pairs of nodes share: the graph must not show the answers that it asks for.

Validation and test pairs are always hidden. Training pairs are dealt into folds, and a step sees the
graph, and features made from it, without its own fold. Only the Top-m lists are those of all folds.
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


class Dealt(NamedTuple):
    split: Array
    fold: Array  # −1 outside training

    def shown(self) -> list[Array]:
        """Masks of the pairs that may be seen: when scoring, and then in each fold's steps."""
        is_train = self.split == TRAIN
        return [is_train, *(is_train & (self.fold != fold) for fold in range(FOLDS))]


def pair_keys(pairs: Array) -> Array:
    """Equal for a pair and its reverse."""
    return pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1)


def deal(
    graph: Graph, pairs: Array, kinds: Array, settings: Settings, given: Array | None = None
) -> Dealt:
    """All the rows of a pair, in either direction, go together: to the latest split `given` to one."""
    order = np.argsort(kinds, kind="stable")
    _, first, pair = np.unique(pair_keys(pairs[order]), return_index=True, return_inverse=True)
    first, pair = order[first], pair[np.argsort(order)]
    hashes = graph.id_hash[pairs[first]].sum(axis=1)
    if given is None:
        split = stratify(np.zeros(len(first)), kinds[first], hashes, settings)
    else:
        split = np.full(len(first), UNUSED, np.int8)
        np.maximum.at(split, pair, given)
    check_splits(split, "linked pairs")
    fold, train = np.full(len(split), -1, np.int8), np.flatnonzero(split == TRAIN)
    fold[train[np.argsort(hashes[train])]] = np.arange(len(train)) % FOLDS
    return Dealt(split[pair], fold[pair])


def edge_pairs(graph: Graph) -> Array:
    return np.column_stack([graph.edges.src, graph.edges.dst])


def pair_identity(graph: Graph, pairs: Array) -> dict[str, pa.ChunkedArray]:
    return {end: graph.nodes["id"].take(pairs[:, k]) for k, end in enumerate(("src", "dst"))}
