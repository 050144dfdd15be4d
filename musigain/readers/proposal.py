"""Propose a mapping for tables that have none: a star around each row's own node."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.readers.conventions import NUMBER
from musigain.readers.sheet import DATE_WITHOUT_CENTURY, TEXT, YEAR, Sheet, is_list, trimmed

SAMPLE_ROWS = 200_000
ID_WORDS = {"id", "ids", "mbid", "uuid", "uri", "uris"}
NAME_WORDS = {"name", "names", "title", "value"}
DATE_WORDS = {"date", "released", "year", "at", "time", "timestamp"}
RELEASE_WORDS = {"release", "released", "year"}
TRACK_WORDS = ("track", "song", "recording")
# Columns with these names are nodes even where their values hardly repeat.
MUSIC_WORDS = {"artist", "album", "genre", "composer", "playlist", "label", "producer", "writer"}
SEPARATORS = (";", "|", "\t", ", ", ",", "/", " & ")
URL = r"^(\w+://|www\.)"
FLAG = r"(?i)^(true|false|yes|no)$"
MOST_DISTINCT = 0.5  # of the rows, for other text to count as a category
FEW_VALUES = 20  # so few may be shared by two columns by chance
LONGEST_NAME = 120  # characters, on average


@dataclass(frozen=True)
class Proposal:
    options: dict[str, Any]  # `table` or `tables`, as in a job file
    hints: list[str]


@dataclass(eq=False)
class Column:
    header: str
    values: pa.Array  # of a column of lists, each first item
    holds_lists: bool = False
    words: list[str] = field(init=False)

    def __post_init__(self) -> None:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.header.replace("(s)", ""))
        self.words = re.findall(r"[^\W_]+", spaced.lower()) or ["column"]

    @cached_property
    def codes(self) -> Any:
        return np.asarray(
            pc.dictionary_encode(self.values, null_encoding="encode").indices, np.int64
        )

    @cached_property
    def distinct(self) -> int:
        return pc.count_distinct(self.values).as_py()

    def mostly(self, pattern: str) -> bool:
        return (pc.mean(pc.match_substring_regex(self.values, pattern)).as_py() or 0) > 0.9

    @property
    def is_id(self) -> bool:
        return self.words[-1] in ID_WORDS

    @property
    def subject(self) -> str | None:
        """What the column is about: `album` for `track_album_name`, and None for a bare `name`."""
        words = self.words[:-1] if self.words[-1] in ID_WORDS | NAME_WORDS else self.words
        last = words[-2:] if words[-1:] == ["type"] else words[-1:]
        return re.sub(r"(?<=[^su])s$", "", "_".join(last)) or None

    @property
    def is_date(self) -> bool:
        return self.words[-1] in DATE_WORDS and self.mostly(f"{YEAR}|{DATE_WITHOUT_CENTURY}")

    @property
    def is_release_date(self) -> bool:
        return self.is_date and (self.words == ["date"] or bool(RELEASE_WORDS & set(self.words)))

    @property
    def is_row_key(self) -> bool:
        return self.distinct > 0.9 * len(self.values)

    @property
    def is_category(self) -> bool:
        repeats = self.distinct <= MOST_DISTINCT * len(self.values) or self.subject in MUSIC_WORDS
        is_prose = pc.mean(pc.utf8_length(self.values)).as_py() > LONGEST_NAME
        return repeats and not is_prose and not self.mostly(FLAG)

    def mirrors(self, other: "Column") -> bool:
        """Whether the two are the same key under different spellings."""
        pairs = len(np.unique(self.codes * len(self.codes) + other.codes))
        return pairs == self.codes.max() + 1 == other.codes.max() + 1


@dataclass
class Node:
    """One entry of the mapping that is taking shape."""

    key: Column
    name: Column | None = None
    scope: Column | None = None  # makes the key composite
    date: Column | None = None

    def as_options(self) -> dict[str, Any]:
        key = [self.scope.header, self.key.header] if self.scope else self.key.header
        others = {"name": self.name, "date": self.date}
        return {"id": key} | {option: column.header for option, column in others.items() if column}


def propose(sheets: dict[str, Sheet]) -> Proposal:
    first = next(iter(sheets.values()))
    is_one_table = all(sheet.headers == first.headers for sheet in sheets.values())
    if is_one_table:
        sheets = {"track": Sheet.stack(list(sheets.values()))}
    tables, hints = {}, list[str]()
    for name, sheet in sheets.items():
        row_type = Column(name.split(".")[0], pa.nulls(0)).subject or name
        if nodes := _propose_nodes(sheet, row_type):
            tables[name] = {"nodes": {type_: node.as_options() for type_, node in nodes.items()}}
            hints += _hints(nodes)
    if not any(len(table["nodes"]) > 1 for table in tables.values()):
        raise InputError(f"{first.source} has no two columns that could be nodes, so no links.")
    return Proposal({"table": tables["track"]} if is_one_table else {"tables": tables}, hints)


def _columns(sheet: Sheet) -> Iterator[Column]:
    """Without those that can be neither a key, a name nor a date."""
    sample = sheet.table[:SAMPLE_ROWS]
    for header, values in zip(sample.column_names, sample.columns, strict=True):
        if lists := is_list(values):
            values = pc.list_element(pc.list_slice(values, 0, 1, return_fixed_size_list=True), 0)
        if not header.strip() or pa.types.is_nested(values.type) or values.type == pa.binary():
            continue
        column = Column(header, trimmed(values.cast(TEXT).combine_chunks()), lists)
        may_be_digits = column.is_id or column.is_date or column.words[-1] in NAME_WORDS
        is_measure = column.mostly(NUMBER) and not may_be_digits
        if column.distinct > 1 and not is_measure and not column.mostly(URL):
            yield column


def _propose_nodes(sheet: Sheet, row_type: str) -> dict[str, Node]:
    """The row's own node comes first."""
    columns = list(_columns(sheet))
    texts = [column for column in columns if not column.is_id and not column.is_date]
    nodes = _keyed_by_ids([column for column in columns if column.is_id], texts, row_type)
    has_row_key = any(node.key.is_row_key for node in nodes.values())

    unused = [column for column in texts if column.subject not in nodes]
    title = next((column for column in unused if column.subject in (None, *TRACK_WORDS)), None)
    for column in unused:
        if column.subject and column is not title and column.is_category:
            nodes.setdefault(column.subject, Node(column))
    if title and not has_row_key:
        nodes.setdefault(title.subject or row_type, Node(title))

    # Different artists give their albums and tracks the same titles.
    artist = nodes.get("artist")
    for type_ in ("album", *TRACK_WORDS):
        if artist and not artist.key.holds_lists and type_ in nodes and not nodes[type_].key.is_id:
            nodes[type_].scope, nodes[type_].name = artist.key, nodes[type_].key
    nodes = dict(sorted(nodes.items(), key=lambda item: item[0] not in (row_type, *TRACK_WORDS)))
    for own in list(nodes.values())[:1]:
        own.date = next((column for column in columns if column.is_release_date), None)
    return nodes


