"""A catalogue in memory: typed nodes in id order, and their links as a CSR."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.config.memory import GraphSize
from musigain.config.options import validated
from musigain.errors import InputError, unknown
from musigain_labels import Adjacency, cut_off
from musigain_labels.execution.hashing import derive_key, hash_rows
from musigain_labels.execution.jit import Array, frozen
from musigain_labels.execution.tally import fingerprint

if TYPE_CHECKING:
    import networkx as nx

Names = str | Sequence[str]


def as_tuple(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names or ()))


def text_bytes(texts: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Texts as a ragged array: offsets, and the UTF-8 bytes that they point into."""
    array = pa.concat_arrays(pa.chunked_array([texts]).cast(pa.large_string()).fill_null("").chunks)
    _, offsets, data = array.buffers()
    indptr = np.frombuffer(offsets, np.int64, len(array) + 1)
    return frozen(indptr), frozen(np.frombuffer(data, np.uint8, indptr[-1]))


class Types(NamedTuple):
    """A type for each of some items. The names are sorted, and every one is in use."""

    names: tuple[str, ...]
    codes: Array

    def counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes).tolist(), strict=True))

    def take(self, items: Array) -> "Types":
        codes = self.codes[items]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        names = tuple(name for name, is_used in zip(self.names, used, strict=True) if is_used)
        return Types(names, (np.cumsum(used, dtype=np.int32) - 1)[codes])


