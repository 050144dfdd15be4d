"""Whether a model still ranks tonight's catalogue as fresh labels do."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.graph import Graph
from musigain.labelling.labels import by_node, label, lacks_errors
from musigain.ranking.provenance import Provenance
from musigain_labels import Runtime
from musigain_labels.execution.streams import AUDIT_STREAM, seed_of
from musigain_labels.ranks import TOP_SHARE, rank, top_size

SURE = 2  # standard errors


@dataclass(frozen=True)
class Verdict:
    """Shares of one type's top 5% by the model."""

    agreement: float  # also in the top 5% of the fresh labels, which have errors of their own
    surely_wrong: float  # below it by more than those errors
    allowed: float  # 1 where the audit could not tell a drift
    drifted: bool


def audit(
    graph: Graph,
    scores: pa.Table,
    provenance: Provenance,
    sources: int,
    tolerance: float,
    seed: int,
    runtime: Runtime,
) -> dict[str, Verdict]:
    """The model may be as wrong as it was in training, plus `tolerance`, plus chance."""
    assert provenance.labelling is not None
    seed, ranked = seed_of(seed, AUDIT_STREAM), by_node(graph, scores, "rank")
    types = pc.unique(scores["type"]).to_pylist()
    fresh = label(graph, types, sources=sources, seed=seed, runtime=runtime, **provenance.labelling)
    truth, stderr = by_node(graph, fresh, "label"), np.nan_to_num(by_node(graph, fresh, "stderr"))
    verdicts = {}
    for name in types:
        nodes = graph.of_types(name)
        nodes = nodes[np.isfinite(ranked[nodes])]
        accuracy = provenance.accuracy.get(name, min(provenance.accuracy.values()))
        size = top_size(len(nodes), TOP_SHARE)
        picks = np.lexsort((graph.id_hash[nodes], ranked[nodes]))[:size]
        is_outside = rank(truth[nodes])[picks] > size
        boundary = np.partition(truth[nodes], -size)[-size]
        is_sure = (truth + SURE * stderr)[nodes[picks]] < boundary
        expected = min(1, 1 - accuracy + tolerance)
        allowed = min(1, expected + SURE * sqrt(expected * (1 - expected) / size))
        allowed = 1 if lacks_errors(fresh, provenance.labelling) else allowed
        wrong = float(np.mean(is_outside & is_sure))
        verdicts[name] = Verdict(float(1 - is_outside.mean()), wrong, allowed, wrong > allowed)
    return verdicts
