"""Propose a mapping for tables that have none: a star around each row's own node."""

import json
import re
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
MUSIC_WORDS = {
    "artist",
    "album",
    "genre",
    "composer",
    "playlist",
    "label",
    "producer",
    "writer",
    "tag",
}
SEPARATORS = (";", "|", "\t", ", ", ",", "/", " & ")
URL = r"^(\w+://|www\.)"
MOST_DISTINCT = 0.5  # of the rows, for other text to count as a category
FEW_VALUES = 20  # may coincide by chance
LONGEST_NAME = 120  # characters, on average


@dataclass(frozen=True)
class Proposal:
    options: dict[str, Any]  # `table` or `tables`, as in a job file
    hints: list[str]


@dataclass(eq=False)
class Column:
    header: str
    values: pa.Array  # of lists, the first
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

    def mirrors(self, other: "Column") -> bool:
        """Whether the two are the same key under different spellings."""
        pairs = len(np.unique(self.codes * len(self.codes) + other.codes))
        return pairs == self.codes.max() + 1 == other.codes.max() + 1


def propose(sheets: dict[str, Sheet]) -> Proposal:
    first, hints = next(iter(sheets.values())), list[str]()
    if all(sheet.headers == first.headers for sheet in sheets.values()):
        nodes = _propose_nodes(Sheet.stack(list(sheets.values())), "track", hints)
        if len(nodes) < 2:
            raise InputError(f"{first.source} has no two columns that could be nodes, so no links.")
        return Proposal({"table": {"nodes": nodes}}, hints)
    tables = {
        name: _propose_nodes(
            sheet, Column(name.split(".")[0], sheet.text(None)).subject or name, hints
        )
        for name, sheet in sheets.items()
    }
    return Proposal(
        {"tables": {name: {"nodes": nodes} for name, nodes in tables.items() if nodes}}, hints
    )


def _columns(sheet: Sheet) -> list[Column]:
    """Without those that can be neither a key, a name nor a date."""
    columns = []
    for header, values in zip(
        sheet.table.column_names, sheet.table[:SAMPLE_ROWS].columns, strict=True
    ):
        if is_list(values) and not pa.types.is_nested(values.type.value_type):
            values = pc.list_element(pc.list_slice(values, 0, 1, return_fixed_size_list=True), 0)
        if (
            header.strip()
            and not pa.types.is_nested(values.type)
            and not pa.types.is_binary(values.type)
        ):
            column = Column(header, trimmed(values.cast(TEXT).combine_chunks()))
            is_number = column.mostly(NUMBER) and not (
                column.is_id or column.is_date or column.words[-1] in NAME_WORDS
            )
            if column.distinct > 1 and not is_number and not column.mostly(URL):
                columns.append(column)
    return columns


def _propose_nodes(sheet: Sheet, row_type: str, hints: list[str]) -> dict[str, dict[str, Any]]:
    columns = _columns(sheet)
    texts = [c for c in columns if not c.is_id and not c.is_date]
    # The row's own node has the most values. Of equal keys, one that says what it is comes first.
    ids = sorted(
        (c for c in columns if c.is_id),
        key=lambda c: (-c.distinct, c.words[-1] != "id", not c.subject),
    )
    nodes: dict[str, dict[str, Any]] = {}
    keys: list[Column] = []
    for key in ids:
        type_ = key.subject or row_type
        if type_ not in nodes and not any(
            key.mirrors(other) and key.subject in (None, other.subject) for other in keys
        ):
            keys.append(key)
            nodes[type_] = {"id": key.header}
            names = [
                c
                for c in texts
                if c.subject == type_ or (not c.subject and len(keys) == 1 and _is_row_key(key))
            ]
            if names:
                nodes[type_]["name"] = names[0].header
                texts = [c for c in texts if c not in names]

    title = next((c for c in texts if c.subject in (None, *TRACK_WORDS)), None)
    for column in texts:
        type_ = "_".join(column.words) if column.subject in nodes else column.subject or ""
        repeats = column.distinct <= MOST_DISTINCT * len(column.values)
        is_short = pc.mean(pc.utf8_length(column.values)).as_py() <= LONGEST_NAME
        is_flag = column.mostly(r"(?i)^(true|false|yes|no)$")
        if (
            type_
            and column is not title
            and is_short
            and not is_flag
            and (repeats or type_ in MUSIC_WORDS)
        ):
            keys.append(column)
            nodes[type_] = {"id": column.header}
    # Different artists give their albums and tracks the same titles.
    artist = (
        [nodes["artist"]["id"]]
        if "artist" in nodes and not is_list(sheet.column(nodes["artist"]["id"]))
        else []
    )
    album = nodes.get("album", {}).get("id")
    if artist and any(c.header == album for c in texts):
        nodes["album"] = {"id": [*artist, album], "name": album}
    if title and (title.subject or row_type) not in nodes and not any(map(_is_row_key, ids)):
        nodes = {
            title.subject or row_type: {"id": [*artist, title.header], "name": title.header}
        } | nodes

    own = next(
        (type_ for type_ in nodes if type_ in (row_type, *TRACK_WORDS)), next(iter(nodes), None)
    )
    dates = [
        c for c in columns if c.is_date and (RELEASE_WORDS & set(c.words) or c.words == ["date"])
    ]
    if own and dates:
        nodes[own]["date"] = dates[0].header
    hints.extend(hint for key in keys if (hint := _multi_valued_hint(key)))
    for one, other in combinations(keys, 2):
        shared = pc.sum(pc.is_in(pc.unique(one.values), other.values)).as_py()
        if shared > 0.9 * max(one.distinct, other.distinct) > FEW_VALUES:
            hints.append(
                f"{one.header!r} and {other.header!r} hold the same values. If they name the same nodes, "
                f"give the second `type: {one.subject or row_type}`."
            )
    return {own: nodes[own]} | nodes if own else {}


def _is_row_key(column: Column) -> bool:
    return column.distinct > 0.9 * len(column.values)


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
