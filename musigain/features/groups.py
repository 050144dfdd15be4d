"""The features of each group, before scaling. NaN stands for a value that is not known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from musigain.config.settings import FeatureSettings
from musigain.features.names import trigrams
from musigain.features.probes import landmark_features, probe_features
from musigain.features.structure import ByNode, structure_features
from musigain.features.survey import Survey
from musigain.graph import Graph, Types
from musigain_labels.execution.jit import Array

NAME_WEIGHT = 0.1  # at full weight, the network memorises its training nodes by name


class Features(NamedTuple):
    names: list[str]
    values: Array  # [nodes, names] float32, which the receiver may overwrite
    weight: float | None = 1.0  # the deviation to scale them to; None leaves them as they are

    @classmethod
    def named(cls, prefix: str, by_name: ByNode) -> "Features":
        values = np.array(list(by_name.values()), np.float32).T
        return cls([prefix + name for name in by_name], values)

    @classmethod
    def numbered(cls, name: str, values: Array, weight: float | None = 1.0) -> "Features":
        return cls([f"{name} [{index}]" for index in range(values.shape[1])], values, weight)


def unscaled(
    graph: Graph, survey: Survey, settings: FeatureSettings, edge_types: Types, columns: list[str]
) -> Iterator[Features]:
    """Yields a few features at a time, so that the whole matrix is only ever held in float16."""
    measures, landmarks = survey.measures, survey.landmarks
    if "paper" in settings.groups:
        names = trigrams(graph.nodes["name"], settings.name_buckets)
        yield Features.numbered("name", names, NAME_WEIGHT)
        is_dated = "year" in graph.nodes.column_names
        year = graph.nodes["year"].to_numpy() if is_dated else np.full(len(graph), np.nan)
        yield from _with_presence("year", year[:, None])
        yield Features.named("degree", _degrees(graph, measures["degree"], edge_types))
    for name in columns:
        yield from _with_presence(f"column {name}", graph.features[name])
    if "structure" in settings.groups:
        yield Features.named("", structure_features(graph.adjacency, measures, survey.nodes))
    if landmarks:
        yield Features.named("probe ", probe_features(graph.adjacency, measures, landmarks))
    if landmarks and settings.landmarks:
        yield Features.numbered("landmark", landmark_features(measures["distance"], landmarks))


def _with_presence(name: str, values: Array) -> Iterator[Features]:
    # Standardised, the rarest words in a bag of words would drown the rest.
    is_bag = values.shape[1] > 1 and not ((values != 0) & (values != 1) & np.isfinite(values)).any()
    yield Features.numbered(name, values.astype(np.float32), None if is_bag else 1.0)
    yield Features.named(name, {" is known": np.asarray(np.isfinite(values).any(axis=1))})


def _degrees(graph: Graph, degree: Array, edge_types: Types) -> ByNode:
    degrees = {"": np.log1p(degree)}
    for code, name in enumerate(edge_types.names, 1):
        of_type = edge_types.codes == code
        ends = np.concatenate([graph.edges.src[of_type], graph.edges.dst[of_type]])
        degrees[f" by {name}"] = np.log1p(np.bincount(ends, minlength=len(graph)), dtype=np.float32)
    return degrees
