"""The one pass over the whole graph. After it, a node's features need only its neighbours."""

from typing import NamedTuple

import numpy as np

from musigain.config.settings import FeatureSettings
from musigain.features.measures import MEASURES
from musigain.features.probes import Landmarks, summarise
from musigain.features.structure import ByNode
from musigain.graph import Graph
from musigain_labels import Runtime, probe

ProbeIds = tuple[tuple[str, ...], ...]  # each probe's sources, its landmark first


class Survey(NamedTuple):
    """Every node's structural measures, and what the probes found of it."""

    nodes: int
    measures: ByNode
    landmarks: Landmarks | None = None
    probe_ids: ProbeIds = ()


def survey(
    graph: Graph, settings: FeatureSettings, seed: int, keep: ProbeIds, runtime: Runtime
) -> Survey:
    """`keep` holds a trained model's probes, which are reused if they are still in the graph."""
    adjacency = graph.adjacency
    measures = {
        name: measure.of_graph(graph).astype(np.float32)
        for name, measure in MEASURES.items()
        if measure.group in (None, *settings.groups)
    }
    if "probes" not in settings.groups:
        return Survey(len(graph), measures)

    kept = graph.find([id_ for ids in keep for id_ in ids]).reshape(settings.probes, -1)
    probes = probe(adjacency, settings.probes, seed=seed, keep=kept, runtime=runtime)
    is_same = probes.sources[:, 0] == kept[:, 0] if keep else np.ones(settings.probes, bool)
    landmarks = Landmarks.of(probes, is_same)
    measures |= summarise(probes.loss, landmarks) | {"distance": probes.distance}
    ids = tuple(tuple(graph.nodes["id"].take(row).to_pylist()) for row in probes.sources)
    return Survey(len(graph), measures, landmarks, ids)
