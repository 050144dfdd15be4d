"""MUSIGAIN beside baselines and ablations, on the same labels, splits and budget."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.comparing.betweenness import betweenness
from musigain.comparing.contenders import Contender, choose
from musigain.config.presets import preset_settings
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.features.structure import pagerank
from musigain.graph import Graph, Names, as_tuple
from musigain.labelling.labels import ranked_nodes
from musigain.ranking.evaluator import Evaluator
from musigain.ranking.fitting import Preparation, prepare
from musigain.ranking.targets import Targets, make_targets
from musigain.readers.objects import as_sheet
from musigain.scoring.insight import layer_statistics
from musigain.storage.journal import pack_json, unpack_json
from musigain.storage.metadata import describe, description
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Inline
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)

TrialResult = tuple[
    Array | None, dict[str, Any]
]  # the targets' scores, and facts about the training
MEASURES = ("top_1", "top_3", "top_5", "top_10", "top_20", "ndcg_10", "spearman", "bridges_found")


def compare(
    graph: Graph,
    labels: Any,
    target: Names,
    against: Names = "baselines",
    *,
    seeds: int = 3,
    hide: Names = (),
    preset: str = "default",
    runtime: Runtime | None = None,
    **options: Any,
) -> pa.Table:
    """A row for each contender, seed, type and set of targets. The options are those of `train`.

    A seed draws the split, the probes and the first weights.
    """
    settings, runtime = preset_settings(preset).updated(options), runtime or Runtime()
    contenders, sheet = choose(as_tuple(against)), as_sheet(labels, "the labels")
    nodes = ranked_nodes(graph, target, hide)
    if seeds < 1:
        raise InputError("seeds must be at least 1.")
    targets = {
        seed: make_targets(graph, sheet, nodes, replace(settings, seed=seed))
        for seed in range(settings.seed, settings.seed + seeds)
    }
    evaluator = Evaluator.of(graph, sheet.table, targets[settings.seed], settings.seed, runtime)
    rows: list[dict[str, Any]] = []
    for contender, seed, (score, facts) in _Trials(graph, targets, settings, runtime).run(
        contenders
    ):
        if score is None:
            log.warning("%s diverged with seed %d, and is left out.", contender.name, seed)
            continue
        about = {"name": contender.name, "seed": seed}
        facts = dict.fromkeys(("seconds", "epochs", "cosine_by_layer")) | facts
        rows += [about | measures | facts for measures in evaluator(targets[seed], score)]
    order = [contender.name for contender in contenders]
    rows.sort(key=lambda row: (row["type"], order.index(row["name"]), row["seed"]))
    return describe(pa.Table.from_pylist(rows), truth=evaluator.source, graph=graph.fingerprint)


def summarise(results: pa.Table) -> pa.Table:
    """Each measure's mean over the seeds, and its standard deviation. It takes a task's results too."""
    keys = [key for key in ("type", "targets", "name") if key in results.column_names]
    measures = description(results).get("measures", MEASURES)
    numbers = {name: results[name].cast(pa.float64()) for name in (*measures, "seconds")}
    groups = pa.table({key: results[key] for key in keys} | numbers).group_by(
        keys, use_threads=False
    )
    spreads = [(name, "stddev", pc.VarianceOptions(ddof=1)) for name in measures]
    return groups.aggregate(
        [([], "count_all"), *((name, "mean") for name in numbers), *spreads]
    ).rename_columns({"count_all": "seeds"})


class _Trials:
    """Runs each contender with each seed, unless the journal has its outcome."""

    def __init__(
        self, graph: Graph, targets: dict[int, Targets], settings: Settings, runtime: Runtime
    ) -> None:
        self._graph = graph
        self._targets = targets
        self._settings = settings
        self._runtime = runtime
        self._last: tuple[object, Preparation, Any] | None = None
        self._betweenness = lru_cache(1)(lambda: betweenness(graph, runtime))

    def run(self, contenders: list[Contender]) -> Iterator[tuple[Contender, int, TrialResult]]:
        journal, missing = self._runtime.journal, list[tuple[Contender, Settings, str]]()
        # Contenders with the same features follow one another, so that those are computed once.
        contenders = sorted(contenders, key=lambda c: repr(c.changes.get("features", "")))
        for seed, targets in self._targets.items():
            for contender in contenders:
                settings = self._settings.updated(contender.changes | {"seed": seed})
                about = repr((settings, contender.kind, targets.labelling))
                labels = targets.nodes, targets.label, targets.other_label
                key = fingerprint("trial", self._graph.fingerprint, about, *labels)
                if contender.kind not in ("network", "trees"):
                    if (score := self._untrained(contender.kind, settings)) is not None:
                        yield contender, seed, (score[targets.nodes], {})
                elif saved := journal and journal.load(key):
                    yield contender, seed, (saved["score"], unpack_json(saved["facts"]))
                else:
                    missing.append((contender, settings, key))

        log.info("Trials: %d to run.", len(missing))
        calls = ((self._prepared(s)[1], c.kind, s) for c, s, _ in missing)
        outcomes = self._runtime.workers.for_torch().starmap(_train, calls)
        for done, (contender, settings, key) in enumerate(missing):
            self._runtime.progress("Trials", done, len(missing))
            score, facts = next(outcomes)
            if journal and score is not None:
                journal.save(key, {"score": score, "facts": pack_json(facts)})
            yield contender, settings.seed, (score, facts)

    def _prepared(self, settings: Settings) -> tuple[Preparation, Any]:
        """And its handle. Most contenders can share the last one's."""
        needs = settings.features, settings.seed, settings.training.other_types
        if self._last is None or self._last[0] != needs:
            part, runtime = np.zeros(len(self._graph), np.int32), Runtime(self._runtime.workers)
            prepared = prepare(self._graph, self._targets[settings.seed], settings, part, runtime)
            self._last = needs, prepared, runtime.workers.put(prepared)
        return self._last[1:]

    def _untrained(self, name: str, settings: Settings) -> Array | None:
        """None for the probes' estimates, where the job has no probes."""
        if name == "degree":
            return self._graph.adjacency.degree
        if name == "pagerank":
            return pagerank(self._graph.adjacency)
        if name == "betweenness":
            return self._betweenness()
        return self._prepared(settings)[0].encoded.estimates.get(name)


def _train(prepared: Preparation, kind: str, settings: Settings) -> TrialResult:
    prepared = replace(prepared, problem=replace(prepared.problem, settings=settings))
    nodes, runtime = prepared.targets.nodes, Runtime(Inline())
    if kind == "trees":
        from musigain.comparing.trees import tree_scores

        started = time.perf_counter()
        scores = tree_scores(prepared.problem, prepared.ranking, nodes)
        return scores, {"seconds": time.perf_counter() - started}
    try:
        history = prepared.train(runtime)
    except FloatingPointError:
        return None, {}
    model, layers = prepared.model(history), list[dict[str, Any]]()
    partitioned = model.partitioned(prepared.encoded, nodes, prepared.problem.part)
    return model.logits(partitioned, runtime, layer_statistics(model.space.node_types, layers)), {
        "seconds": sum(epoch.seconds for epoch in history.epochs),
        "epochs": len(history.epochs) - 1,
        "cosine_by_layer": [layer["cosine"] for layer in layers],
    }
