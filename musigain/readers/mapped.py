"""Tables whose columns are mapped to node types: one with a row per track, or a relational dump."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.readers.assembly import MERGED_NODES, EdgeRows, NodeRows, assemble
from musigain.readers.lists import UNREADABLE_DATES
from musigain.readers.options import NodeColumns, TableMapping
from musigain.readers.sheet import TEXT, Sheet, is_list, trimmed, typed_ids
from musigain_labels.execution.jit import Array

KEY_JOINER = "|"
MOST_LINKS_PER_MENTION = 1000  # on average, where both ends of a link are multi-valued


@dataclass(frozen=True)
class Mentions:
    """Each time that a row names a node, in one entry of a mapping."""

    row: Array
    nodes: NodeRows


def from_mapped(tables: Sequence[tuple[Sheet, TableMapping]]) -> Graph:
    skipped: Counter[str] = Counter()
    nodes, edges = [], []
    for sheet, mapping in tables:
        # Where a type has a table of its own, its bare key elsewhere must be found there.
        described = {_listed_type(m) for other, m in tables if other is not sheet}
        skipped.update(sheet.skipped)
        mentions = {name: _mentions(sheet, mapping, name, skipped) for name in mapping.nodes}
        nodes += [
            m.nodes
            for name, m in mentions.items()
            if mapping.nodes[name].describes
            or len(mentions) == 1
            or mapping.type_of(name) not in described
        ]
        first, *others = mapping.nodes or [""]
        edges += [
            _link(sheet, mentions, a, b) for a, b in mapping.links or [(first, b) for b in others]
        ]
    if not edges:
        raise InputError(
            "A mapping needs at least two node types in one table, so that there are links."
        )

    graph = assemble(nodes, edges, skipped)
    # Naming an artist in many rows is how such tables work, and no news.
    graph.skipped.pop(MERGED_NODES, None)
    return graph


def _listed_type(mapping: TableMapping) -> str | None:
    """The type of which a table lists the nodes. One that only links keys lists none."""
    first = next(iter(mapping.nodes), None)
    return (
        mapping.type_of(first)
        if first and (mapping.nodes[first].describes or len(mapping.nodes) == 1)
        else None
    )


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


def _mentions(sheet: Sheet, mapping: TableMapping, entry: str, skipped: Counter[str]) -> Mentions:
    columns, type_ = mapping.nodes[entry], mapping.type_of(entry)
    *scope, last = as_tuple(columns.id)
    row, own, name = _keys_and_names(sheet, last, columns)
    key = _composite([*(sheet.text(part).take(row) for part in scope), own]) if scope else own
    nodes = {
        "id": typed_ids(type_, key),
        "type": pa.repeat(_text(type_), len(key)),
        "name": name,
        "source_id": key,
    }
    if columns.date:
        years, unreadable = sheet.years(columns.date)
        nodes["year"] = years.take(row)
        skipped[UNREADABLE_DATES] += unreadable
    is_named = np.asarray(key.is_valid())
    row = row[is_named]
    skipped[f"rows with no {entry}"] += len(sheet) - len(np.unique(row))
    if columns.describes and entry == next(iter(mapping.nodes)):
        skipped[f"rows that repeat a {entry}, merged"] += len(row) - pc.count_distinct(key).as_py()
    features = {f"{type_}.{name}": sheet.numbers(name)[row] for name in as_tuple(columns.features)}
    return Mentions(
        row, NodeRows(pa.table(nodes).filter(is_named), lambda node: sheet.at(row[node]), features)
    )


def _keys_and_names(
    sheet: Sheet, key_column: str, columns: NodeColumns
) -> tuple[Array, pa.Array, pa.Array]:
    """A row, a key and a name for each of the nodes that the cells hold."""
    if not columns.split and not is_list(sheet.column(key_column)):
        return np.arange(len(sheet)), sheet.text(key_column), sheet.text(columns.name or key_column)
    keys, names = (
        _as_lists(sheet, name, columns.split) for name in (key_column, columns.name or key_column)
    )
    row = np.asarray(pc.list_parent_indices(keys))
    # Names go with keys only where there are as many: "Tyler, The Creator" makes one too many.
    is_aligned = pc.equal(keys.value_lengths(), names.value_lengths()).fill_null(False)
    place = np.asarray(names.offsets)[row] + np.arange(len(row)) - np.asarray(keys.offsets)[row]
    own_names = names.values.take(pa.array(place, mask=~np.asarray(is_aligned)[row]))
    return row, trimmed(keys.flatten()), trimmed(own_names)


def _as_lists(sheet: Sheet, name: str, separator: str | None) -> pa.Array:
    if not is_list(column := sheet.column(name)):
        return pc.split_pattern(sheet.text(name), separator or "\0")
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    values = sheet.as_text(pc.list_flatten(column), name).combine_chunks()
    return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), values)


def _composite(parts: list[pa.Array]) -> pa.Array:
    """Joined so that different parts never make the same key, and null if the last is missing."""
    parts = [*(part.fill_null("") for part in parts[:-1]), parts[-1]]
    escaped = [pc.replace_substring_regex(part, rf"([\\{KEY_JOINER}])", r"\\\1") for part in parts]
    return pc.binary_join_element_wise(*escaped, _text(KEY_JOINER))


def _link(sheet: Sheet, mentions: dict[str, Mentions], a: str, b: str) -> EdgeRows:
    """Every a of a row, linked to every b of that row."""
    rows = mentions[a].row, mentions[b].row
    links = np.bincount(rows[0], minlength=len(sheet)) * np.bincount(rows[1], minlength=len(sheet))
    if links.sum() > MOST_LINKS_PER_MENTION * sum(map(len, rows)):
        raise InputError(
            f"{sheet.at(int(links.argmax()))} alone would make {links.max():,} links from {a} to {b}, "
            "which is past the limit. Link each of the two to the row's own node instead."
        )
    left, right = (
        sparse.csr_array((np.ones(len(r), bool), (r, np.arange(len(r)))), (len(sheet), len(r)))
        for r in rows
    )
    src, dst = (left.T @ right).nonzero()
    if a == b:
        src, dst = src[src < dst], dst[src < dst]
    ends = mentions[a].nodes.table["id"].take(src), mentions[b].nodes.table["id"].take(dst)
    return EdgeRows(*ends, f"{a}-{b}", lambda edge: sheet.at(rows[0][src[edge]] if len(src) else 0))