class Edges(NamedTuple):
    """Distinct (pair, type) links with src < dst, sorted by pair and then by type."""

    src: Array
    dst: Array
    types: Types


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes are numbered in id order, so nothing computed here depends on the order of rows."""

    nodes: pa.Table  # id, name, and whichever of source_id and year the catalogue has
    node_types: Types
    edges: Edges
    features: dict[str, Array] = field(default_factory=dict)  # [nodes, k] float32, NaN if missing
    skipped: dict[str, int] = field(
        default_factory=dict
    )  # what reading left out or merged, and why
    reading: dict[str, Any] = field(default_factory=dict)  # the options that it was read with

    @classmethod
    @validated
    def from_tables(cls, edges: Any, nodes: Any = None, *, features: Names = ()) -> "Graph":
        """From Arrow, pandas or Polars tables, with the columns of a catalogue folder."""
        from musigain.readers.objects import from_tables

        return from_tables(edges, nodes, as_tuple(features))

    @classmethod
    @validated
    def from_mapped(cls, table: Any, mapping: dict[str, Any]) -> "Graph":
        """From one table with a row per track, and what a job file has under `table`."""
        from musigain.readers.objects import from_mapped_table

        return from_mapped_table(table, mapping)

    @classmethod
    @validated
    def from_scipy(cls, matrix: Any, *, bipartite: bool = False) -> "Graph":
        """From an adjacency matrix (ids "0", "1", ...), or one that links "row:0" to "column:0"."""
        from musigain.readers.objects import from_scipy

        return from_scipy(matrix, bipartite)

    @classmethod
    def from_networkx(cls, graph: "nx.Graph", *, features: Names = ()) -> "Graph":
        """Reads the attributes `type`, `name` and `release_date` of nodes, and `type` of edges."""
        from musigain.readers.objects import from_networkx

        return from_networkx(graph, as_tuple(features))

    @classmethod
    def from_pyg(cls, data: Any) -> "Graph":
        """From `Data`, whose ids become "0", "1", ..., or `HeteroData` ("song:0", ...)."""
        from musigain.readers.objects import from_pyg

        return from_pyg(data)

    def with_features(self, table: Any) -> "Graph":
        """With a sparse matrix of features, from rows of `id`, `feature` and perhaps `value`."""
        from musigain.readers.annotations import with_sparse_features
        from musigain.readers.objects import as_sheet

        return with_sparse_features(self, as_sheet(table, "the features"))

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        return f"Graph({self.node_types.counts()}, {self.adjacency.edges} edges)"

    @property
    def size(self) -> GraphSize:
        columns = sum(values.shape[1] for values in self.features.values())
        return GraphSize(len(self), len(self.edges.src), columns)

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency.from_edges(len(self), self.edges.src, self.edges.dst)

    @cached_property
    def cut_off(self) -> Array:
        return cut_off(self.adjacency)

    @cached_property
    def id_hash(self) -> Array:
        """An arbitrary order of nodes that is the same in every catalogue. It breaks ties."""
        return hash_rows(*text_bytes(self.nodes["id"]), derive_key(0))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal content, however it was stored."""
        texts = [text_bytes(column.cast(pa.large_string())) for column in self.nodes.columns]
        return fingerprint(
            repr((self.nodes.column_names, self.node_types.names, self.edges.types.names)),
            repr(list(self.features)),
            *(array for text in texts for array in text),
            *(self.node_types.codes, self.edges.src, self.edges.dst, self.edges.types.codes),
            *self.features.values(),
        )

    def find(self, ids: Any) -> Array:
        """The node with each id, or -1."""
        wanted = pa.array(ids, pa.large_string()) if isinstance(ids, list | tuple) else ids
        return np.asarray(pc.index_in(wanted, self.nodes["id"].combine_chunks()).fill_null(-1))

    def of_types(self, types: Names | None) -> Array:
        """The nodes of these types; with none given, all nodes."""
        names = self.node_types.names
        for name in as_tuple(types):
            if name not in names:
                raise unknown("node type", name, names)
        codes = [names.index(name) for name in as_tuple(types) or names]
        return np.flatnonzero(np.isin(self.node_types.codes, codes))

    def identify(self, nodes: Array) -> dict[str, Any]:
        """The columns that open every output table."""
        rows = self.nodes.take(nodes)
        columns = {
            "id": rows["id"],
            "type": pa.array(self.node_types.names).take(self.node_types.codes[nodes]),
            "name": rows["name"],
        }
        if "source_id" in rows.column_names:
            columns["source_id"] = rows["source_id"]
        return columns

    def called(self, nodes: Array) -> list[str]:
        """Names, or ids where there are none."""
        rows = self.nodes.take(nodes)
        return pc.coalesce(rows["name"], rows["id"]).to_pylist()

    def match(self, names: Names) -> tuple[Array, Array]:
        """Masks of the nodes and the edges that ids, node types and edge types stand for."""
        nodes, edges = np.zeros(len(self), bool), np.zeros(len(self.edges.src), bool)
        for text in as_tuple(names):
            kind, name = self._meaning(text)
            if kind == "id":
                nodes[self.find([name])] = True
            elif kind == "node-type":
                nodes[self.of_types(name)] = True
            else:
                edges |= self.edges.types.codes == self.edges.types.names.index(name)
        return nodes, edges

    def meanings(self, text: str) -> list[tuple[str, str]]:
        """Whichever of an id, a node type and an edge type the text is, and the name itself."""

        def has(kind: str, name: str) -> bool:
            if kind == "id":
                return bool(self.find([name])[0] >= 0)
            return name in (self.node_types if kind == "node-type" else self.edges.types).names

        kinds = ("id", "node-type", "edge-type")
        prefix, _, rest = text.partition(":")
        if prefix in kinds and has(prefix, rest):
            return [(prefix, rest)]
        return [(kind, text) for kind in kinds if has(kind, text)]

    def known(self, names: Names | None) -> list[str]:
        """Those that mean anything here."""
        return list(filter(self.meanings, as_tuple(names)))

    def _meaning(self, text: str) -> tuple[str, str]:
        meanings = self.meanings(text)
        if len(meanings) > 1:
            choices = " or ".join(repr(f"{kind}:{text}") for kind, _ in meanings)
            raise InputError(f"{text!r} has several meanings in this catalogue. Write {choices}.")
        if not meanings:
            named = self.nodes.filter(pc.equal(self.nodes["name"], text))["id"][:5].to_pylist()
            known = named or self.node_types.names + self.edges.types.names
            raise unknown("node id, node type or edge type", text, known)
        return meanings[0]

    def exclude(self, names: Names) -> "Graph":
        """The graph without these nodes, node types and edge types."""
        if not names:
            return self
        rest = self.without(*self.match(names))
        if len(rest.edges.src) == 0:
            raise InputError(f"No edge is left after excluding {', '.join(as_tuple(names))}.")
        return rest

    def without(self, gone: Array, cut: Array | bool = False) -> "Graph":
        """The graph without the nodes and the edges of these masks."""
        src, dst, types = self.edges
        nodes, edges = np.flatnonzero(~gone), np.flatnonzero(~(cut | gone[src] | gone[dst]))
        number = np.cumsum(~gone, dtype=np.int32) - 1
        excluded = {"nodes excluded": int(gone.sum()), "edges excluded": len(src) - len(edges)}
        return Graph(
            self.nodes.take(nodes),
            self.node_types.take(nodes),
            Edges(number[src[edges]], number[dst[edges]], types.take(edges)),
            {name: values[nodes] for name, values in self.features.items()},
            self.skipped | {reason: count for reason, count in excluded.items() if count},
            self.reading,
        )
