"""What one pass over a catalogue leaves behind, from which new nodes are scored without another."""

import io
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.special import expit

from musigain.config.options import validated
from musigain.errors import InputError
from musigain.features.probes import Landmarks
from musigain.features.survey import Survey
from musigain.graph import Graph
from musigain.newcomers.measures import extend_survey
from musigain.nn.blocks import Block, as_tensor
from musigain.nn.encoder import Encoder, State
from musigain.partition.assignment import default_parts, partition
from musigain.partition.shards import rows_of
from musigain.ranking.model import Model
from musigain.ranking.model_file import ModelFile
from musigain.readers.assembly import DEFAULT_NODE_TYPE, NodeRows, assemble
from musigain.readers.lists import edge_rows, node_rows
from musigain.readers.objects import as_sheet
from musigain.readers.options import EdgeColumns
from musigain.readers.sheet import TEXT, trimmed
from musigain.scoring.layers import LayerHook, in_order
from musigain.storage.checksums import checksum, json_checksum
from musigain.storage.location import Location, PathLike
from musigain_labels import Adjacency, Runtime
from musigain_labels.execution.jit import Array, frozen

FORMAT_VERSION = 2  # 1 has no checksums


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Its arrays are mapped from disk, so a call reads only the rows of the new nodes' neighbours."""

    model: Model
    adjacency: Adjacency
    survey: Survey
    id_hashes: Array  # sorted
    hashed_nodes: Array  # whose each one is
    embeddings: list[Array]  # that each layer reads
    logits: dict[str, Array]  # of each type's ranked nodes, ascending

    def score(self, edges: Any, nodes: Any) -> pa.Table:
        """`nodes` lists the new nodes, and `edges` their links to old nodes and to one another.

        Returns those of the target types, with the rank that each would take among the old ones.
        """
        links = edge_rows(as_sheet(edges, "the edges"), EdgeColumns())
        listed = node_rows(as_sheet(nodes, "the nodes"), tuple(self.model.space.columns), Counter())
        if listed.table["type"].null_count and DEFAULT_NODE_TYPE not in self.model.space.node_types:
            raise InputError("Every new node needs a `type`.")
        ends = trimmed(pa.chunked_array(links.src.chunks + links.dst.chunks, TEXT).combine_chunks())
        graph = assemble([listed, NodeRows(pa.table({"id": ends}), links.at)], [links], Counter())
        graph, old = self._locate(graph)
        is_listed = np.asarray(pc.is_in(graph.nodes["id"], listed.table["id"].combine_chunks()))
        if (is_wrong := is_listed == (old >= 0)).any():
            node = is_wrong.argmax()
            id_ = graph.nodes["id"][node].as_py()
            if is_listed[node]:
                raise InputError(f"{id_!r} is already in the snapshot. List only new nodes.")
            raise InputError(f"{id_!r} is neither in the snapshot nor among the new nodes.")
        return self._score(graph, old)

    def score_rows(self, rows: Any) -> pa.Table:
        """New rows of a table of tracks, under the model's mapping. What they first mention is new."""
        if not (mapping := self.model.reading.get("table")):
            raise InputError("The model's catalogue was no table of tracks. Pass edges and nodes.")
        return self._score(*self._locate(Graph.from_mapped(rows, mapping)))

    def _locate(self, graph: Graph) -> tuple[Graph, Array]:
        """Without what the model's catalogue excluded, and with each node's old number, or −1."""
        graph = graph.exclude(graph.known(self.model.reading.get("exclude")))
        place = self.id_hashes.searchsorted(graph.id_hash).clip(max=len(self.id_hashes) - 1)
        return graph, np.where(self.id_hashes[place] == graph.id_hash, self.hashed_nodes[place], -1)

    def _score(self, graph: Graph, old: Array) -> pa.Table:
        new = np.flatnonzero(old < 0)
        for name, width in self.model.space.columns.items():
            graph.features.setdefault(name, np.full((len(graph), width), np.nan, np.float32))
        self.model.space.check_columns(graph)
        logits = self._logits(graph, old, new) if len(new) else np.empty(0)
        ranks, percentiles = np.zeros(len(new), np.int64), np.zeros(len(new))
        for code, name in enumerate(graph.node_types.names):
            if name in self.logits:
                rows, known = graph.node_types.codes[new] == code, self.logits[name]
                beaten = known.searchsorted(logits[rows], "right")
                ranks[rows], percentiles[rows] = 1 + len(known) - beaten, 100 * beaten / len(known)
        rows = np.lexsort((-logits, graph.node_types.codes[new]))
        rows = rows[ranks[rows] > 0]
        columns = {
            "score": expit(logits[rows]),
            "rank": ranks[rows],
            "percentile": percentiles[rows],
            "estimate": self.model.calibration.estimate(logits[rows], self.survey.nodes),
            "degree": graph.adjacency.degree[new[rows]],
        }
        return pa.table(graph.identify(new[rows]) | columns)

    @torch.inference_mode()
    def _logits(self, graph: Graph, old: Array, new: Array) -> Array:
        model, network = self.model, self.model.network
        survey = extend_survey(self.survey, self.adjacency, graph.adjacency, old)
        inputs, messages, _ = model.space.encode(graph, survey)
        # A layer's sources are the new nodes, then their old neighbours.
        device, rows = network.slots.device, rows_of(messages, new)
        place = np.argsort(np.argsort(old >= 0, kind="stable"))
        block = Block.of(rows._replace(indices=place[rows.indices]), device)
        state = network.embed(model.scale.with_prior(inputs.take(new)).to(device), len(new))
        for layer, stored in enumerate(self.embeddings):
            sources = torch.cat([state.h, as_tensor(stored[old[old >= 0]], device).float()])
            state = network.advance(layer, state, sources, block)
        return network.score(state, network.slots).double().cpu().numpy()


