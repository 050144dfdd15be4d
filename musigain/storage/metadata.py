"""How a table was made, kept in metadata that Parquet preserves."""

import json
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
METADATA_KEY = b"musigain"


def describe(table: pa.Table, **facts: Any) -> pa.Table:
    """The table, with these facts added to its description."""
    facts = {"format_version": FORMAT_VERSION} | description(table) | facts
    return table.replace_schema_metadata({METADATA_KEY: json.dumps(facts)})


def description(table: pa.Table) -> dict[str, Any]:
    return json.loads((table.schema.metadata or {}).get(METADATA_KEY, "{}"))
