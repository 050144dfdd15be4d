"""CSV and its relatives. Every column is text, so no id is taken for a number or a missing value."""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from musigain.errors import InputError
from musigain.graph import as_tuple
from musigain.graph.census import UNTERMINATED
from musigain.readers.content import read_text, split_name
from musigain.readers.conventions import TITLES, names_ends
from musigain.readers.options import TextFormat
from musigain.readers.sheet import COMMENT, TEXT, Origin, Sheet, rows_where
from musigain.storage.location import Location

DELIMITERS = [",", ";", "\t", "|"]
DIALECT_SAMPLE, HEADER_SAMPLE, HEADER_ROWS = 1 << 14, 1 << 17, 100  # characters, characters, rows
LONGEST_ROW = 1 << 24  # bytes
BLANK_LINES = "blank lines and comments"
TOTAL = r"(?i)(grand )?totals?:?"


def read_delimited(file: Location, options: TextFormat) -> Sheet:
    text = read_text(file, options.encoding)
    if not text or text.isspace():
        raise InputError(f"{file} is empty.")
    delimiter = options.delimiter or _detect_delimiter(text[:DIALECT_SAMPLE], split_name(file)[1])
    if delimiter == " ":  # runs of spaces that line columns up
        text = re.sub(r"(?m)^ +| +(?=[ \r\n]|\Z)", "", text)
    quotes = options.quotes and not options.ragged

    lines = io.StringIO(text[:HEADER_SAMPLE], newline="")
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    )
    rows, starts = [], [0]
    for row in islice(reader, HEADER_ROWS):
        rows.append([] if re.match(COMMENT, text[starts[-1] : lines.tell()]) else row)
        starts.append(lines.tell())
    above, skipped = rows_above_table(rows, options)
    # A file that was cut inside its last cell still parses, so the nightly guard needs to know.
    skipped[UNTERMINATED] = int(not text.rstrip(" \t").endswith(("\n", "\r")))
    data = pa.py_buffer(text.encode())[len(text[: starts[above]].encode()) :]
    if quotes and '"' in text:
        _check_quotes(data, delimiter, file, above)

    width = len(as_tuple(options.header)) or max(1, len(rows[above]))
    if options.ragged:
        table = _split_lines(data, width, delimiter)
    else:
        table = _parse(data, width, delimiter, quotes, file, skipped)
    return with_header(table, file, above, options, skipped)


def with_header(
    cells: pa.Table, file: Location, above: int, options: TextFormat, skipped: Counter[str]
) -> Sheet:
    """Name the columns of a table of text by its first row, unless the user has named them."""
    names, has_header = as_tuple(options.header), not options.header
    if has_header:
        names, cells = tuple(column[0].as_py() or "" for column in cells.columns), cells.slice(1)
    if len(names) != cells.num_columns:
        raise InputError(
            f"text.header has {len(names)} names, but {file} has {cells.num_columns} columns."
        )
    origin = Origin(str(file), above + 1 + has_header)
    return _without_asides(
        Sheet(cells.rename_columns(names), (origin,), options, skipped, is_text=True)
    )


def _without_asides(sheet: Sheet) -> Sheet:
    """Drop the headers of files that were joined end to end, and a last row of totals."""
    names, columns = sheet.table.column_names, sheet.table.columns
    rows = rows_where(pc.equal(columns[0], names[0]))
    for name, column in zip(names, columns, strict=True):
        if len(rows):
            rows = rows[rows_where(pc.equal(column.take(rows), name))]
    last = [(column[-1].as_py() or "").strip() for column in columns] if len(sheet) else []
    if "" in last and re.fullmatch(TOTAL, last[0]):
        rows = np.union1d(rows, [len(sheet) - 1])
    return sheet.without(rows, "totals and repeated headers")


def _detect_delimiter(sample: str, suffix: str) -> str:
    import clevercsv

    # Comments are prose, and would mislead the detector.
    sample = re.sub(rf"(?m){COMMENT}.*\n?", "", re.sub(r"\r\n?", "\n", sample)) or sample
    candidates = {".csv": DELIMITERS, ".tsv": DELIMITERS}.get(suffix, [*DELIMITERS, " "])
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=candidates)
    return (dialect and dialect.delimiter) or ("\t" if suffix == ".tsv" else ",")


