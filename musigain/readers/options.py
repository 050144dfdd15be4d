"""How a catalogue is read."""

from dataclasses import dataclass, field
from typing import Literal

from musigain.config.options import Options
from musigain.errors import InputError, unknown
from musigain.graph import Names


@dataclass(frozen=True)
class NodeColumns(Options):
    """The columns of a table that make one kind of node."""

    id: Names = ()  # several columns make a composite key
    name: str | None = None  # by default, the key
    date: str | None = None
    features: Names = ()
    split: str | None = None  # the separator in a cell that holds several nodes
    type: str | None = None  # by default the entry's own name; lets two columns share their nodes

    @property
    def describes(self) -> bool:
        return bool(self.name or self.date or self.features)


@dataclass(frozen=True)
class TableMapping(Options):
    """How the rows of a table become nodes and links."""

    nodes: dict[str, NodeColumns] = field(default_factory=dict)  # the first is the row's own node
    links: tuple[tuple[str, str], ...] = ()  # by default, from the first to each of the others

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.nodes:
            raise InputError("A mapping needs at least one node type under `nodes`.")
        for name, columns in self.nodes.items():
            if not columns.id:
                raise InputError(f"The mapping of {name!r} needs an `id` column.")
            if ":" in (columns.type or name):
                raise InputError(
                    f"A node type cannot hold a colon, as {columns.type or name!r} does."
                )
        if missing := {end for link in self.links for end in link} - self.nodes.keys():
            raise unknown("node type", min(missing), self.nodes, " to link")

    def type_of(self, name: str) -> str:
        return self.nodes[name].type or name


@dataclass(frozen=True)
class EdgeColumns(Options):
    """The columns of an edge list, where they do not have one of the usual names."""

    src: str | None = None
    dst: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class TextFormat(Options):
    """How to parse a file, where it cannot be detected."""

    encoding: str | None = None
    delimiter: str | None = None
    header: Names = ()  # the column names of a file that has none
    quotes: bool = True  # whether a cell may be wrapped in double quotes
    ragged: bool = False  # whether cells past the last column belong to it
    decimal: Literal[".", ","] = "."
    date_format: str | None = None  # for dates without a four-digit year, as in %d/%m/%y
    sheet: str | None = None  # of a workbook

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (
            len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'
        ):
            raise InputError(
                f"delimiter must be one plain character, or `tab`, not {self.delimiter!r}."
            )


@dataclass(frozen=True)
class ReadOptions(Options):
    table: TableMapping | None = None  # for one table with a row per track
    tables: dict[str, TableMapping] = field(default_factory=dict)  # for a dump, by file name
    edges: EdgeColumns = field(default_factory=EdgeColumns)
    columns: Names = ()  # numeric or vector columns of a node list to use as features
    exclude: Names = ()  # ids, node types and edge types to take out of the graph
    text: TextFormat = field(default_factory=TextFormat)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.table and self.tables:
            raise InputError("Give either `table` or `tables`, not both.")
        if (self.table or self.tables) and self.columns:
            raise InputError(
                "With a mapping, list feature columns under their node type, as `features`."
            )
