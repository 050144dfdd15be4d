"""A ranking's accuracy on unseen targets and on all, against the best truth that can be had."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from musigain.graph import Graph
from musigain.ranking.metrics import evaluate
from musigain.ranking.targets import Targets
from musigain.training.splits import TEST
from musigain_labels import Runtime, efficiency_labels
from musigain_labels.execution.jit import Array
from musigain_labels.execution.streams import TRUTH_STREAM, seed_of

TRUTH_SOURCES = 4096


@dataclass(frozen=True)
class Evaluator:
    graph: Graph
    truth: Array  # for each of the targets
    source: str  # what the truth is, in words

    @classmethod
    def of(
        cls, graph: Graph, labels: pa.Table, targets: Targets, seed: int, runtime: Runtime
    ) -> "Evaluator":
        has_errors = targets.labelling is not None and "stderr" in labels.column_names
        is_exact = has_errors and not labels["stderr"].to_numpy().any()
        if is_exact or not targets.is_efficiency:
            return cls(graph, targets.label, "exact labels" if is_exact else "the labels")
        # Sampled labels would flatter a model that has learned their noise.
        nodes, seed = targets.nodes, seed_of(seed, TRUTH_STREAM)
        fresh = efficiency_labels(
            graph.adjacency, TRUTH_SOURCES, nodes=nodes, seed=seed, runtime=runtime
        )
        is_sampled = fresh.stderr[nodes].any()
        source = f"{TRUTH_SOURCES:,} independent sources" if is_sampled else "exact labels"
        return cls(graph, fresh.label[nodes], source)

    def __call__(self, targets: Targets, score: Array) -> list[dict[str, Any]]:
        """A row of measures for each type and set of targets. `score` is for each of the targets."""
        ties, degree = (a[targets.nodes] for a in (self.graph.id_hash, self.graph.adjacency.degree))
        results = []
        for code in np.unique(targets.group):
            of_type = targets.group == code
            for name, rows in {"unseen": of_type & (targets.split == TEST), "all": of_type}.items():
                if rows.any():
                    about = {"type": self.graph.node_types.names[code], "targets": name}
                    pair = score[rows].astype(np.float64), self.truth[rows]
                    measures = evaluate(*pair, ties[rows], degree[rows], targets.tolerance)
                    results.append(about | {"nodes": int(rows.sum())} | measures)
        return results
