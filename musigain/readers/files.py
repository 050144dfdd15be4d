"""From a file to a `Sheet`."""

import csv
import io
import statistics
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from musigain.errors import InputError
from musigain.readers.options import TextFormat
from musigain.readers.sheet import Sheet
from musigain.storage import Location

COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
DELIMITED = (".csv", ".tsv", ".txt", ".dat")
PARQUET = (".parquet", ".pq")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_BYTES, SAMPLE_ROWS = 1 << 15, 100
LONGEST_ROW = 1 << 24  # bytes


def split_name(file: Location) -> tuple[str, str]:
    """A file's stem and format, in lower case and with any compression left aside."""
    name = file.name.lower()
    stem, dot, suffix = (name.rpartition(".")[0] if name.endswith(COMPRESSED) else name).rpartition(
        "."
    )
    return stem, dot + suffix


def read_sheet(file: Location, text: TextFormat) -> Sheet:
    if not file.exists():
        raise InputError(f"{file} does not exist. Check the path.")
    _, suffix = split_name(file)
    if suffix not in PARQUET + DELIMITED:
        raise InputError(f"{file} is not in a known format: {', '.join(DELIMITED + PARQUET)}.")
    try:
        if suffix in PARQUET:
            return Sheet(file.read_parquet(), str(file), decimal=text.decimal)
        return _read_delimited(file, text)
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(f"Cannot read {file}: {error}") from None


def _read_delimited(file: Location, text: TextFormat) -> Sheet:
    import clevercsv

    with file.filesystem.open_input_stream(file.path) as stream:
        data = as_utf8(stream.read(), file, text.encoding)
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        raise InputError(f"{file} is empty.")
    dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS)
    delimiter = text.delimiter or (dialect and dialect.delimiter) or ","

    if text.quotes and b'"' in data:
        _check_quotes(data, delimiter, file)

    lines = io.StringIO(sample, newline="")
    rows = [
        (row, lines.tell()) for row in islice(csv.reader(lines, delimiter=delimiter), SAMPLE_ROWS)
    ]
    above = _rows_above_header([row for row, _ in rows])
    header, end_of_header = rows[above]
    body = pa.py_buffer(data)[len(sample[:end_of_header].encode()) :]
    table = _parse(body, len(header), delimiter, text.quotes, file, above + 1).rename_columns(
        header
    )
    return Sheet(table, str(file), above + 2, text.decimal)


def as_utf8(data: bytes, file: Location, encoding: str | None = None) -> bytes:
    import charset_normalizer

    match = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=10
    ).best()
    if match is None:
        raise InputError(f"{file} is not text that can be decoded. Pass --set text.encoding=NAME.")
    return str(match).encode()


def _check_quotes(data: bytes, delimiter: str, file: Location) -> None:
    """A parser takes a stray quote to open a cell, and silently swallows the rows after it."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)'
    whole = pa.array([data], pa.large_binary())
    if not pc.match_substring_regex(whole, rf"\A(?:{cell}[{ends}])*{cell}\z")[0].as_py():
        good = pc.extract_regex(whole, rf"\A(?P<good>(?:{cell}[{ends}])*)")[0]["good"].as_py()
        rest = data[len(good) :][:60].decode(errors="ignore").splitlines()[0]
        raise InputError(
            f"{file}, line {len((good + b'.').splitlines())}: a cell opens with a quote but does not "
            f"end with one: {rest!r}. Mend it or, if quotes are ordinary characters in this file, "
            "pass --set text.quotes=false."
        )


def _rows_above_header(rows: list[list[str]]) -> int:
    """A title, a comment or a blank line fills fewer cells than the table does."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [(len(row), count) for row, count in zip(rows, filled, strict=True) if count] or [(0, 0)]
    width = statistics.median_high(width for width, _ in used)
    usual = statistics.median(count for _, count in used)
    is_header = [len(row) >= width and 2 * n > usual for row, n in zip(rows, filled, strict=True)]
    return is_header.index(True) if any(is_header) else 0


def _parse(
    body: pa.Buffer, columns: int, delimiter: str, quotes: bool, file: Location, header_row: int
) -> pa.Table:
    """Every column as text, so that an id is never taken for a number or for a missing value."""
    names = [str(index) for index in range(columns)]
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    if len(body) == 0:
        return schema.empty_table()
    ragged = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=LONGEST_ROW),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quotes and '"',
                newlines_in_values=True,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"{file} has a row of {ragged[0].actual_columns} cells, but its header (row "
            f"{header_row}) has {columns}: {ragged[0].text[:80]!r}. Mend that row or, if "
            f"{delimiter!r} is not the delimiter, pass --set text.delimiter=CHARACTER."
        ) from None
