"""What a store holds, read as its users read it."""

import json
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq

TODAY = date.today().isoformat()
RELEASED = Path(__file__).parents[2] / "formats/1"  # written by release 0.2.0


def published(store, name="scores.parquet"):
    return pq.read_table(store / json.loads((store / "latest.json").read_text())["path"] / name)


def status(store):
    return json.loads((store / "status.json").read_text())


def nights(store):
    return sorted(path.name for path in store.glob("2*"))
