"""Several encoders on one task, with the same splits and budget."""

import logging
from typing import Any

import pyarrow as pa

from musigain.config.presets import TANGNN_PEERS, TANGNN_VARIANTS, preset_settings
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph, Names, as_tuple
from musigain.storage.journal import pack_json, unpack_json
from musigain.storage.metadata import describe
from musigain.tasks.dataset import TaskDataset
from musigain.tasks.prediction import gather, key_of, pose, solve
from musigain.training.splits import TEST
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Inline
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)

PEERS = (*TANGNN_PEERS, "graphsage", "gin")
GROUPS = {"baselines": (*TANGNN_VARIANTS, *PEERS), "variants": (*TANGNN_VARIANTS,), "peers": PEERS}


def choose_encoders(names: Names) -> tuple[str, ...]:
    return as_tuple([one for name in as_tuple(names) for one in GROUPS.get(name, (name,))])


def encoder_settings(encoder: str, task: str, options: dict[str, Any]) -> Settings:
    """A sweep of m must not give the baselines a Top-m branch."""
    usual = preset_settings("default", encoder, task)
    settings = usual.updated(options)
    return settings if usual.network.top_m else settings.updated({"network": {"top_m": 0}})


def compare_encoders(
    graph: Graph,
    task: str,
    labels: Any = None,
    against: Names = "baselines",
    *,
    seeds: int = 3,
    target: Names = (),
    values: Names = (),
    runtime: Runtime | None = None,
    **options: Any,
) -> pa.Table:
    """A row of test measures for each encoder and seed. The rest is as in `predict`."""
    runtime, names = runtime or Runtime(), choose_encoders(against)
    if seeds < 1 or not names:
        raise InputError("A comparison needs at least one seed and one encoder.")
    settings = {name: encoder_settings(name, task, options) for name in names}
    given, first, rows = gather(task, labels, target, None, values), settings[names[0]], []
    for seed in range(first.seed, first.seed + seeds):
        dataset = pose(graph, task, given, first.updated({"seed": seed}))
        if len(dataset.task.of(TEST)) == 0:
            raise InputError("A comparison needs test examples, and this split leaves none.")
        trials = {name: settings[name].updated({"seed": seed}) for name in names}
        rows += _run(dataset, trials, runtime, f"Trials with seed {seed}")
    rows.sort(key=lambda row: names.index(row["name"]))
    if not rows:
        raise FloatingPointError("Every encoder diverged. Lower training.learning_rate.")
    results = pa.Table.from_pylist(rows)
    measures = results.column_names[2:-2]
    return describe(results, task=task, metric=dataset.task.metric, measures=measures)


def _run(
    dataset: TaskDataset, trials: dict[str, Settings], runtime: Runtime, title: str
) -> list[Any]:
    journal, workers = runtime.journal, runtime.workers.for_torch()
    keys = {name: fingerprint("trial", key_of(dataset, trial)) for name, trial in trials.items()}
    saved = {name: journal and journal.load(key) for name, key in keys.items()}
    missing = [trial for name, trial in trials.items() if not saved[name]]
    outcomes, rows = workers.map(_trial, workers.put(dataset), missing), []
    for done, (name, trial) in enumerate(trials.items()):
        runtime.progress(title, done, len(trials))
        outcome = unpack_json(found["outcome"]) if (found := saved[name]) else next(outcomes)
        if outcome is None:
            log.warning("%s diverged with seed %d, and is left out.", name, trial.seed)
            continue
        if journal and not found:
            journal.save(keys[name], {"outcome": pack_json(outcome)})
        rows.append({"name": name, "seed": trial.seed} | outcome)
    return rows


def _trial(dataset: TaskDataset, settings: Settings) -> dict[str, float] | None:
    try:
        metrics = solve(dataset, settings, Runtime(Inline())).metrics
    except FloatingPointError:
        return None
    epochs = metrics["training"]["epochs"]
    seconds = sum(epoch["seconds"] for epoch in epochs)
    return metrics["test"] | {"seconds": seconds, "epochs": len(epochs) - 1}
