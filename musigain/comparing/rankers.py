"""MUSIGAIN beside baselines and ablations, on the same labels, splits and budget."""

import time
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from musigain.comparing.betweenness import betweenness
from musigain.comparing.contenders import CONTENDERS, ranker_settings
from musigain.comparing.trials import Train, TrialResult, Trials
from musigain.config.options import Count, validated
from musigain.config.presets import preset_settings
from musigain.config.settings import Settings
from musigain.features.measures import pagerank
from musigain.graph import Graph, Names
from musigain.labelling.labels import ranked_nodes
from musigain.ranking.evaluator import Evaluator
from musigain.ranking.fitting import Preparation, prepare
from musigain.ranking.targets import make_targets
from musigain.readers.objects import as_sheet
from musigain.readers.sheet import Sheet
from musigain.scoring.insight import layer_statistics
from musigain.storage.journal import pack_json, unpack_json
from musigain.storage.metadata import describe
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Inline
from musigain_labels.execution.tally import fingerprint


@validated
def compare(
    graph: Graph,
    labels: Any,
    target: Names,
    against: Names = "baselines",
    *,
    seeds: Count = 3,
    hide: Names = (),
    preset: str = "default",
    runtime: Runtime | None = None,
    **options: Any,
) -> pa.Table:
    """A row for each contender, seed, type and set of targets. The options are those of `train`.

    A seed draws the split, the probes and the initial weights.
    """
    settings, runtime = preset_settings(preset).updated(options), runtime or Runtime()
    contenders, sheet = ranker_settings(against, settings), as_sheet(labels, "the labels")
    trials = _RankerTrials(
        graph, sheet, ranked_nodes(graph, target, hide), contenders, seeds, runtime
    )
    return describe(trials.run(runtime), truth=trials.evaluator.source, graph=graph.fingerprint)


class _RankerTrials(Trials):
    """A trial's result holds the targets' scores, and facts about the training if there was any."""

    def __init__(
        self,
        graph: Graph,
        labels: Sheet,
        nodes: Array,
        contenders: dict[str, Settings],
        seeds: int,
        runtime: Runtime,
    ) -> None:
        super().__init__(contenders, seeds)
        self._graph, self._runtime, seed = graph, runtime, self.first.seed
        self._targets = {
            k: make_targets(graph, labels, nodes, replace(self.first, seed=k)) for k in self.seeds
        }
        self.evaluator = Evaluator.of(graph, labels.table, self._targets[seed], seed, runtime)
        self._last: tuple[object, Preparation] | None = None

    def key(self, name: str, settings: Settings) -> str:
        targets = self._targets[settings.seed]
        about = repr((settings, CONTENDERS[name].kind, targets.labelling))
        labels = targets.nodes, targets.label, targets.other_label
        return fingerprint("trial", self._graph.fingerprint, about, *labels)

    def training(self, name: str, settings: Settings) -> tuple[Train, Preparation]:
        train = _train_trees if CONTENDERS[name].kind == "trees" else _train_network
        return train, self._prepared(settings)

    def untrained(self, name: str, settings: Settings) -> TrialResult | None:
        if CONTENDERS[name].kind != "untrained":
            return None
        if name == "degree":
            score = self._graph.adjacency.degree
        elif name == "pagerank":
            score = pagerank(self._graph.adjacency)
        elif name == "betweenness":
            score = self._betweenness
        elif estimates := self._prepared(settings).encoded.estimates:
            score = estimates[name]
        else:
            return {}  # without probes there are no estimates, and so no rows
        return _result(score[self._targets[settings.seed].nodes])

    def rows(self, result: TrialResult, seed: int) -> list[dict[str, Any]]:
        if not result:
            return []
        facts = {"seconds": None, "epochs": None, "cosine_by_layer": None}
        facts |= unpack_json(result["facts"])
        return [row | facts for row in self.evaluator(self._targets[seed], result["score"])]

    @cached_property
    def _betweenness(self) -> Array:
        return betweenness(self._graph, self._runtime)

    def _prepared(self, settings: Settings) -> Preparation:
        """The features and the split. Most trials reuse those of the one before."""
        needs = settings.features, settings.seed, settings.training.other_types
        if self._last is None or self._last[0] != needs:
            part, runtime = np.zeros(len(self._graph), np.int32), Runtime(self._runtime.workers)
            prepared = prepare(self._graph, self._targets[settings.seed], settings, part, runtime)
            self._last = needs, prepared
        return self._last[1]


def _result(score: Array, **facts: Any) -> TrialResult:
    return {"score": score, "facts": pack_json(facts)}


def _train_trees(prepared: Preparation, settings: Settings) -> TrialResult:
    from musigain.comparing.trees import tree_scores

    started = time.perf_counter()
    scores = tree_scores(prepared.problem, prepared.ranking, prepared.targets.nodes)
    return _result(scores, seconds=time.perf_counter() - started)


def _train_network(prepared: Preparation, settings: Settings) -> TrialResult:
    prepared = replace(prepared, problem=replace(prepared.problem, settings=settings))
    nodes, runtime = prepared.targets.nodes, Runtime(Inline())
    history = prepared.train(runtime)
    model, layers = prepared.model(history), list[dict[str, Any]]()
    partitioned = model.partitioned(prepared.encoded, nodes, prepared.problem.part)
    scores = model.logits(partitioned, runtime, layer_statistics(model.space.node_types, layers))
    return _result(
        scores,
        seconds=sum(epoch.seconds for epoch in history.epochs),
        epochs=len(history.epochs) - 1,
        cosine_by_layer=[layer["cosine"] for layer in layers],
    )
