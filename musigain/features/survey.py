"""All that features need to know of the whole graph. The rest, a node's neighbours can tell."""

from typing import NamedTuple

import numpy as np

from musigain.config.settings import FeatureSettings
from musigain.features.probes import Landmarks, summarise
from musigain.features.structure import ByNode, clustering, measure_structure
from musigain.graph import Graph
from musigain_labels import Runtime, probe

ProbeIds = tuple[tuple[str, ...], ...]  # each probe's sources, its landmark first


class Survey(NamedTuple):
    nodes: int
    measures: ByNode
    landmarks: Landmarks | None = None
    probe_ids: ProbeIds = ()


def survey(
    graph: Graph, settings: FeatureSettings, seed: int, keep: ProbeIds, runtime: Runtime
) -> Survey:
    adjacency = graph.adjacency
    basics = {"degree": adjacency.degree, "clustering": clustering(adjacency)}
    measures = {
        name: v.astype(np.float32) for name, v in (basics | {"cut off": graph.cut_off}).items()
    }
    if "structure" in settings.groups:
        measures |= measure_structure(adjacency)
    if "probes" not in settings.groups:
        return Survey(len(graph), measures)

    kept = graph.find([id_ for ids in keep for id_ in ids]).reshape(settings.probes, -1)
    probes = probe(adjacency, settings.probes, seed=seed, keep=kept, runtime=runtime)
    is_same = probes.sources[:, 0] == kept[:, 0] if keep else np.ones(settings.probes, bool)
    landmarks = Landmarks.of(probes, is_same)
    measures |= summarise(probes.loss, landmarks) | {"distance": probes.distance}
    ids = tuple(tuple(graph.nodes["id"].take(row).to_pylist()) for row in probes.sources)
    return Survey(len(graph), measures, landmarks, ids)
