"""A trained model: what it holds, how it scores, and how it is stored."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy
from scipy.special import expit

from musigain.config.options import Count, validated
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.labelling.labels import ranked_nodes
from musigain.nn.network import Network
from musigain.partition.assignment import default_parts, partition
from musigain.partition.shards import PartitionedGraph
from musigain.ranking.calibration import Calibration
from musigain.ranking.model_file import FORMAT_VERSION, ModelFile
from musigain.ranking.provenance import Provenance
from musigain.ranking.targets import Scale
from musigain.scoring.layers import LayerHook, score_nodes
from musigain.storage.checksums import checksum, json_checksum
from musigain.storage.location import Location, PathLike
from musigain.storage.metadata import describe
from musigain.storage.transaction import complete_transaction, transaction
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
    encoder: str  # the name that the network's settings came from

    def __repr__(self) -> str:
        return f"Model(target={self.provenance.target}, {self.settings.network})"

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_graph` that its catalogue was read with."""
        return self.provenance.reading

    @validated
    def score(
        self,
        graph: Graph,
        target: Names | None = None,
        *,
        hide: Names | None = None,
        batch_size: Count | None = None,
        partitions: Count | None = None,
        runtime: Runtime | None = None,
    ) -> pa.Table:
        """Score the nodes of the `target` types, best first. By default, rank as in training.

        `batch_size` and `partitions` trade speed against memory, and leave the scores as they are.
        """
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
        complete_transaction(folder)
        weights = safetensors.numpy.save(as_arrays(self.network.state_dict()))
        manifest, file = folder / "model.json", folder / "weights.safetensors"
        is_same = file.exists() and file.read() == weights
        if (manifest.exists() or file.exists()) and not (overwrite or is_same):
            raise InputError(
                f"{folder} holds another model. Choose a new folder, or overwrite=True."
            )
        stored = {
            "format_version": FORMAT_VERSION,
            "weights_sha256": checksum(weights),
            "encoder": self.encoder,
            "settings": asdict(self.settings),
            "scale": asdict(self.scale),
            "calibration": asdict(self.calibration),
            "features": self.space.to_json(),
            "origin": self.provenance.to_json(),
        }
        with transaction(folder, last=manifest.name) as draft:
            (draft / file.name).write(weights)
            (draft / manifest.name).write_json({"checksum": json_checksum(stored)} | stored)

    @classmethod
    def load(cls, file: ModelFile) -> "Model":
        weights_file, stored = file.folder / "weights.safetensors", file.content
        weights = weights_file.read() if weights_file.exists() else b""
        if checksum(weights) != stored["weights_sha256"]:
            raise InputError(
                f"{weights_file} is missing or damaged. Copy or train the model again."
            )
        settings, space = file.settings, FeatureSpace.from_json(stored["features"])
        network = Network(settings.network, space.sizes)
        network.load_state_dict(as_tensors(safetensors.numpy.load(weights)))
        scale, calibration = Scale(**stored["scale"]), Calibration(**stored["calibration"])
        return cls(settings, file.provenance, space, scale, calibration, network, file.encoder)


def load_model(folder: PathLike | Location) -> Model:
    """Open a model folder, or the run folder that holds one."""
    return Model.load(ModelFile.read(folder))
