"""A table as it was read, with what is needed to point at a fault in it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError, unknown
from musigain.readers.options import TextFormat
from musigain_labels.execution.jit import Array

TEXT = pa.large_string()
COMMENT = r"^ *[#%](?:[ #%\r\n]|$)"  # but not a column called "#", or an id such as "#1"
# Only the year is used, so the order of day and month never has to be guessed.
YEAR = r"(?:^|\D)(?P<year>1\d{3}|20\d{2})(?:\D|$|\d{4}(?:\D|$))"
DATE_WITHOUT_CENTURY = (
    r"^(\d{1,2}[-/. ]+\w+[-/. ]+\d\d\b|[A-Za-z]+[-. ]+(\d+,? )?'?\d\d$|\d{5}(\.\d+)?$)"
)
EXACT_INTEGERS = 2**53


def plain(header: str) -> str:
    """A column's name without what people vary: case, spaces, and underscores."""
    return re.sub(r"[\s_]+|^#(?=\w)", "", header.casefold())


def trimmed(texts: pa.Array) -> pa.Array:
    """Without surrounding spaces, and null where nothing else is there."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        # An accent may be stored in two ways, and a space in several, which all look the same.
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFC"), "\u00a0", " ")
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, texts.type), texts)


def typed_ids(type_: str, keys: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(pa.scalar(type_, TEXT), keys, pa.scalar(":", TEXT))


def rows_where(mask: pa.Array | pa.ChunkedArray) -> Array:
    return np.flatnonzero(np.asarray(mask.fill_null(False)))


def is_list(values: pa.Array | pa.ChunkedArray) -> bool:
    return hasattr(values.type, "value_field")


class Origin(NamedTuple):
    """Where a run of rows came from."""

    source: str
    first_row: int  # as the user sees it
    start: int = 0  # in the sheet


@dataclass(frozen=True)
class Sheet:
    table: pa.Table
    origins: tuple[Origin, ...]
    options: TextFormat = field(default_factory=TextFormat)
    skipped: Counter[str] = field(default_factory=Counter)
    is_text: bool = False  # read from cells, among which a header and comments look like data

    @classmethod
    def of(cls, table: pa.Table, source: str) -> "Sheet":
        return cls(table, (Origin(source, 0),))

    @classmethod
    def stack(cls, sheets: Sequence["Sheet"]) -> "Sheet":
        """Several sheets with the same columns, in any order, as one."""
        first = sheets[0]
        if len(sheets) == 1:
            return first
        if not all(sheet.headers == first.headers for sheet in sheets):
            other = next(sheet for sheet in sheets if sheet.headers != first.headers)
            raise InputError(
                f"{first.source} and {other.source} differ in the columns "
                f"{sorted(first.headers ^ other.headers)}. "
                "Name only files with the same columns or, for a dump, map each under `tables`."
            )
        columns, origins, start = {}, [], 0
        for name in filter(plain, first.table.column_names):
            parts = [sheet.column(name) for sheet in sheets]
            if len({part.type for part in parts}) > 1:
                parts = [
                    sheet.column(name).cast(pa.large_list(TEXT))
                    if any(map(is_list, parts))
                    else sheet.raw_text(name)
                    for sheet in sheets
                ]
            columns[name] = pa.chunked_array(
                [chunk for part in parts for chunk in part.chunks], parts[0].type
            )
        for sheet in sheets:
            origins += [origin._replace(start=start + origin.start) for origin in sheet.origins]
            start += len(sheet)
        return cls(
            pa.table(columns),
            tuple(origins),
            first.options,
            sum((s.skipped for s in sheets), Counter()),
            all(sheet.is_text for sheet in sheets),
        )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def source(self) -> str:
        return self.origins[0].source

    @property
    def headers(self) -> set[str]:
        return set(map(plain, self.table.column_names)) - {""}

    def at(self, row: int) -> str:
        source, number, _ = self._origin(row)
        return f"{source}, row {number}"

    def _origin(self, row: int) -> Origin:
        run = self.origins[max(0, bisect_right(self.origins, row, key=lambda run: run.start) - 1)]
        return Origin(run.source, run.first_row + row - run.start, row)

    def without(self, rows: Array, reason: str) -> "Sheet":
        """With these rows, in ascending order, counted as skipped."""
        if len(rows) == 0:
            return self
        starts = np.union1d([origin.start for origin in self.origins], rows + 1)
        moved = zip(starts, starts - np.searchsorted(rows, starts), strict=True)
        return replace(
            self,
            table=self.table.take(np.delete(np.arange(len(self)), rows)),
            origins=tuple(self._origin(old)._replace(start=new) for old, new in moved),
            skipped=self.skipped + Counter({reason: len(rows)}),
        )

    def with_columns(self, columns: dict[str, pa.ChunkedArray]) -> "Sheet":
        return replace(self, table=pa.table(columns), is_text=False)

    def find(self, *names: str) -> str | None:
        """The header of the column with the first of these names that the table has."""
        headers = self.table.column_names
        for name in names:
            found = [h for h in headers if h == name] or [
                h for h in headers if plain(h) == plain(name)
            ]
            if len(found) > 1:
                raise InputError(f"{self.source} has several columns {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def column(self, name: str) -> pa.ChunkedArray:
        if (header := self.find(name)) is None:
            raise unknown("column", name, self.table.column_names, f" in {self.source}")
        return self.table[header]

    def raw_text(self, name: str) -> pa.ChunkedArray:
        return self.as_text(self.column(name), name)

    def as_text(self, values: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if pa.types.is_floating(values.type):
            # pandas stores whole numbers as floats as soon as one is missing.
            values = pc.if_else(pc.is_nan(values), None, values)
            if (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_INTEGERS:
                raise InputError(
                    f"Column {name!r} of {self.source} holds floats too large to keep every digit. "
                    "Export it as text or as integers."
                )
            if pc.all(pc.equal(pc.floor(values), values)).as_py():
                values = values.cast(pa.int64())
        try:
            return values.cast(TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"Column {name!r} of {self.source} holds {values.type}, where text is needed."
            ) from None

    def text(self, name: str | None) -> pa.Array:
        return (
            pa.nulls(len(self), TEXT)
            if name is None
            else trimmed(self.raw_text(name).combine_chunks())
        )

    def years(self, name: str) -> tuple[pa.Array, int]:
        """The year of each date, and the number of dates in which none was found."""
        dates = self.text(name)
        years = pc.struct_field(pc.extract_regex(dates, YEAR), "year").cast(pa.int16())
        years = pc.if_else(
            is_short := pc.match_substring_regex(dates, DATE_WITHOUT_CENTURY), None, years
        )
        if form := self.options.date_format:
            parsed = pc.strptime(dates, form, "s", error_is_null=True)
            years = pc.coalesce(pc.year(parsed).cast(pa.int16()), years)
        unclear = pc.and_kleene(years.is_null(), is_short)
        if (row := pc.index(unclear, True).as_py()) >= 0:
            raise InputError(
                f"{self.at(row)}: the year of the date {dates[row].as_py()!r} is unclear. Save dates with "
                "four-digit years, or give their form, as in --set text.date_format=%d/%m/%y"
            )
        return years, years.null_count - dates.null_count

    def numbers(self, name: str) -> Array:
        """[rows, k] float64 from a numeric or a vector column, with NaN where a value is missing."""
        column = self.column(name).combine_chunks()
        if not is_list(column):
            return self._as_numbers(column, name)[:, None]
        lengths = np.asarray(column.value_lengths().fill_null(0))
        width = int(lengths.max(initial=0))
        if (is_short := (lengths > 0) & (lengths < width)).any():
            row = int(is_short.argmax())
            raise InputError(
                f"{self.at(row)}: {name!r} has {lengths[row]} values, where others have {width}."
            )
        values = np.full((len(column), width), np.nan)
        values[lengths > 0] = self._as_numbers(column.flatten(), name).reshape(
            np.count_nonzero(lengths), width
        )
        return values

    def _as_numbers(self, values: pa.Array, name: str) -> Array:
        if pa.types.is_string(values.type) or values.type == TEXT:
            values = pc.replace_substring(trimmed(values), self.options.decimal, ".")
        try:
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"Column {name!r} of {self.source} is not numeric ({error}). Leave missing values "
                "blank and leave out thousands separators; for decimal commas, pass --set text.decimal=,"
            ) from None
        return np.where(np.isfinite(numbers), numbers, np.nan)
