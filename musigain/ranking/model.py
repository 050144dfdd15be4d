"""A trained model: what it holds, how it scores, and how it is stored."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy
from scipy.special import expit

from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.labelling.labels import ranked_nodes
from musigain.nn.network import Network
from musigain.partition.assignment import default_parts, partition
from musigain.partition.shards import PartitionedGraph
from musigain.ranking.calibration import Calibration
from musigain.ranking.provenance import FORMAT_VERSION, Provenance, checksum, read_model_json
from musigain.ranking.targets import Scale
from musigain.scoring.layers import LayerHook, score_nodes
from musigain.storage.location import Location, PathLike
from musigain.storage.metadata import describe
from musigain.training.checkpoint import as_arrays, as_tensors
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.ranks import percentile, rank


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    settings: Settings
    provenance: Provenance
    space: FeatureSpace
    scale: Scale
    calibration: Calibration
    network: Network

    def __repr__(self) -> str:
        return f"Model(target={self.provenance.target}, {self.settings.network})"

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_graph` that its catalogue was read with."""
        return self.provenance.reading

    def score(
        self,
        graph: Graph,
        target: Names | None = None,
        *,
        hide: Names | None = None,
        batch_size: int | None = None,
        partitions: int | None = None,
        runtime: Runtime | None = None,
    ) -> pa.Table:
        """Score the nodes of the `target` types, best first. By default, rank as in training.

        `batch_size` and `partitions` trade speed against memory, and leave the scores as they are.
        """
        if any(count is not None and count < 1 for count in (batch_size, partitions)):
            raise InputError("batch_size and partitions must be at least 1.")
        nodes, runtime = self.ranked(graph, target, hide), runtime or Runtime()
        encoded = self.space.encode(graph, self.space.survey(graph, runtime))
        parts = partitions or default_parts(graph, runtime.workers, self.settings.network)
        part = partition(graph, parts, runtime)
        logits = self.logits(self.partitioned(encoded, nodes, part), runtime, batch_size=batch_size)
        return self.table(graph, nodes, logits)

    def ranked(self, graph: Graph, target: Names | None = None, hide: Names | None = None) -> Array:
        hidden = graph.known(self.provenance.hide) if hide is None else hide
        return ranked_nodes(graph, target or self.provenance.target, hidden)

    def partitioned(self, encoded: Encoded, nodes: Array, part: Array) -> PartitionedGraph:
        is_target = np.zeros(len(part), bool)
        is_target[nodes] = True
        inputs = self.scale.with_prior(encoded.inputs)
        return PartitionedGraph.of(self.settings.network, inputs, encoded.messages, part, is_target)

    def logits(
        self,
        partitioned: PartitionedGraph,
        runtime: Runtime,
        hook: LayerHook | None = None,
        batch_size: int | None = None,
    ) -> Array:
        workers, hook = runtime.workers.for_torch(), hook or LayerHook()
        logits = score_nodes(self.network, partitioned, batch_size, hook, workers, runtime.progress)
        return logits.astype(np.float64)

    def table(self, graph: Graph, nodes: Array, logits: Array) -> pa.Table:
        # Ranks come from the logit, so that the sigmoid's saturation makes no ties.
        types = graph.node_types.codes[nodes]
        ranks = rank(logits, types)
        columns = {
            "score": expit(logits),
            "rank": ranks,
            "percentile": 100 * percentile(logits, types),
            "estimate": self.calibration.estimate(logits, len(graph)),
            "degree": graph.adjacency.degree[nodes],
            "cut_off": graph.cut_off[nodes],
        }
        table = pa.table(graph.identify(nodes) | columns).take(np.lexsort((ranks, types)))
        return describe(table, graph=graph.fingerprint)

    def save(self, folder: PathLike | Location, *, overwrite: bool = False) -> None:
        folder = Location.of(folder)
        weights = safetensors.numpy.save(as_arrays(self.network.state_dict()))
        manifest, file = folder / "model.json", folder / "weights.safetensors"
        is_same = file.exists() and file.read() == weights
        if (manifest.exists() or file.exists()) and not (overwrite or is_same):
            raise InputError(
                f"{folder} holds another model. Choose a new folder, or overwrite=True."
            )
        stored = {
            "format_version": FORMAT_VERSION,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "settings": asdict(self.settings),
            "scale": asdict(self.scale),
            "calibration": asdict(self.calibration),
            "features": self.space.to_json(),
            "origin": self.provenance.to_json(),
        }
        file.write(weights)
        manifest.write_json({"checksum": checksum(stored)} | stored)


def load_model(folder: PathLike | Location) -> Model:
    """Open a model folder, or the run folder that holds one."""
    folder, stored = read_model_json(folder)
    file = folder / "weights.safetensors"
    weights = file.read() if file.exists() else b""
    if hashlib.sha256(weights).hexdigest() != stored["weights_sha256"]:
        raise InputError(f"{file} is missing or damaged. Copy or train the model again.")
    settings = Settings().updated(stored["settings"])
    space = FeatureSpace.from_json(stored["features"])
    network = Network(settings.network, space.sizes)
    network.load_state_dict(as_tensors(safetensors.numpy.load(weights)))
    scale, calibration = Scale(**stored["scale"]), Calibration(**stored["calibration"])
    return Model(
        settings, Provenance.from_json(stored["origin"]), space, scale, calibration, network
    )
