"""Settings and shorthands that tests of several packages share."""

import numpy as np

from musigain.config.settings import Settings
from musigain.ranking.fitting import prepare
from musigain.ranking.targets import make_targets
from musigain.readers.sheet import Sheet
from musigain_labels import Runtime

# Six layers, so that two of them skip.
SMALL = {
    "features": {"probes": 8},
    "network": {"layers": 6, "head": (32,), "dropout": 0.1},
    "training": {"epochs": 4, "batch": 64, "steps_per_epoch": 6},
}


def prepare_small(graph, labels, target="song", parts=1, **changes):
    settings = Settings().updated(SMALL).updated(changes)
    targets = make_targets(graph, Sheet.of(labels, "labels"), graph.of_types(target), settings)
    return prepare(graph, targets, settings, np.arange(len(graph)) % parts, Runtime())


def by_id(table, column):
    return dict(zip(table["id"].to_pylist(), table[column].to_pylist(), strict=True))


def in_id_order(table, column):
    return table.sort_by("id")[column].to_numpy()


def ignore_progress(task, done, total):
    pass
