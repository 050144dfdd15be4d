"""From rows of nodes and rows of edges to a `Graph`, counting whatever is left out or merged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.graph import Edges, Graph, Types
from musigain.readers.numbering import encode, sorted_distinct
from musigain.readers.sheet import TEXT
from musigain_labels.execution.jit import Array

DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE = "node", "link"
MERGED_NODES = "repeated nodes merged"
MOST_ROWS = 2**31 - 1  # nodes are numbered in int32, and half-edges in uint32
LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class NodeRows:
    table: pa.Table  # id, type, name, and perhaps source_id and year
    at: Callable[[int], str]  # where a row came from
    features: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)


@dataclass(frozen=True)
class EdgeRows:
    src: pa.ChunkedArray
    dst: pa.ChunkedArray
    type: pa.ChunkedArray | str | None
    at: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.src)


def assemble(nodes: Sequence[NodeRows], edges: Sequence[EdgeRows], skipped: Counter[str]) -> Graph:
    """Without `nodes`, every end of an edge is a node."""
    if (rows := max(sum(map(len, parts)) for parts in (nodes, edges))) > MOST_ROWS:
        raise InputError(f"A list of nodes or edges has {rows:,} rows. The limit is {MOST_ROWS:,}.")
    # Each distinct id is trimmed, sorted and looked up once, however many edges it has.
    ends, codes = encode([part.src for part in edges] + [part.dst for part in edges])
    codes = codes.reshape(2, -1)
    is_blank = (
        np.asarray(ends.is_null())[codes].any(axis=0)
        if ends.null_count
        else np.zeros(codes.shape[1], bool)
    )
    if is_blank.all():
        raise InputError(f"The graph is empty: there is no edge at or after {edges[0].at(0)}.")
    if nodes:
        table, node_types, features = _distinct_nodes(nodes, skipped)
        number = np.asarray(pc.index_in(ends, table["id"].combine_chunks()).fill_null(-1))
    else:
        if ends.null_count:  # the other end of a blank row is no node
            ends = pc.if_else(
                np.bincount(codes[:, ~is_blank].ravel(), minlength=len(ends)) > 0, ends, None
            )
        ids, number = sorted_distinct(ends)
        table, features = pa.table({"id": ids, "name": pa.nulls(len(ids), TEXT)}), {}
        node_types = Types((DEFAULT_NODE_TYPE,), np.zeros(len(ids), np.int32))

    src, dst = number[codes]
    strays = np.flatnonzero((np.minimum(src, dst) < 0) & ~is_blank)
    if len(strays):
        row = strays[0]
        stray = ends[codes[0 if src[row] < 0 else 1, row]].as_py()
        raise InputError(
            f"{_locate(edges, row)}: {stray!r} is not among the nodes ({len(strays):,} such edges in "
            "all). Add the missing nodes, or remove their edges."
        )
    is_loop = (src == dst) & ~is_blank
    kept = ~(is_blank | is_loop)
    if not kept.any():
        raise InputError("The graph is empty: every edge links a node to itself.")
    types = _edge_types(edges)
    if not kept.all():
        src, dst, types = src[kept], dst[kept], types.take(kept)
    distinct = distinct_edges(src, dst, types, len(table))
    skipped["edge rows with a blank end"] += int(is_blank.sum())
    skipped["edges from a node to itself"] += int(is_loop.sum())
    skipped["repeated edges merged"] += len(src) - len(distinct.src)
    return Graph(table, node_types, distinct, features, dict(+skipped))


def _locate(parts: Sequence[NodeRows] | Sequence[EdgeRows], row: int) -> str:
    starts = np.cumsum([0, *map(len, parts)])
    part = int(np.searchsorted(starts, row, "right")) - 1
    return parts[part].at(int(row - starts[part]))


def _edge_types(parts: Sequence[EdgeRows]) -> Types:
    if all(part.type is None for part in parts):
        return Types((DEFAULT_EDGE_TYPE,), np.zeros(sum(map(len, parts)), np.int32))
    columns = [
        part.type
        if isinstance(part.type, pa.ChunkedArray)
        else pa.repeat(pa.scalar(part.type, TEXT), len(part))
        for part in parts
    ]
    texts, codes = encode([pa.chunked_array([column]) for column in columns])
    names, place = sorted_distinct(texts.fill_null(DEFAULT_EDGE_TYPE))
    return Types(tuple(names.to_pylist()), place[codes])


def _distinct_nodes(
    parts: Sequence[NodeRows], skipped: Counter[str]
) -> tuple[pa.Table, Types, dict[str, Array]]:
    table = pa.concat_tables((part.table for part in parts), promote_options="default")
    ids, node = sorted_distinct(table["id"].combine_chunks())
    skipped["node rows with a blank id"] += table["id"].null_count
    skipped[MERGED_NODES] += len(table) - table["id"].null_count - len(ids)

    names, codes = sorted_distinct(table["type"].combine_chunks())
    chosen = _choose(node, len(ids), codes, codes >= 0)
    if (differs := (node >= 0) & (codes >= 0) & (codes != codes[chosen][node])).any():
        row = int(differs.argmax())
        other = chosen[node[row]]
        raise InputError(
            f"The id {ids[node[row]].as_py()!r} has the type {names[codes[other]].as_py()!r} "
            f"({_locate(parts, other)}) "
            f"and {names[codes[row]].as_py()!r} ({_locate(parts, row)}). Give each node an id of its own."
        )
    names, codes = sorted_distinct(
        table["type"].take(chosen).combine_chunks().fill_null(DEFAULT_NODE_TYPE)
    )

    columns = {"id": ids}
    for name in ("name", "source_id", "year"):
        if name == "name" or (name in table.column_names and table[name].null_count < len(table)):
            values = table[name].combine_chunks()
            order = sorted_distinct(values)[1] if len(ids) < len(table) else node
            columns[name] = values.take(
                _choose(node, len(ids), order, np.asarray(values.is_valid()))
            )
    features = {}
    for name in dict.fromkeys(name for part in parts for name in part.features):
        widths = {part.features[name].shape[1] for part in parts if name in part.features}
        if len(widths) > 1:
            raise InputError(f"The vectors of {name!r} have different lengths in different files.")
        width = widths.pop()
        values = np.concatenate(
            [p.features.get(name, np.full((len(p), width), np.nan, np.float32)) for p in parts]
        )
        order = _ranks(values) if len(ids) < len(table) else node
        rows = _choose(node, len(ids), order, np.isfinite(values).any(axis=1))
        features[name] = values[rows].clip(-LARGEST_FLOAT, LARGEST_FLOAT).astype(np.float32)
    return pa.table(columns), Types(tuple(names.to_pylist()), codes), features


def _ranks(vectors: Array) -> Array:
    """By their sums, and then by a mixture in which no two different vectors are likely to tie."""
    mixture = np.nan_to_num(vectors, nan=np.pi) * np.sqrt(2 + np.arange(vectors.shape[1]))
    return np.argsort(np.lexsort((mixture.sum(axis=1), np.nansum(vectors, axis=1))))


def _choose(node: Array, nodes: int, value: Array, is_known: Array) -> Array:
    """For each node, its row with the least known value, which no order of rows can change."""
    order = np.lexsort((value, ~is_known, node))
    return order[np.searchsorted(node[order], np.arange(nodes))]


def distinct_edges(src: Array, dst: Array, types: Types, nodes: int) -> Edges:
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
        keys |= values.view(np.uint32)
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    fields = []
    for bits in (type_bits, node_bits, node_bits):
        fields.append(keys.astype(np.int32) & (2**bits - 1))
        keys >>= bits
    return Edges(fields[2], fields[1], Types(types.names, fields[0]))
