"""A table as it was read, with what is needed to point at a fault in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError, unknown
from musigain_labels.compiled import Array

TEXT = pa.large_string()
# Only the year is used, so the order of day and month never has to be guessed.
YEAR = r"(?:^|\D)(?P<year>1\d{3}|20\d{2})(?:\D|$|\d{4}(?:\D|$))"
EXACT_INTEGERS = 2**53


def plain(header: str) -> str:
    """A column's name without what people vary: case, and spaces or underscores."""
    return re.sub(r"[\s_]+", "_", header.strip().casefold())


def trimmed(texts: pa.Array) -> pa.Array:
    """Without surrounding spaces, and null where nothing else is there."""
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, texts.type), texts)


@dataclass(frozen=True)
class Sheet:
    table: pa.Table
    source: str
    first_row: int = 1  # the number under which the user sees the first row of data
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.table)

    def at(self, row: int) -> str:
        return f"{self.source}, row {self.first_row + row}"

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these names that the table has."""
        headers = self.table.column_names
        for name in names:
            found = [index for index, header in enumerate(headers) if header == name]
            found = found or [i for i, header in enumerate(headers) if plain(header) == plain(name)]
            if len(found) > 1:
                raise InputError(f"{self.source} has several columns {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> pa.ChunkedArray:
        index = self.find(names)
        if index is None:
            raise unknown("column", names[0], self.table.column_names, f" in {self.source}")
        return self.table.column(index)

    def raw_text(self, *names: str) -> pa.ChunkedArray:
        column = self.column(*names)
        if pa.types.is_floating(column.type):
            # pandas stores whole numbers as floats as soon as one is missing.
            column = pc.if_else(pc.is_nan(column), None, column)
            if (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_INTEGERS:
                raise InputError(
                    f"Column {names[0]!r} of {self.source} holds floats too large to keep every "
                    "digit. Export it as text or as integers."
                )
            if pc.all(pc.equal(pc.floor(column), column)).as_py():
                column = column.cast(pa.int64())
        try:
            return column.cast(TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"Column {names[0]!r} of {self.source} holds {column.type}, where text is needed."
            ) from None

    def text(self, *names: str) -> pa.Array:
        return trimmed(self.raw_text(*names).combine_chunks())

    def optional_text(self, *names: str) -> pa.Array:
        return pa.nulls(len(self), TEXT) if self.find(names) is None else self.text(*names)

    def years(self, name: str) -> tuple[pa.Array, int]:
        """The year of each date, and the number of dates in which none was found."""
        dates = self.text(name)
        years = pc.struct_field(pc.extract_regex(dates, YEAR), "year").cast(pa.int16())
        return years, years.null_count - dates.null_count

    def numbers(self, name: str) -> Array:
        """[rows, k] float64 from a numeric or a vector column, with NaN where a value is missing."""
        column = self.column(name).combine_chunks()
        if hasattr(column, "value_lengths"):
            return self._vectors(name, column)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = pc.replace_substring(trimmed(column), self.decimal, ".")
        try:
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"Column {name!r} of {self.source} is not numeric ({error}). Leave missing values "
                "blank; for decimal commas, pass --set text.decimal=,"
            ) from None
        return np.where(np.isfinite(values), values, np.nan)[:, None]

    def _vectors(self, name: str, column: pa.Array) -> Array:
        lengths = np.asarray(column.value_lengths().fill_null(0))
        width = int(lengths.max(initial=0))
        for row in np.flatnonzero((lengths > 0) & (lengths < width))[:1]:
            raise InputError(
                f"{self.at(row)}: {name!r} has {lengths[row]} values, where others have {width}."
            )
        flat = Sheet(pa.table({name: column.flatten()}), self.source, decimal=self.decimal)
        values = np.full((len(column), width), np.nan)
        values[lengths > 0] = flat.numbers(name).reshape(np.count_nonzero(lengths), width)
        return values
