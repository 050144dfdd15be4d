"""From rows of nodes and rows of edges to a `Graph`, counting whatever is left out or merged."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.graph import Edges, Graph, Types
from musigain.readers.sheet import TEXT, trimmed
from musigain_labels.compiled import Array

DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE = "node", "link"


@dataclass(frozen=True)
class NodeRows:
    table: pa.Table  # id, type, name, and perhaps source_id and year
    at: Callable[[int], str]  # where a row came from
    features: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class EdgeRows:
    src: pa.ChunkedArray
    dst: pa.ChunkedArray
    type: pa.ChunkedArray | None
    at: Callable[[int], str]


def assemble(nodes: NodeRows | None, edges: EdgeRows, skipped: dict[str, int]) -> Graph:
    """Without `nodes`, every end of an edge is a node."""
    # Each distinct id is trimmed, sorted and looked up once, however many edges it has.
    ends, end_codes = _encode(pa.chunked_array(edges.src.chunks + edges.dst.chunks, TEXT))
    end_codes = end_codes.reshape(2, -1)
    is_blank = np.asarray(ends.is_null())[end_codes].any(axis=0)
    if is_blank.all():
        raise InputError(f"The graph is empty: there is no edge at or after {edges.at(0)}.")
    if nodes is None:
        used = np.bincount(end_codes[:, ~is_blank].ravel(), minlength=len(ends)) > 0
        ids = pc.unique(ends.filter(used))
        blank = pa.nulls(len(ids), TEXT)
        nodes = NodeRows(pa.table({"id": ids, "type": blank, "name": blank}), edges.at)

    table, node_types, features, merged = _distinct_nodes(nodes)
    number = np.asarray(pc.index_in(ends, table["id"].combine_chunks()).fill_null(-1))
    src, dst = number[end_codes]
    strays = np.flatnonzero(((src < 0) | (dst < 0)) & ~is_blank)
    for row in strays[:1]:
        stray = ends[end_codes[0 if src[row] < 0 else 1, row]].as_py()
        raise InputError(
            f"{edges.at(row)}: {stray!r} is not among the nodes ({len(strays):,} such edges in "
            "all). Add the missing nodes, or remove their edges."
        )

    is_loop = (src == dst) & ~is_blank
    rows = np.flatnonzero(~(is_blank | is_loop))
    if len(rows) == 0:
        raise InputError("The graph is empty: every edge links a node to itself.")
    types = _types(edges.type, len(src), DEFAULT_EDGE_TYPE).take(rows)
    distinct = _distinct_edges(src[rows], dst[rows], types, len(table))
    counts = skipped | merged
    counts["edge rows with a blank end"] = int(is_blank.sum())
    counts["edges from a node to itself"] = int(is_loop.sum())
    counts["repeated edges merged"] = len(rows) - len(distinct.src)
    counts = {reason: count for reason, count in counts.items() if count}
    return Graph(table, node_types, distinct, features, counts)


def _encode(texts: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct texts, trimmed, and each row's place among them."""
    encoded = pc.dictionary_encode(texts, null_encoding="encode").combine_chunks()
    return trimmed(encoded.dictionary), np.asarray(encoded.indices)


def _types(texts: pa.ChunkedArray | None, count: int, default: str) -> Types:
    if texts is None:
        return Types((default,), np.zeros(count, np.int32))
    distinct, codes = _encode(texts)
    distinct = distinct.fill_null(default)
    names = pc.unique(distinct).sort()
    return Types(tuple(names.to_pylist()), np.asarray(pc.index_in(distinct, names))[codes])


def _distinct_nodes(nodes: NodeRows) -> tuple[pa.Table, Types, dict[str, Array], dict[str, int]]:
    table = nodes.table
    if "year" in table.column_names and table["year"].null_count == len(table):
        table = table.drop_columns("year")
    # Sorting by everything makes the row that is kept independent of the order of rows.
    keys = table.select(["id", *(name for name in table.column_names if name != "id")])
    for name, values in nodes.features.items():
        keys = keys.append_column(f"feature {name}", pa.array(values.sum(axis=1)))
    order = np.asarray(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))
    order = order[: len(table) - table["id"].null_count].astype(np.int64)

    ids = table["id"].take(order).combine_chunks()
    types = _types(table["type"], len(table), DEFAULT_NODE_TYPE).take(order)
    repeats = np.flatnonzero(np.asarray(pc.equal(ids[1:], ids[:-1]))) + 1
    for place in repeats[types.codes[repeats] != types.codes[repeats - 1]][:1]:
        first, second = (types.names[code] for code in types.codes[place - 1 : place + 1])
        raise InputError(
            f"The id {ids[place].as_py()!r} has the type {first!r} ({nodes.at(order[place - 1])}) "
            f"and {second!r} ({nodes.at(order[place])}). Give each node an id of its own."
        )
    kept = np.delete(np.arange(len(order)), repeats)
    rows = order[kept]
    features = {name: values[rows].astype(np.float32) for name, values in nodes.features.items()}
    counts = {
        "node rows with a blank id": table["id"].null_count,
        "repeated nodes merged": len(repeats),
    }
    return (
        table.drop_columns("type").take(rows).combine_chunks(),
        types.take(kept),
        features,
        counts,
    )


def _distinct_edges(src: Array, dst: Array, types: Types, nodes: int) -> Edges:
    node_bits, type_bits = nodes.bit_length(), (len(types.names) - 1).bit_length()
    if 2 * node_bits + type_bits > 64:
        raise InputError(
            f"{len(types.names):,} edge types are too many for {nodes:,} nodes. Is the `type` "
            "column of the edges really a type?"
        )
    # One sort of packed keys is several times faster than an argsort.
    keys = np.minimum(src, dst).astype(np.uint64)
    for values, bits in ((np.maximum(src, dst), node_bits), (types.codes, type_bits)):
        keys <<= bits
        keys |= values.astype(np.uint32)
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    codes = (keys & (2**type_bits - 1)).astype(np.int32)
    keys >>= type_bits
    low, high = (keys >> node_bits).astype(np.int32), (keys & (2**node_bits - 1)).astype(np.int32)
    return Edges(low, high, Types(types.names, codes))
