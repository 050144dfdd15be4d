"""A list of edges, with or without a list of nodes."""

import pyarrow as pa

from musigain.errors import InputError
from musigain.graph import Graph
from musigain.readers.assembly import EdgeRows, NodeRows, assemble
from musigain.readers.sheet import Sheet

SRC = ("src", "source", "from")
DST = ("dst", "target", "to")
UNREADABLE_DATES = "dates without a four-digit year, taken as unknown"


def from_lists(edges: Sheet, nodes: Sheet | None, features: tuple[str, ...]) -> Graph:
    edge_rows = EdgeRows(
        edges.raw_text(*SRC),
        edges.raw_text(*DST),
        None if edges.find(["type"]) is None else edges.raw_text("type"),
        edges.at,
    )
    if nodes is None:
        if features:
            raise InputError(f"Feature columns ({', '.join(features)}) need a table of nodes.")
        return assemble(None, edge_rows, {})

    columns = {
        "id": nodes.text("id"),
        "type": nodes.optional_text("type"),
        "name": nodes.optional_text("name"),
    }
    skipped = {}
    if nodes.find(["release_date"]) is not None:
        columns["year"], skipped[UNREADABLE_DATES] = nodes.years("release_date")
    values = {name: nodes.numbers(name) for name in features}
    return assemble(NodeRows(pa.table(columns), nodes.at, values), edge_rows, skipped)
