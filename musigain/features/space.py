"""The vocabularies and scaling that are fitted in training, stored, and never refitted to score."""

import logging
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from musigain.config.settings import FeatureSettings
from musigain.errors import InputError
from musigain.features.groups import Features, unscaled
from musigain.features.probes import bare_estimates
from musigain.features.structure import ByNode
from musigain.features.survey import ProbeIds, Survey, survey
from musigain.graph import Graph, Types
from musigain.nn.blocks import SELF_LOOP, UNKNOWN, Messages, NodeInputs
from musigain.nn.encoder import Sizes
from musigain.storage.journal import pack_json, unpack_json
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.tally import fingerprint

log = logging.getLogger(__name__)

MOST_TYPES = 32  # rarer types are treated as unknown
MOST_DEVIATIONS = 12.0  # so that one absurd value cannot swamp a node's neighbours


class Encoded(NamedTuple):
    """A graph as the network reads it. `inputs.prior` is still the probes' log loss."""

    inputs: NodeInputs
    messages: Messages
    estimates: ByNode  # the probes' estimates of the loss, before any learning


@dataclass(frozen=True)
class FeatureSpace:
    settings: FeatureSettings
    seed: int
    node_types: tuple[str, ...]
    edge_types: tuple[str, ...]
    columns: dict[str, int]  # the user's feature columns, and their widths
    probe_ids: ProbeIds = ()
    scaling: dict[str, tuple[float, float]] = field(default_factory=dict)  # mean and deviation

    @classmethod
    def unfitted(cls, graph: Graph, settings: FeatureSettings, seed: int) -> "FeatureSpace":
        settings = settings.given(sum(values.shape[1] for values in graph.features.values()))
        columns = graph.features if "columns" in settings.groups else {}
        widths = {name: values.shape[1] for name, values in columns.items()}
        return cls(
            settings, seed, _commonest(graph.node_types), _commonest(graph.edges.types), widths
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FeatureSpace":
        return cls(
            FeatureSettings(**stored["settings"]),
            stored["seed"],
            tuple(stored["node_types"]),
            tuple(stored["edge_types"]),
            stored["columns"],
            tuple(map(tuple, stored["probe_ids"])),
            {name: tuple(moments) for name, moments in stored["scaling"].items()},
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def sizes(self) -> Sizes:
        return Sizes(
            len(self.scaling), 1 + len(self.node_types), UNKNOWN + 1 + len(self.edge_types)
        )

    def fit(self, graph: Graph, runtime: Runtime) -> tuple["FeatureSpace", Encoded]:
        """Adopt this graph's probes, and fit the scaling of any feature that has none yet."""

        def compute() -> dict[str, Array]:
            space, (inputs, messages, estimates) = self._fit(graph, runtime)
            return (
                {"space": pack_json(space.to_json())}
                | inputs._asdict()
                | messages._asdict()
                | estimates
            )

        saved = runtime.once("Features", fingerprint(graph.fingerprint, repr(self)), compute)
        space = self.from_json(unpack_json(saved.pop("space")))
        inputs = NodeInputs(*map(saved.pop, NodeInputs._fields))
        messages = Messages(*map(saved.pop, Messages._fields))
        return space, Encoded(inputs, messages, dict(sorted(saved.items())))

    def _fit(self, graph: Graph, runtime: Runtime) -> tuple["FeatureSpace", Encoded]:
        found = self.survey(graph, runtime)
        if found.landmarks:
            all_known = np.ones(self.settings.probes, bool)
            found = found._replace(landmarks=found.landmarks._replace(is_trained_on=all_known))
        space = replace(self, probe_ids=found.probe_ids, scaling=dict(self.scaling))
        return space, space.encode(graph, found)

    def survey(self, graph: Graph, runtime: Runtime) -> Survey:
        self.check_columns(graph)
        for kind, new in self.unseen_types(graph).items():
            log.warning(
                "The model has not seen these %s types, and treats them alike: %s.",
                *(kind, ", ".join(new)),
            )
        return survey(graph, self.settings, self.seed, self.probe_ids, runtime)

    def check_columns(self, graph: Graph) -> None:
        for name, width in self.columns.items():
            if name not in graph.features or graph.features[name].shape[1] != width:
                raise InputError(
                    f"The model needs the feature column {name!r} with {width} value(s) for each "
                    "node. Read the catalogue with `model.reading` as its options."
                )

    def unseen_types(self, graph: Graph) -> dict[str, list[str]]:
        """By `node` and `edge`. With MOST_TYPES known, a new type cannot be told from a rare one."""
        kinds = (
            ("node", graph.node_types, self.node_types),
            ("edge", graph.edges.types, self.edge_types),
        )
        return {
            kind: new
            for kind, types, known in kinds
            if len(known) < MOST_TYPES and (new := sorted(set(types.names) - set(known)))
        }

    def encode(self, graph: Graph, survey: Survey) -> Encoded:
        """`graph` may be a part of the one surveyed, if the measures are of that part's nodes."""
        measures = survey.measures
        edge_types = Types(self.edge_types, _translate(graph.edges.types, self.edge_types))
        groups = unscaled(graph, survey, self.settings, edge_types, list(self.columns))
        estimates = bare_estimates(measures) if survey.landmarks else {}
        inputs = NodeInputs(
            np.column_stack(list(map(self._scale, groups))),
            _translate(graph.node_types, self.node_types),
            np.column_stack([np.log1p(measures["degree"]), measures["clustering"]]),
            measures.get("loss calibrated mean", np.zeros(len(graph), np.float32)),
            np.zeros(len(graph), np.int32),
            graph.id_hash.view(np.int64),
        )
        return Encoded(inputs, self._messages(graph), estimates)

    def _scale(self, features: Features) -> Array:
        names, values, weight = features
        for name, column in zip(names, values.T, strict=True):
            if name not in self.scaling:
                self.scaling[name] = (0.0, 1.0) if weight is None else _moments(column, weight)
        mean, deviation = np.array([self.scaling[name] for name in names]).T
        with np.errstate(over="ignore"):
            values -= mean
            values /= deviation
        np.clip(values, -MOST_DEVIATIONS, MOST_DEVIATIONS, out=values)
        values[np.isnan(values)] = 0
        return values.astype(np.float16, order="C")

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
    """Each item's index in the vocabulary, counting from 1, or 0 if its type is unknown."""
    place = {name: code for code, name in enumerate(vocabulary, 1)}
    return np.array([place.get(name, 0) for name in types.names], np.int32)[types.codes]


def _moments(values: Array, weight: float) -> tuple[float, float]:
    known = values[np.isfinite(values)].astype(np.float64)
    if len(known) == 0:
        return 0.0, 1.0
    # Scaling a constant by its rounding noise would make that noise a feature.
    is_constant = known.std() <= 1e-6 * max(1, abs(known.mean()))
    return float(known.mean()), 1.0 if is_constant else float(known.std() / weight)
