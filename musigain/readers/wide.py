"""One wide table with a row per track, and a mapping from its columns to node types."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from musigain.graph import Graph, as_tuple
from musigain.readers.assembly import EdgeRows, NodeRows, assemble
from musigain.readers.lists import UNREADABLE_DATES
from musigain.readers.options import NodeColumns, TableMapping
from musigain.readers.sheet import TEXT, Sheet, trimmed
from musigain_labels.compiled import Array

KEY_JOINER = "|"


@dataclass(frozen=True)
class Mentions:
    """Each time that a row names a node of one type."""

    row: Array
    nodes: pa.Table


def from_wide(sheet: Sheet, mapping: TableMapping) -> Graph:
    skipped: Counter[str] = Counter()
    mentions = {
        name: _mentions(sheet, name, columns, skipped) for name, columns in mapping.nodes.items()
    }
    first, *others = mapping.nodes
    links = mapping.links or [(first, other) for other in others]
    edges = pa.concat_tables(_link(mentions, a, b, len(sheet)) for a, b in links)

    rows = np.concatenate([mention.row for mention in mentions.values()])
    nodes = pa.concat_tables((m.nodes for m in mentions.values()), promote_options="default")
    graph = assemble(
        NodeRows(nodes, lambda node: sheet.at(rows[node]), _features(sheet, mapping, mentions)),
        EdgeRows(edges["src"], edges["dst"], edges["type"], sheet.at),
        dict(skipped),
    )
    # Naming an artist in many rows is how a wide table works, and no news.
    graph.skipped.pop("repeated nodes merged", None)
    own = mentions[first].nodes["id"]
    if repeated := len(own) - len(pc.unique(own)):
        graph.skipped[f"rows that repeat a {first}, merged"] = repeated
    return graph


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


def _mentions(sheet: Sheet, type_: str, columns: NodeColumns, skipped: Counter[str]) -> Mentions:
    *scope, own = (sheet.text(name) for name in as_tuple(columns.id))
    name = sheet.text(columns.name) if columns.name else own
    row = np.arange(len(sheet))
    if columns.split:
        row, own, name = _split(columns.split, own, name)
    key = _composite([*(part.take(row) for part in scope), own]) if scope else own

    nodes = {
        "id": pc.binary_join_element_wise(_text(type_), key, _text(":")),
        "type": pa.repeat(_text(type_), len(key)),
        "name": name,
        "source_id": key,
    }
    if columns.date:
        years, unreadable = sheet.years(columns.date)
        nodes["year"] = years.take(row)
        skipped[UNREADABLE_DATES] += unreadable
    is_named = np.asarray(key.is_valid())
    skipped[f"rows with no {type_}"] = len(sheet) - len(np.unique(row[is_named]))
    return Mentions(row[is_named], pa.table(nodes).filter(is_named))


def _split(separator: str, keys: pa.Array, names: pa.Array) -> tuple[Array, pa.Array, pa.Array]:
    """A row, a key and a name for each of the nodes that the cells list."""
    keys, names = pc.split_pattern(keys, separator), pc.split_pattern(names, separator)
    row = np.asarray(pc.list_parent_indices(keys))
    # Names go with keys only where there are as many: "Tyler, The Creator" makes one too many.
    is_aligned = pc.equal(keys.value_lengths(), names.value_lengths()).fill_null(False)
    place = np.asarray(names.offsets)[row] + np.arange(len(row)) - np.asarray(keys.offsets)[row]
    own_names = names.values.take(pa.array(place, mask=~np.asarray(is_aligned)[row]))
    return row, trimmed(keys.flatten()), trimmed(own_names)


def _composite(parts: list[pa.Array]) -> pa.Array:
    """Joined so that different parts never make the same key, and null if a part is missing."""
    escaped = [pc.replace_substring_regex(part, rf"([\\{KEY_JOINER}])", r"\\\1") for part in parts]
    return pc.binary_join_element_wise(*escaped, _text(KEY_JOINER))


def _link(mentions: dict[str, Mentions], a: str, b: str, rows: int) -> pa.Table:
    """Every a of a row, linked to every b of that row."""

    def by_row(mention: Mentions) -> sparse.csr_array:
        count = len(mention.row)
        return sparse.csr_array(
            (np.ones(count, bool), (mention.row, np.arange(count))), (rows, count)
        )

    src, dst = (by_row(mentions[a]).T @ by_row(mentions[b])).nonzero()
    if a == b:
        src, dst = src[src < dst], dst[src < dst]
    return pa.table(
        {
            "src": mentions[a].nodes["id"].take(src),
            "dst": mentions[b].nodes["id"].take(dst),
            "type": pa.repeat(_text(f"{a}-{b}"), len(src)),
        }
    )


def _features(
    sheet: Sheet, mapping: TableMapping, mentions: dict[str, Mentions]
) -> dict[str, Array]:
    total, start, features = sum(len(m.row) for m in mentions.values()), 0, {}
    for type_, mention in mentions.items():
        for name in as_tuple(mapping.nodes[type_].features):
            values = sheet.numbers(name)
            features[f"{type_}.{name}"] = column = np.full((total, values.shape[1]), np.nan)
            column[start : start + len(mention.row)] = values[mention.row]
        start += len(mention.row)
    return features
