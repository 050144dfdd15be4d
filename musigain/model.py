"""A trained model: what it holds, how it scores, and how it is stored."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy
from scipy.special import expit

from musigain.errors import InputError
from musigain.features.probes import log_loss
from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.labelling import describe, ranked_nodes
from musigain.nn.network import Network
from musigain.scoring.layers import score_nodes
from musigain.scoring.partition import default_parts, partition
from musigain.scoring.shards import Whole
from musigain.settings import Settings
from musigain.storage import Location, PathLike
from musigain.training.checkpoint import as_arrays, as_tensors
from musigain.training.targets import Scale
from musigain_labels import Runtime
from musigain_labels.compiled import Array
from musigain_labels.ranks import percentile, rank

FORMAT_VERSION = 1
KNOTS = 64


@dataclass(frozen=True)
class Calibration:
    """From logits to label units: the rising curve that matches the two's quantiles in training."""

    logits: list[float]
    values: list[float]
    is_efficiency: bool  # then the values are log losses, which carry over to graphs of other sizes

    @classmethod
    def fit(cls, logits: Array, labels: Array, is_efficiency: bool, nodes: int) -> "Calibration":
        values = log_loss(labels * nodes * (nodes - 1), nodes) if is_efficiency else labels
        # Knots crowd towards the top, where labels spread most.
        levels = np.append(1 - np.geomspace(1, 1 / len(labels), KNOTS), 1)
        knots, first = np.unique(np.quantile(logits.astype(np.float64), levels), return_index=True)
        return cls(knots.tolist(), np.quantile(values, levels)[first].tolist(), is_efficiency)

    def estimate(self, logits: Array, nodes: int, slope: float) -> Array:
        """Past the knots, log losses go on at `slope`; other labels stay within those seen."""
        values = np.interp(logits, self.logits, self.values)
        if not self.is_efficiency:
            return values
        values += slope * (logits - np.clip(logits, self.logits[0], self.logits[-1]))
        return np.maximum(np.exp(values) * nodes - 1, 0) / (nodes * (nodes - 1))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    settings: Settings
    target: tuple[str, ...]
    reading: dict[str, Any]  # the options of `read_graph` that its catalogue was read with
    space: FeatureSpace
    scale: Scale
    calibration: Calibration
    network: Network

    def __repr__(self) -> str:
        return f"Model(target={self.target}, {self.settings.network})"

    def score(
        self,
        graph: Graph,
        target: Names | None = None,
        *,
        hide: Names = (),
        batch_size: int | None = None,
        partitions: int | None = None,
        runtime: Runtime | None = None,
    ) -> pa.Table:
        """Score the nodes of the `target` types (by default, those trained on), best first.

        `batch_size` and `partitions` trade speed against memory, and leave the scores as they are.
        """
        if any(count is not None and count < 1 for count in (batch_size, partitions)):
            raise InputError("batch_size and partitions must be at least 1.")
        nodes, runtime = ranked_nodes(graph, target or self.target, hide), runtime or Runtime()
        encoded = self.space.encode(graph, runtime)
        part = partition(graph, partitions or default_parts(graph, 1), runtime.workers)
        return self.score_encoded(graph, encoded, nodes, part, runtime, batch_size)

    def score_encoded(
        self,
        graph: Graph,
        encoded: Encoded,
        nodes: Array,
        part: Array,
        runtime: Runtime,
        batch_size: int | None = None,
    ) -> pa.Table:
        is_target = np.zeros(len(graph), bool)
        is_target[nodes] = True
        inputs = encoded.inputs._replace(prior=self.scale.prior(encoded.inputs.prior))
        whole = Whole(inputs, encoded.messages, part, int(part.max()) + 1, is_target)
        workers = runtime.workers.for_torch()
        logits = score_nodes(self.network, whole, batch_size, workers, runtime.progress).astype(
            np.float64
        )

        # Ranks come from the logit, so that the sigmoid's saturation makes no ties.
        types = graph.node_types.codes[nodes]
        ranks = rank(logits, types)
        order = np.lexsort((ranks, types))
        columns = {
            "score": expit(logits),
            "rank": ranks,
            "percentile": 100 * percentile(logits, types),
            "estimate": self.calibration.estimate(logits, len(graph), self.scale.deviation),
            "degree": graph.adjacency.degree[nodes],
            "cut_off": graph.cut_off[nodes],
        }
        return describe(
            pa.table(graph.identify(nodes) | columns).take(order), graph=graph.fingerprint
        )

    def save(self, folder: PathLike | Location, *, overwrite: bool = False) -> None:
        folder = Location.of(folder)
        weights = safetensors.numpy.save(as_arrays(self.network.state_dict()))
        digest = hashlib.sha256(weights).hexdigest()
        manifest, file = folder / "model.json", folder / "weights.safetensors"
        is_same = file.exists() and file.read() == weights
        if (manifest.exists() or file.exists()) and not (overwrite or is_same):
            raise InputError(
                f"{folder} holds another model. Choose a new folder, or overwrite=True."
            )
        space = asdict(self.space)
        del space["settings"], space["seed"]
        file.write(weights)
        manifest.write_json(
            {
                "format_version": FORMAT_VERSION,
                "weights_sha256": digest,
                "target": self.target,
                "settings": asdict(self.settings),
                "reading": self.reading,
                "features": space,
                "scale": asdict(self.scale),
                "calibration": asdict(self.calibration),
            }
        )


def load_model(folder: PathLike | Location) -> Model:
    """Open a model folder, or the run folder that holds one."""
    folder = Location.of(folder)
    if (folder / "model" / "model.json").exists():
        folder = folder / "model"
    try:
        stored = (folder / "model.json").read_json()
        weights = (folder / "weights.safetensors").read()
        version, digest = stored["format_version"], stored["weights_sha256"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} does not hold a whole model: {error}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} is in format {version}, which needs a newer MUSIGAIN.")
    if hashlib.sha256(weights).hexdigest() != digest:
        raise InputError(f"The weights in {folder} are damaged. Copy or train the model again.")

    settings = Settings().updated(stored["settings"])
    features: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in stored["features"].items()
    }
    space = FeatureSpace(settings.features, settings.seed, **features)
    network = Network(settings.network, space.sizes)
    network.load_state_dict(as_tensors(safetensors.numpy.load(weights)))
    scale, calibration = Scale(**stored["scale"]), Calibration(**stored["calibration"])
    return Model(
        settings, tuple(stored["target"]), stored["reading"], space, scale, calibration, network
    )