@validated
def take_snapshot(
    model: Model, graph: Graph, folder: PathLike | Location, *, runtime: Runtime | None = None
) -> Snapshot:
    """Score the graph, and keep in a new `folder` all that scoring new nodes needs."""
    write_snapshot(model, graph, Location.of(folder), runtime or Runtime())
    return load_snapshot(folder)


def write_snapshot(model: Model, graph: Graph, folder: Location, runtime: Runtime) -> pa.Table:
    """Returns the scores."""
    if (folder / "snapshot.json").exists():
        raise InputError(f"{folder} holds a snapshot, which may be in use. Choose a new folder.")
    if model.settings.network.pools_its_batch or model.settings.network.top_m:
        raise InputError("This encoder reads the whole graph for each node, so it has no snapshot.")
    nodes, survey = model.ranked(graph), model.space.survey(graph, runtime)
    part = partition(graph, default_parts(graph, runtime.workers, model.settings.network), runtime)
    partitioned = model.partitioned(model.space.encode(graph, survey), nodes, part)
    model.save(folder / "model")
    checksums = {}

    def save(name: str, values: Array) -> None:
        sink = io.BytesIO()
        np.save(sink, values)
        checksums[name] = checksum(sink.getbuffer())
        (folder / f"{name}.npy").write(sink.getbuffer())

    def keep(done: int, parts: list[Array]) -> None:
        if done < len(model.network.layers):
            save(f"embeddings-{done}", in_order(parts, partitioned.order))

    logits = model.logits(partitioned, runtime, LayerHook(_compact, keep))
    types = graph.node_types.take(nodes)
    by_hash = np.argsort(graph.id_hash)
    arrays = graph.adjacency._asdict() | {
        "id_hashes": graph.id_hash[by_hash],
        "hashed_nodes": by_hash,
    }
    arrays |= {f"measures-{k}": values for k, values in enumerate(survey.measures.values())}
    arrays |= {f"logits-{k}": np.sort(logits[types.codes == k]) for k in range(len(types.names))}
    for name, values in arrays.items():
        save(name, values)
    about = {
        "format_version": FORMAT_VERSION,
        "measures": list(survey.measures),
        "types": types.names,
        "landmarks": survey.landmarks and [values.tolist() for values in survey.landmarks[:-1]],
        "model": ModelFile.read(folder).checksum,
        "arrays": checksums,
    }
    (folder / "snapshot.json").write_json({"checksum": json_checksum(about)} | about)
    return model.table(graph, nodes, logits)


def load_snapshot(folder: PathLike | Location) -> Snapshot:
    folder = Location.of(folder)

    def load(name: str) -> Array:
        file = folder / f"{name}.npy"
        content = np.memmap(file.path, mode="r").data if file.is_local else file.read()
        if has_checksums and checksum(content) != about["arrays"][name]:
            raise ValueError(f"{file.name} is damaged.")
        values = (
            np.load(file.path, mmap_mode="r") if file.is_local else np.load(io.BytesIO(content))
        )
        return frozen(np.asarray(values))

    try:
        about = (folder / "snapshot.json").read_json()
        if about["format_version"] > FORMAT_VERSION:
            raise ValueError("its format needs a newer MUSIGAIN.")
        has_checksums = about["format_version"] > 1 or "checksum" in about
        if has_checksums and about["checksum"] != json_checksum(about):
            raise ValueError("snapshot.json is damaged.")
        model_file = ModelFile.read(folder)
        if has_checksums and model_file.checksum != about["model"]:
            raise ValueError("its model was replaced.")
        model, adjacency = Model.load(model_file), Adjacency(load("indptr"), load("indices"))
        measures = {name: load(f"measures-{k}") for k, name in enumerate(about["measures"])}
        landmarks = None
        if about["landmarks"]:
            profile, weights, is_trained_on = map(np.array, about["landmarks"])
            landmarks = Landmarks(profile, weights, is_trained_on, adjacency.nodes)
        return Snapshot(
            model,
            adjacency,
            Survey(adjacency.nodes, measures, landmarks),
            load("id_hashes"),
            load("hashed_nodes"),
            [load(f"embeddings-{layer}") for layer in range(len(model.network.layers))],
            {name: load(f"logits-{k}") for k, name in enumerate(about["types"])},
        )
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(f"{folder} does not hold a whole snapshot: {error}") from None


def _compact(network: Encoder, done: int, state: State) -> Array:
    return state.h.half().cpu().numpy()
