"""Tell what kind of catalogue some paths hold, and read it."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from musigain.errors import InputError, unknown
from musigain.graph import Graph
from musigain.readers import conventions
from musigain.readers.content import split_name
from musigain.readers.files import read_sheet, table_files
from musigain.readers.graph_files import GRAPH_READERS, read_graph_file
from musigain.readers.lists import from_lists
from musigain.readers.mapped import from_mapped
from musigain.readers.options import ReadOptions
from musigain.readers.sheet import Sheet
from musigain.storage.location import Location, PathLike
from musigain.storage.transaction import complete_transaction

log = logging.getLogger(__name__)

NOT_DATA = (".md", ".py", ".ipynb", ".sql", ".yaml", ".yml", ".log", ".bak", ".crc")


class UnmappedError(InputError):
    """Tables that are no edge list, and that no mapping explains."""

    def __init__(self, sheets: dict[str, Sheet]) -> None:
        first = next(iter(sheets.values()))
        super().__init__(
            f"{first.source} has the columns {str(first.table.column_names)[:300]}. For a table of tracks "
            "or a dump, give a mapping: `musigain inspect` proposes one. An edge list needs `src` and "
            "`dst`: name them with --set edges.src=COLUMN --set edges.dst=COLUMN or, if the first row "
            "is no header, pass --set text.header=[src,dst]."
        )
        self.sheets = sheets


def read_graph(
    catalogue: PathLike | Location | Sequence[PathLike | Location], **options: Any
) -> Graph:
    """Read a file, a folder, or several files. The options are those of `ReadOptions`."""
    reading = ReadOptions().updated(options)
    paths: Sequence[Any] = catalogue if isinstance(catalogue, list | tuple) else [catalogue]
    graph = _read([Location.of(path) for path in paths], reading)
    return replace(graph, reading=asdict(reading)).exclude(reading.exclude)


def _read(paths: list[Location], options: ReadOptions) -> Graph:
    if len(paths) == 1 and split_name(paths[0])[1] in GRAPH_READERS:
        return read_graph_file(paths[0], options)
    files = _members(paths[0], options) if len(paths) == 1 and paths[0].is_folder() else paths
    if options.tables:
        by_name = {file.name: file for file in files}
        if missing := options.tables.keys() - by_name.keys():
            raise unknown("table", min(missing), by_name)
        return from_mapped(
            [(read_sheet(by_name[name], options.text), m) for name, m in options.tables.items()]
        )
    sheets = [read_sheet(file, options.text) for file in files]
    if options.table:
        return from_mapped([(Sheet.stack(sheets), options.table)])

    edges, nodes = [], []
    for file, whole in zip(files, sheets, strict=True):
        for sheet in conventions.from_neo4j(whole):
            found = None if split_name(file)[0].endswith("nodes") else _as_edges(sheet, options)
            if found is None:
                nodes.append(sheet)
            else:
                edges.append(found)
    if not edges:
        raise UnmappedError({file.name: sheet for file, sheet in zip(files, sheets, strict=True)})
    return from_lists(edges, nodes, options)


def _as_edges(sheet: Sheet, options: ReadOptions) -> Sheet | None:
    if conventions.edge_ends(sheet, options.edges):
        return conventions.without_comments(sheet)
    edges = None if sheet.find(*conventions.NODE_ID) else conventions.headerless_edges(sheet)
    if edges is not None:
        log.info(
            "%s has no header. Its columns were read as: %s.",
            sheet.source,
            ", ".join(edges.table.column_names),
        )
    return edges


def reads_every_table(folder: Location, options: ReadOptions) -> bool:
    """Otherwise it is read from `edges` and `nodes` alone, whatever else it holds."""
    is_listed = any(split_name(file)[0] == "edges" for file in _data_files(folder))
    return bool(options.table or options.tables or not is_listed)


def _data_files(folder: Location) -> list[Location]:
    return [file for file in folder.children() if split_name(file)[1] not in NOT_DATA]


def _members(folder: Location, options: ReadOptions) -> list[Location]:
    complete_transaction(folder)  # of a `generate` that was killed
    if reads_every_table(folder, options):
        return table_files(folder)
    files = _data_files(folder)
    edges, nodes = (
        [f for f in files if f.name.lower().startswith(stem)] for stem in ("edges", "nodes")
    )
    for found in (edges, nodes):
        if len(found) > 1:
            raise InputError(
                f"{folder} has both {found[0].name} and {found[1].name}. Keep one, or name the files "
                "to read instead of the folder."
            )
    if nodes and split_name(nodes[0])[0] != "nodes":
        raise InputError(
            f"{folder} has {nodes[0].name}, which may or may not list its nodes. Call it nodes, move "
            "it away, or name the files to read instead of the folder."
        )
    return edges + nodes