def _keyed_by_ids(ids: list[Column], texts: list[Column], row_type: str) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    # The row's own key has the most values. Of equal keys, one that says what it is comes first.
    for key in sorted(ids, key=lambda c: (-c.distinct, c.words[-1] != "id", not c.subject)):
        type_ = key.subject or row_type
        is_copy = not key.subject and any(key.mirrors(node.key) for node in nodes.values())
        if type_ not in nodes and not is_copy:
            subjects = (type_, None) if key.is_row_key and not nodes else (type_,)
            nodes[type_] = Node(key, next((c for c in texts if c.subject in subjects), None))
    return nodes


def _hints(nodes: dict[str, Node]) -> Iterator[str]:
    yield from filter(None, (_multi_valued_hint(n.key) for n in nodes.values() if not n.scope))
    for (type_, one), (other_type, other) in combinations(nodes.items(), 2):
        shared = pc.sum(pc.is_in(pc.unique(one.key.values), other.key.values)).as_py()
        if shared > 0.9 * max(one.key.distinct, other.key.distinct) > FEW_VALUES:
            yield (
                f"{one.key.header!r} and {other.key.header!r} hold the same values. If they name the "
                f"same nodes, give {other_type} `type: {type_}`."
            )


def _multi_valued_hint(column: Column) -> str | None:
    """A separator is likely where the parts of a cell also stand alone in other cells."""
    distinct = pc.unique(column.values).drop_null()
    for separator in SEPARATORS:
        cells = distinct.filter(pc.match_substring(distinct, separator))
        parts = pc.split_pattern(cells, separator)
        is_known = np.asarray(pc.is_in(trimmed(parts.flatten()), distinct))
        lists = np.unique(np.asarray(pc.list_parent_indices(parts))[is_known])
        if len(lists) >= max(2, 0.02 * len(distinct)):
            return (
                f"{len(cells):,} values of {column.header!r} look like lists, such as "
                f"{cells[lists[0]].as_py()[:60]!r}. "
                f"To part them, add split: {json.dumps(separator)}"
            )
    return None
