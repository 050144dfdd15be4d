"""The ways in which tools name, or leave unnamed, the columns of node lists and edge lists."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.readers.options import EdgeColumns
from musigain.readers.sheet import TEXT, Sheet, plain, rows_where

ENDS = [
    ("src", "dst"),
    ("source", "target"),
    ("from", "to"),
    ("head", "tail"),
    ("subject", "object"),
    ("start", "end"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
    ("start_id", "end_id"),
    ("node1", "node2"),
]
EDGE_TYPE = ("type", "edge_type", "relation", "relationship", "predicate", "labelE", "label")
WEIGHT = ("weight", "value")
NODE_ID = ("id", "node_id")
NODE_TYPE = ("type", "node_type", "labelV", "labels")
NODE_NAME = ("name", "title", "label")
NODE_DATE = ("release_date", "released", "date", "year")
DIRECTIONS = ["directed", "undirected", "mixed", ""]  # what Gephi keeps in `Type`

NEO4J_ROLE = re.compile(
    r"(.*):(ID|START_ID|END_ID|LABEL|TYPE)(?:\((.*)\))?(?:\{.*\})?", re.IGNORECASE
)
NEO4J_PROPERTY = re.compile(
    r"(.+):(string|int|long|float|double|boolean|date|datetime)(\[\])?", re.IGNORECASE
)
NEO4J_NAMES = {"id": "id", "start_id": "src", "end_id": "dst", "label": "type", "type": "type"}

NUMBER, INTEGER = r"^\s*[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?\s*$", r"^\s*\d+\s*$"
WIDEST_EDGE_LIST = 4  # columns, for a list that may go without a header
TITLES = "title lines"
SAMPLE_ROWS = 100_000
FEWER = 4  # relations are at least this many times fewer than the nodes that they lead to


def edge_ends(sheet: Sheet, named: EdgeColumns) -> tuple[str, str] | None:
    if named.src and named.dst:
        return (named.src, named.dst) if sheet.find(named.src) or sheet.find(named.dst) else None
    found = ((sheet.find(named.src or src), sheet.find(named.dst or dst)) for src, dst in ENDS)
    return next(((src, dst) for src, dst in found if src and dst), None)


def names_ends(headers: Sequence[str]) -> bool:
    names = set(map(plain, headers))
    return any({plain(src), plain(dst)} <= names for src, dst in ENDS)


def without_comments(edges: Sheet) -> Sheet:
    """In a text file, a comment may have just as many cells as an edge."""
    first = edges.table.column(0)
    if not edges.is_text or (pc.min(first).as_py() or "") > "&":  # "#" and "%" sort before "&"
        return edges
    marks = (
        test(first, text)
        for mark in "#%"
        for test, text in ((pc.equal, mark), (pc.starts_with, f"{mark} "))
    )
    return edges.without(rows_where(reduce(pc.or_, marks)), "comments")


def from_neo4j(sheet: Sheet) -> list[Sheet]:
    """The node and edge lists in one of Neo4j's files, under our names. Other sheets pass through."""
    headers = sheet.table.column_names
    if {"_id", "_start", "_end"} <= set(headers):
        return _split_apoc(sheet)
    if not any(NEO4J_ROLE.fullmatch(header.strip()) for header in headers):
        return [sheet]
    properties, roles = {}, {}
    for header, values in zip(map(str.strip, headers), sheet.table.columns, strict=True):
        if role := NEO4J_ROLE.fullmatch(header):
            name, space = NEO4J_NAMES[role[2].lower()], role[3]
            # Ids are unique only within their id space.
            roles[name] = _prefixed(space, sheet.as_text(values, header)) if space else values
            if space and name == "id":
                roles.setdefault("type", pa.repeat(space, len(sheet)))
        else:
            typed = NEO4J_PROPERTY.fullmatch(header)
            properties[typed[1] if typed else header] = values
    return [
        sheet.with_columns({k: v for k, v in properties.items() if plain(k) not in roles} | roles)
    ]


