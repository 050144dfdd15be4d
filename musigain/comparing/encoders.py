"""Several encoders on one task, with the same splits and budget."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from musigain.comparing.contenders import encoder_settings
from musigain.comparing.trials import Train, TrialResult, Trials
from musigain.config.options import Count, validated
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph, Names
from musigain.storage.journal import pack_json, unpack_json
from musigain.storage.metadata import describe
from musigain.tasks.dataset import TaskDataset, TaskInputs
from musigain.tasks.prediction import fit_predict, make_dataset, task_inputs
from musigain.training.splits import TEST
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Inline
from musigain_labels.execution.tally import fingerprint


@validated
def compare_encoders(
    graph: Graph,
    task: str,
    labels: Any = None,
    against: Names = "baselines",
    *,
    seeds: Count = 3,
    target: Names = (),
    values: Names = (),
    runtime: Runtime | None = None,
    **options: Any,
) -> pa.Table:
    """A row of test metrics for each encoder and seed. The other arguments are those of `predict`."""
    contenders = encoder_settings(against, task, options)
    inputs = task_inputs(task, labels, target, values=values)
    return EncoderTrials(graph, inputs, contenders, seeds).run(runtime or Runtime())


class EncoderTrials(Trials):
    def __init__(
        self, graph: Graph, inputs: TaskInputs, contenders: dict[str, Settings], seeds: int
    ) -> None:
        super().__init__(contenders, seeds)

        @lru_cache(1)
        def dataset(seed: int) -> TaskDataset:
            made = make_dataset(graph, inputs, replace(self.first, seed=seed))
            if len(made.task.rows_in(TEST)) == 0:
                raise InputError("A comparison needs test examples, and this split leaves none.")
            return made

        self.dataset = dataset
        self._about = {"task": inputs.task, "metric": dataset(self.first.seed).task.metric}

    def key(self, name: str, settings: Settings) -> str:
        return fingerprint("trial", self.dataset(settings.seed).key(settings))

    def training(self, name: str, settings: Settings) -> tuple[Train, TaskDataset]:
        return _train, self.dataset(settings.seed)

    def rows(self, result: TrialResult, seed: int) -> list[dict[str, Any]]:
        return [unpack_json(result["outcome"])]

    def run(self, runtime: Runtime) -> pa.Table:
        results = super().run(runtime)
        metrics = results.drop_columns(["name", "seed", "seconds", "epochs"]).column_names
        return describe(results, **self._about, measures=metrics)


def _train(dataset: TaskDataset, settings: Settings) -> TrialResult:
    metrics = fit_predict(dataset, settings, Runtime(Inline())).metrics
    epochs = metrics["training"]["epochs"]
    seconds = sum(epoch["seconds"] for epoch in epochs)
    return {"outcome": pack_json(metrics["test"] | {"seconds": seconds, "epochs": len(epochs) - 1})}
