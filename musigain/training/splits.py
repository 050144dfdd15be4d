"""Split the examples into training, validation and test sets."""

import numpy as np

from musigain.config.settings import Settings
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.execution.streams import SPLIT_STREAM

SPLITS = ("train", "val", "test")
TRAIN, VALIDATION, TEST = range(3)
GOLDEN = (5**0.5 - 1) / 2


def stratify(label: Array, group: Array, id_hash: Array, settings: Settings) -> Array:
    """Every group and range of labels is shared among the splits in the same proportions."""
    order = np.lexsort((id_hash, -label, group))
    start = np.random.default_rng(derive_key(settings.seed, SPLIT_STREAM)).random()
    # Steps of the golden ratio spread any run of nodes evenly over [0, 1).
    turn = order[np.argsort((start + GOLDEN * np.arange(len(order))) % 1)]
    validation = max(2, round(settings.training.validation * len(order)))
    test = round(settings.training.test * len(order))
    split = np.full(len(order), TRAIN, np.int8)
    split[turn[:validation]], split[turn[validation : validation + test]] = VALIDATION, TEST
    return split