def rows_above_table(
    rows: Sequence[Sequence[str]], options: TextFormat
) -> tuple[int, Counter[str]]:
    """How many there are, in all and by kind. A title fills fewer cells than the table does."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [(len(row), count) for row, count in zip(rows, filled, strict=True) if count] or [(0, 0)]
    width = 0 if options.ragged else statistics.median_high(width for width, _ in used)
    usual = 0 if options.header else statistics.median_high(count for _, count in used)
    wide = [
        n
        for n, row in enumerate(rows)
        if (options.header or len(row) >= width) and 2 * filled[n] > usual
    ]
    # In a list of two columns, a title with a comma in it is as wide as the table.
    known = [n for n in wide[:2] if not options.header and names_ends(rows[n])]
    above = next(iter(known + wide), 0)
    titles = np.count_nonzero(filled[:above])
    return above, Counter({TITLES: int(titles), BLANK_LINES: above - int(titles)})


def _one_value(data: pa.Buffer, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(
        kind, 1, [None, pa.array([0, len(data)], pa.int64()).buffers()[1], data]
    )


def _check_quotes(data: pa.Buffer, delimiter: str, file: Location, above: int) -> None:
    """A parser takes a stray quote to open a cell, and silently swallows the rows after it."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*" *| *[^" {ends}][^{ends}]*| *)'
    whole = _one_value(data, pa.large_binary())
    if not pc.match_substring_regex(whole, rf"\A(?:{cell}[{ends}])*{cell}\z")[0].as_py():
        good = pc.extract_regex(whole, rf"\A(?P<good>(?:{cell}[{ends}])*)")[0]["good"].as_py()
        rest = bytes(data[len(good) : len(good) + 60]).decode(errors="ignore").splitlines()[0]
        raise InputError(
            f"{file}, line {above + len((good + b'.').splitlines())}: a cell opens with a quote, but quotes "
            f"do not wrap all of it: {rest!r}. Mend it or, if quotes are ordinary characters in this file, "
            "pass --set text.quotes=false."
        )


def _split_lines(data: pa.Buffer, width: int, delimiter: str) -> pa.Table:
    lines = pc.split_pattern_regex(_one_value(data, TEXT), r"\r\n?|\n").flatten()
    cells = pc.split_pattern(lines.filter(pc.not_equal(lines, "")), delimiter, max_splits=width - 1)
    return as_columns(cells, width)


def as_columns(rows: pa.Array, width: int) -> pa.Table:
    """From lists of cells, which are cut or padded to `width`."""
    padded = pc.list_slice(rows, 0, width, return_fixed_size_list=True)
    return pa.table({str(index): pc.list_element(padded, index) for index in range(width)})


def _parse(
    data: pa.Buffer, width: int, delimiter: str, quotes: bool, file: Location, skipped: Counter[str]
) -> pa.Table:
    names, uneven = [str(index) for index in range(width)], []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{delimiter}") and not re.match(COMMENT, row.text):
            uneven.append(row)
            return "error"
        skipped[BLANK_LINES] += 1
        return "skip"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=LONGEST_ROW),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quotes and '"',
                newlines_in_values=quotes,
                ignore_empty_lines=False,  # so that row numbers are those that a spreadsheet shows
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if "straddling" in str(error):
            raise InputError(
                f"{file} has a row of more than {LONGEST_ROW >> 20} MiB, which is the limit."
            ) from None
        if not uneven:
            raise
        row = uneven[0]
        if row.actual_columns < width and data.to_pybytes().endswith(row.text.encode()):
            raise InputError(
                f"{file} looks cut off: it ends in a row of {row.actual_columns} cells, where it has "
                f"{width} columns: {row.text[:80]!r}. Export it again, or mend that row."
            ) from None
        raise InputError(
            f"{file} has {width} columns, but a row of {row.actual_columns} cells: "
            f"{row.text[:80]!r}. Mend that row; or, if {delimiter!r} is not the delimiter, pass "
            "--set text.delimiter=CHARACTER; or, if extra cells belong to the last column, --set "
            "text.ragged=true."
        ) from None