def _prefixed(space: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(ids, r"^\s*(\S.*)$", space.replace("\\", "\\\\") + r":\1")


def _split_apoc(sheet: Sheet) -> list[Sheet]:
    """`apoc.export.csv` writes the nodes, then the edges, into one table."""
    nodes = len(sheet) - sheet.text("_id").null_count
    properties = {
        name: sheet.table[name] for name in sheet.table.column_names if not name.startswith("_")
    }
    types = pc.utf8_ltrim(sheet.raw_text("_labels"), ":")
    node_list = sheet.with_columns(properties | {"id": sheet.table["_id"], "type": types})
    edge_list = sheet.with_columns(
        {"src": sheet.table["_start"], "dst": sheet.table["_end"], "type": sheet.column("_type")}
    )
    origins = tuple(origin._replace(first_row=origin.first_row + nodes) for origin in sheet.origins)
    return [
        replace(node_list, table=node_list.table[:nodes]),
        replace(edge_list, table=edge_list.table[nodes:], origins=origins, skipped=Counter()),
    ]


def headerless_edges(sheet: Sheet) -> Sheet | None:
    """The sheet as an edge list, if its first row is plainly an edge and no header."""
    sheet, headers = without_comments(sheet), sheet.table.column_names
    if not sheet.is_text or sheet.options.header or sheet.skipped[TITLES]:
        return None
    if not 2 <= len(headers) <= WIDEST_EDGE_LIST:
        return None
    cells = pa.table(
        [
            pa.chunked_array([[h], *c.chunks], TEXT)
            for h, c in zip(headers, sheet.table.columns, strict=True)
        ],
        headers,
    )
    sample = [pc.utf8_trim_whitespace(c.combine_chunks()) for c in cells[:SAMPLE_ROWS].columns]
    later = pa.concat_arrays([column[1:] for column in sample])
    words = [header.strip() for header in headers[:3] if not re.match(NUMBER, header)]
    recurs = pc.any(pc.is_in(pa.array(list(filter(None, words)), TEXT), later)).as_py()
    if not recurs and not (headers[0].strip() and _all_match(sample[0], NUMBER)):
        return None
    names = ["src", *_other_columns(sample, sheet.source)]
    first, *others = sheet.origins
    origins = (
        first._replace(first_row=first.first_row - 1),
        *(o._replace(start=o.start + 1) for o in others),
    )
    return replace(sheet, table=cells.rename_columns(names), origins=origins)


def _all_match(values: pa.Array, pattern: str) -> bool:
    return bool(
        pc.all(pc.match_substring_regex(values.filter(pc.not_equal(values, "")), pattern)).as_py()
    )


def _other_columns(columns: list[pa.Array], source: str) -> list[str]:
    """What follows the source: a target with perhaps a weight or a type, or a relation and a target."""
    if len(columns) == 2:
        return ["dst"]
    extra = ["extra"] * (len(columns) - 3)
    src, second, third = columns[:3]
    is_number = _all_match(third, NUMBER)
    if is_number and not (_all_match(third, INTEGER) and _all_match(src, INTEGER)):
        return ["dst", "weight", *extra]
    distinct = [len(pc.unique(column)) for column in (second, third)]
    links_back = [bool(pc.any(pc.is_in(column, src)).as_py()) for column in (second, third)]
    if FEWER * distinct[1] <= distinct[0] or (links_back == [True, False] and not is_number):
        return ["dst", "weight" if is_number else "type", *extra]
    if not _all_match(second, NUMBER) and (
        FEWER * distinct[0] <= distinct[1] or links_back == [False, True]
    ):
        return ["type", "dst", *extra]
    choices = (
        ",".join(["src", *names, *extra])
        for names in (("dst", "weight"), ("dst", "type"), ("type", "dst"))
    )
    raise InputError(
        f"{source} has no header, and its columns could be read in several ways. Pass "
        f"{' or '.join(f'--set text.header=[{names}]' for names in choices)}."
    )
