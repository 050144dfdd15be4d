"""Lists of edges, with or without lists of nodes."""

import logging
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError, unknown
from musigain.graph import Graph, as_tuple
from musigain.readers import conventions
from musigain.readers.assembly import EdgeRows, NodeRows, assemble
from musigain.readers.options import EdgeColumns, ReadOptions
from musigain.readers.sheet import Sheet

log = logging.getLogger(__name__)

UNREADABLE_DATES = "dates without a year, taken as unknown"


def say_ignored(source: str, what: str) -> None:
    log.warning(
        "%s has %s. Labels ignore them: every link counts alike, in both directions.", source, what
    )


def from_lists(edges: Sequence[Sheet], nodes: Sequence[Sheet], options: ReadOptions) -> Graph:
    features, skipped = as_tuple(options.columns), Counter[str]()
    for sheet in (*edges, *nodes):
        skipped.update(sheet.skipped)
    for name in features:
        if not any(sheet.find(name) for sheet in nodes):
            headers = [header for sheet in nodes for header in sheet.table.column_names]
            raise (
                unknown("column", name, headers, " of nodes")
                if nodes
                else InputError("Feature columns need a list of nodes.")
            )
    listed = [node_rows(sheet, features, skipped) for sheet in nodes]
    return assemble(listed, [edge_rows(sheet, options.edges) for sheet in edges], skipped)


def edge_rows(sheet: Sheet, named: EdgeColumns) -> EdgeRows:
    src, dst = conventions.edge_ends(sheet, named) or (named.src or "src", named.dst or "dst")
    kinds = (
        [named.type] if named.type else [name for name in conventions.EDGE_TYPE if sheet.find(name)]
    )
    if kinds[:1] == ["type"] and not named.type and sheet.find("type") not in (src, dst):
        values = set(pc.utf8_lower(pc.unique(sheet.raw_text("type")).drop_null())[:9].to_pylist())
        if values <= set(conventions.DIRECTIONS):
            kinds.pop(0)
            if "directed" in values:
                say_ignored(sheet.source, "directions")
    if sheet.find(*conventions.WEIGHT):
        say_ignored(sheet.source, "weights")
    types = sheet.raw_text(kinds[0]) if kinds else None
    return EdgeRows(sheet.raw_text(src), sheet.raw_text(dst), types, sheet.at)


def node_rows(sheet: Sheet, features: tuple[str, ...], skipped: Counter[str]) -> NodeRows:
    columns = {
        "id": sheet.text(sheet.find(*conventions.NODE_ID) or "id"),
        "type": sheet.text(sheet.find(*conventions.NODE_TYPE)),
        "name": pc.coalesce(*(sheet.text(sheet.find(name)) for name in conventions.NODE_NAME)),
    }
    if date := sheet.find(*conventions.NODE_DATE):
        columns["year"], unreadable = sheet.years(date)
        skipped[UNREADABLE_DATES] += unreadable
    return NodeRows(
        pa.table(columns),
        sheet.at,
        {name: sheet.numbers(name) for name in features if sheet.find(name)},
    )
