"""A run's accuracy, beside what needs no training."""

from typing import Any

import numpy as np
import pyarrow as pa

from musigain.evaluation import evaluate
from musigain.features.probes import bare_estimates
from musigain.graph import Graph
from musigain.training.fitting import Preparation
from musigain.training.targets import TEST
from musigain_labels import Runtime, efficiency_labels, probe
from musigain_labels.compiled import Array

TRUTH_SOURCES = 4096


def measure(
    prepared: Preparation, labels: pa.Table, scores: pa.Table, runtime: Runtime
) -> dict[str, Any]:
    graph, targets, settings = prepared.graph, prepared.targets, prepared.problem.settings
    model = np.full(len(graph), -np.inf)
    model[graph.find(scores["id"])] = -scores["rank"].to_numpy()
    probes = probe(graph.adjacency, settings.features.probes, seed=settings.seed, runtime=runtime)
    rankers = {"MUSIGAIN": model, **bare_estimates(probes.loss), "degree": graph.adjacency.degree}

    errors = labels["stderr"].to_numpy() if "stderr" in labels.column_names else np.full(1, np.nan)
    truth, source = targets.label, "the labels" if errors.any() else "exact labels"
    if targets.is_efficiency and errors.any():
        # Sampled labels would flatter a model that has learned their noise.
        fresh = efficiency_labels(
            graph.adjacency, TRUTH_SOURCES, seed=settings.seed ^ 1 << 62, runtime=runtime
        )
        truth = fresh.label[targets.nodes]
        source = f"{TRUTH_SOURCES:,} independent sources" if fresh.stderr.any() else "exact labels"

    accuracy: dict[str, dict[str, Any]] = {}
    for code in np.unique(targets.group):
        of_type = targets.group == code
        sets = {"unseen": of_type & (targets.split == TEST), "all": of_type}
        accuracy[graph.node_types.names[code]] = {
            name: _compare(graph, rankers, targets.nodes[rows], truth[rows])
            for name, rows in sets.items()
            if rows.any()
        }
    return {"truth": source, "accuracy": accuracy}


def _compare(graph: Graph, rankers: dict[str, Array], nodes: Array, truth: Array) -> dict[str, Any]:
    results = {
        name: evaluate(score[nodes], truth, graph.id_hash[nodes]) for name, score in rankers.items()
    }
    return {"nodes": len(nodes), "rankers": results}
