"""From a file in any table format to a `Sheet`."""

import csv
import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from musigain.errors import InputError, unknown
from musigain.readers.content import check_expansion, parsing, read_bytes, read_text, split_name
from musigain.readers.delimited import (
    HEADER_ROWS,
    LONGEST_ROW,
    as_columns,
    read_delimited,
    rows_above_table,
    with_header,
)
from musigain.readers.options import TextFormat
from musigain.readers.sheet import TEXT, Origin, Sheet
from musigain.storage.location import Location

DEEPEST_JSON = 64


def read_sheet(file: Location, options: TextFormat) -> Sheet:
    """A folder stands for all the tables in it, which must have the same columns."""
    if not file.exists():
        raise InputError(f"{file} does not exist. Check the path.")
    if file.is_folder():
        return Sheet.stack([read_sheet(part, options) for part in table_files(file)])
    _, suffix = split_name(file)
    if suffix not in READERS:
        raise InputError(f"{file} is not in a known format. Tables end in {', '.join(READERS)}.")
    with parsing(file, csv.Error):
        return READERS[suffix](file, options)


def table_files(folder: Location) -> list[Location]:
    if files := [file for file in folder.children() if _holds_tables(file)]:
        return files
    raise InputError(f"{folder} holds no table. Add edges.csv or edges.parquet.")


def _holds_tables(file: Location) -> bool:
    if file.name.startswith((".", "_", "~$")):  # what Spark, Excel and the system leave behind
        return False
    return (
        any(map(_holds_tables, file.children()))
        if file.is_folder()
        else split_name(file)[1] in READERS
    )


def _read_parquet(file: Location, options: TextFormat) -> Sheet:
    data = read_bytes(file)
    parquet = pq.ParquetFile(pa.BufferReader(data))
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    check_expansion(
        file, len(data), sum(max(group.total_byte_size, group.num_rows) for group in groups)
    )
    table = parquet.read()
    # A part that lies in a folder `column=value` leaves that column out.
    for folder in reversed(file.path.split("/")[:-1]):
        name, is_partition, value = folder.partition("=")
        if not is_partition or name in table.column_names:
            break
        text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        table = table.append_column(name, pa.repeat(pa.scalar(text, TEXT), len(table)))
    return Sheet(flattened(table), (Origin(str(file), 1),), options)


def _read_json_lines(file: Location, options: TextFormat) -> Sheet:
    data = read_text(file, options.encoding).encode()
    # The parser recurses, and would crash the process.
    brackets = pc.replace_substring_regex(
        pa.array([data], pa.large_binary()), r'(?:"(?:[^"\\]|\\.)*"|[^"\[\]{}])+', ""
    )
    opens = np.isin(np.frombuffer(brackets[0].as_py(), np.uint8), list(b"[{"))
    if np.cumsum(2 * opens.astype(np.int8) - 1, dtype=np.int32).max(initial=0) > DEEPEST_JSON:
        raise InputError(f"{file} is nested more than {DEEPEST_JSON} deep, which is the limit.")

    def parse(schema: pa.Schema | None) -> pa.Table:
        blocks = pyarrow.json.ReadOptions(block_size=LONGEST_ROW)
        return pyarrow.json.read_json(
            pa.BufferReader(data), blocks, pyarrow.json.ParseOptions(schema)
        )

    table = parse(None)
    # Arrow takes any text that looks like a date for one, even the title "1999-12-31".
    if (as_typed := pa.schema(_without_dates(pa.struct(table.schema)))) != table.schema:
        table = parse(as_typed)
    return Sheet(flattened(table), (Origin(str(file), 1),), options)


def _without_dates(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _without_dates(field.type) for field in kind})
    if pa.types.is_list(kind):
        return pa.list_(_without_dates(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def flattened(table: pa.Table) -> pa.Table:
    """Records become columns such as `album.name`, and lists of records lists such as `artists.id`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    for field in table.schema:
        if pa.types.is_struct(getattr(field.type, "value_type", pa.null())) and hasattr(
            field.type, "value_field"
        ):
            lists = table[field.name].cast(pa.large_list(field.type.value_type)).combine_chunks()
            table = table.drop_columns(field.name)
            for inner, values in zip(lists.values.type, lists.values.flatten(), strict=True):
                table = table.append_column(
                    f"{field.name}.{inner.name}",
                    pa.LargeListArray.from_arrays(lists.offsets, values),
                )
    return table


def _read_workbook(file: Location, options: TextFormat) -> Sheet:
    import openpyxl

    data = read_bytes(file)
    check_expansion(
        file,
        len(data),
        sum(member.file_size for member in zipfile.ZipFile(BytesIO(data)).infolist()),
    )
    with parsing(file, KeyError, SyntaxError):
        book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True)
        if options.sheet and options.sheet not in book.sheetnames:
            raise unknown("sheet", options.sheet, book.sheetnames, f" in {file}")
        pages = {
            name: _cells(book[name])
            for name in ([options.sheet] if options.sheet else book.sheetnames)
        }
    pages = {
        name: rows for name, rows in pages.items() if any(sum(map(bool, row)) > 1 for row in rows)
    }
    if len(pages) != 1:
        raise InputError(
            f"{file} has data on the sheets {list(pages)}. Pass --set text.sheet=NAME."
            if pages
            else f"{file} holds no table."
        )
    (rows,) = pages.values()
    above, skipped = rows_above_table(rows[:HEADER_ROWS], replace(options, ragged=True))
    width = max(map(len, rows[above : above + HEADER_ROWS]))
    cells = as_columns(pa.array(rows[above:], pa.list_(TEXT)), width)
    return with_header(cells, file, above, replace(options, decimal="."), skipped)


def _cells(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some programs write wrong ones
    return [
        ["" if value is None else str(value) for value in row]
        for row in page.iter_rows(values_only=True)
    ]


READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".edges", ".edgelist"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), _read_json_lines),
    ".xlsx": _read_workbook,
}
