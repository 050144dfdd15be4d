"""Tell what kind of catalogue a path holds, and read it."""

from dataclasses import asdict, replace
from typing import Any

from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.readers.files import PARQUET, read_sheet, split_name
from musigain.readers.lists import DST, SRC, from_lists
from musigain.readers.options import ReadOptions
from musigain.readers.wide import from_wide
from musigain.storage import Location, PathLike


def read_graph(catalogue: PathLike | Location, **options: Any) -> Graph:
    """Read a folder with `edges.*` and `nodes.*`, an edge list, or a wide table.

    The options are those of `ReadOptions`: `table`, `columns`, `exclude` and `text`.
    """
    reading = ReadOptions().updated(options)
    graph = _read(Location.of(catalogue), reading)
    return replace(graph, reading=asdict(reading)).exclude(reading.exclude)


def _read(catalogue: Location, options: ReadOptions) -> Graph:
    features = as_tuple(options.columns)
    if catalogue.is_folder() and split_name(catalogue)[1] not in PARQUET:
        if options.table:
            raise InputError(f"A `table` mapping needs one table, but {catalogue} is a folder.")
        edges, nodes = _member(catalogue, "edges"), _member(catalogue, "nodes")
        if edges is None:
            raise InputError(f"{catalogue} has no edges.csv or edges.parquet. Add one.")
        node_sheet = read_sheet(nodes, options.text) if nodes else None
        return from_lists(read_sheet(edges, options.text), node_sheet, features)

    sheet = read_sheet(catalogue, options.text)
    if options.table:
        if features:
            raise InputError("With a `table` mapping, list feature columns under their node type.")
        return from_wide(sheet, options.table)
    if sheet.find(SRC) is None or sheet.find(DST) is None:
        raise InputError(
            f"{catalogue} has the columns {sheet.table.column_names}. An edge list needs `src` and "
            "`dst`; a table of tracks needs a `table` mapping in a job file (--config)."
        )
    return from_lists(sheet, None, features)


def _member(folder: Location, stem: str) -> Location | None:
    found = [file for file in folder.children() if split_name(file)[0] == stem]
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None
