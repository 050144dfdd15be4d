"""How a catalogue is read."""

from dataclasses import dataclass, field
from typing import Literal

from musigain.errors import InputError, unknown
from musigain.graph import Names
from musigain.settings import Section


@dataclass(frozen=True)
class NodeColumns(Section):
    """The columns of a wide table that make one type of node."""

    id: Names  # several columns make a composite key
    name: str | None = None  # by default, the key
    date: str | None = None
    features: Names = ()
    split: str | None = None  # parts a cell that holds several nodes


@dataclass(frozen=True)
class TableMapping(Section):
    """How a table with a row per track becomes a graph."""

    nodes: dict[str, NodeColumns]  # the first is the row's own node
    links: tuple[tuple[str, str], ...] = ()  # by default, from the first to each of the others

    def __post_init__(self) -> None:
        super().__post_init__()
        nodes = {
            name: NodeColumns(id=()).updated(columns) if isinstance(columns, dict) else columns
            for name, columns in self.nodes.items()
        }
        object.__setattr__(self, "nodes", nodes)
        for name, columns in nodes.items():
            if not columns.id:
                raise InputError(f"The mapping of {name!r} needs an `id` column.")
            if ":" in name:
                raise InputError(f"A node type cannot hold a colon, as {name!r} does.")
        for name in {end for link in self.links for end in link} - nodes.keys():
            raise unknown("node type", name, nodes, " to link")
        if len(nodes) < 2 and not self.links:
            raise InputError("A mapping needs at least two node types, so that there are links.")


@dataclass(frozen=True)
class TextFormat(Section):
    """Settles what a text file leaves open. Whatever is null is detected."""

    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool = True  # whether a cell may be wrapped in double quotes
    decimal: Literal[".", ","] = "."


@dataclass(frozen=True)
class ReadOptions(Section):
    table: TableMapping | None = None
    columns: Names = ()  # numeric or vector columns of `nodes.*` to use as features
    exclude: Names = ()  # ids, node types and edge types to take out of the graph
    text: TextFormat = field(default_factory=TextFormat)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.table, dict):
            mapping = {"nodes": {}, "links": ()} | self.table
            for name in mapping.keys() - {"nodes", "links"}:
                raise unknown("option", name, ("nodes", "links"), " in a table mapping")
            object.__setattr__(self, "table", TableMapping(**mapping))
