"""The vocabularies and scaling that are fitted in training, stored, and never refitted to score."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from musigain.blocks import SELF_LOOP, UNKNOWN, Messages, NodeInputs
from musigain.errors import InputError
from musigain.features.names import trigrams
from musigain.features.probes import probe_features
from musigain.features.structure import clustering, structure_features
from musigain.graph import Graph, Types
from musigain.nn.network import Sizes
from musigain.settings import FeatureSettings
from musigain_labels import Probes, Runtime, probe
from musigain_labels.compiled import Array

log = logging.getLogger(__name__)

MOST_TYPES = 32  # rarer types share the place of unknown ones
NAME_WEIGHT = 0.1  # at full weight, the network learns its training nodes by name
MOST_DEVIATIONS = 12.0  # so that one absurd value cannot swamp a node's neighbours


class Encoded(NamedTuple):
    """A graph as the network reads it. `inputs.prior` is still the probes' log loss."""

    inputs: NodeInputs
    messages: Messages


@dataclass(frozen=True)
class FeatureSpace:
    settings: FeatureSettings
    seed: int
    node_types: tuple[str, ...]
    edge_types: tuple[str, ...]
    columns: dict[str, int]  # the user's feature columns, and their widths
    probe_ids: tuple[str, ...] = ()
    scaling: dict[str, tuple[float, float]] | None = None  # each feature's mean and deviation

    @classmethod
    def fit(
        cls, graph: Graph, settings: FeatureSettings, seed: int, runtime: Runtime
    ) -> tuple["FeatureSpace", Encoded]:
        columns = graph.features if "columns" in settings.groups else {}
        widths = {name: values.shape[1] for name, values in columns.items()}
        space = cls(
            settings, seed, _commonest(graph.node_types), _commonest(graph.edges.types), widths
        )
        probes, scaling = space._probe(graph, runtime), dict[str, tuple[float, float]]()
        encoded = space._encode(graph, probes, scaling)
        ids = graph.nodes["id"].take(probes.sources).to_pylist() if probes else ()
        return replace(space, probe_ids=tuple(ids), scaling=scaling), encoded

    @property
    def sizes(self) -> Sizes:
        return Sizes(
            len(self.scaling or ()), 1 + len(self.node_types), UNKNOWN + 1 + len(self.edge_types)
        )

    def encode(self, graph: Graph, runtime: Runtime) -> Encoded:
        for name, width in self.columns.items():
            if name not in graph.features or graph.features[name].shape[1] != width:
                raise InputError(
                    f"The model needs the feature column {name!r} with {width} value(s) for each "
                    "node. Read the catalogue with `model.reading` as its options."
                )
        for kind, types, known in (
            ("node", graph.node_types, self.node_types),
            ("edge", graph.edges.types, self.edge_types),
        ):
            if len(known) < MOST_TYPES and (new := sorted(set(types.names) - set(known))):
                log.warning(
                    "The model has not seen these %s types, and treats them alike: %s.",
                    kind,
                    ", ".join(new),
                )
        return self._encode(graph, self._probe(graph, runtime), dict(self.scaling or {}))

    def _probe(self, graph: Graph, runtime: Runtime) -> Probes | None:
        if "probes" not in self.settings.groups:
            return None
        keep = graph.find(self.probe_ids)
        return probe(
            graph.adjacency,
            self.settings.probes,
            seed=self.seed,
            keep=keep[keep >= 0],
            runtime=runtime,
        )

    def _encode(
        self, graph: Graph, probes: Probes | None, scaling: dict[str, tuple[float, float]]
    ) -> Encoded:
        """Features that `scaling` lacks are fitted and added to it."""
        local = np.column_stack([np.log1p(graph.adjacency.degree), clustering(graph.adjacency)])
        prior, scaled = np.zeros(len(graph)), []
        for name, values in self._features(graph, probes, local):
            if name not in scaling:
                scaling[name] = _moments(values, NAME_WEIGHT if name.startswith("name ") else 1)
            mean, deviation = scaling[name]
            standard = np.clip((values - mean) / deviation, -MOST_DEVIATIONS, MOST_DEVIATIONS)
            scaled.append(np.nan_to_num(standard).astype(np.float16))
            prior = values if name == "probe loss mean" else prior
        node_type = _translate(graph.node_types, self.node_types)
        inputs = NodeInputs(np.column_stack(scaled), node_type, local.astype(np.float32), prior)
        return Encoded(inputs, self._messages(graph))

    def _features(
        self, graph: Graph, probes: Probes | None, local: Array
    ) -> Iterator[tuple[str, Array]]:
        """One at a time, so that only their compact form is ever held together."""
        if "paper" in self.settings.groups:
            for bucket, counts in enumerate(
                trigrams(graph.nodes["name"], self.settings.name_buckets).T
            ):
                yield f"name {bucket}", counts
            is_dated = "year" in graph.nodes.column_names
            year = graph.nodes["year"].to_numpy() if is_dated else np.full(len(graph), np.nan)
            yield from _with_presence("year", year[:, None].astype(np.float64))
            yield "degree", local[:, 0]
            types = _translate(graph.edges.types, self.edge_types)
            for code, name in enumerate(self.edge_types, 1):
                ends = np.concatenate(
                    [graph.edges.src[types == code], graph.edges.dst[types == code]]
                )
                yield f"degree by {name}", np.log1p(np.bincount(ends, minlength=len(graph)))
        for name in self.columns:
            yield from _with_presence(f"column {name}", graph.features[name].astype(np.float64))
        if "structure" in self.settings.groups:
            yield "clustering", local[:, 1]
            yield from structure_features(graph.adjacency, graph.cut_off).items()
        if probes:
            yield from probe_features(probes.loss, graph.adjacency).items()

    def _messages(self, graph: Graph) -> Messages:
        """A pair that is linked in several ways takes the first of its types."""
        src, dst, types = graph.edges
        first = np.append(True, (src[1:] != src[:-1]) | (dst[1:] != dst[:-1]))
        edge_type = UNKNOWN + _translate(types, self.edge_types)[first].astype(np.int8)
        upper = sparse.csr_array((edge_type, (src[first], dst[first])), shape=(len(graph),) * 2)
        both = (upper + upper.T).tocsr().sorted_indices()
        starts, nodes = both.indptr[:-1], np.arange(len(graph) + 1)
        return Messages(
            both.indptr + nodes,
            np.insert(both.indices.astype(np.int32), starts, nodes[:-1]),
            np.insert(both.data, starts, SELF_LOOP),
        )


def _commonest(types: Types) -> tuple[str, ...]:
    counts = types.counts()
    return tuple(sorted(sorted(counts, key=lambda name: -counts[name])[:MOST_TYPES]))


def _translate(types: Types, vocabulary: tuple[str, ...]) -> Array:
    """Each item's place in the vocabulary, from 1, or 0."""
    place = {name: code for code, name in enumerate(vocabulary, 1)}
    return np.array([place.get(name, 0) for name in types.names], np.int32)[types.codes]


def _with_presence(name: str, values: Array) -> Iterator[tuple[str, Array]]:
    for index, column in enumerate(values.T):
        yield f"{name} [{index}]", column
    yield f"{name} is known", np.asarray(np.isfinite(values).any(axis=1), np.float64)


def _moments(values: Array, weight: float) -> tuple[float, float]:
    known = values[np.isfinite(values)].astype(np.float64)
    if len(known) == 0:
        return 0.0, 1.0
    # Scaling a constant by its rounding noise would make that noise a feature.
    is_constant = known.std() <= 1e-9 * max(1, abs(known.mean()))
    return float(known.mean()), 1.0 if is_constant else float(known.std() / weight)
