"""Reading ten million edges with text ids, against pyarrow's read and dictionary encoding."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import musigain
from benchmarks.harness import Table, side_by_side

EDGES, TRACKS, ARTISTS = 10_000_000, 2_000_000, 200_000
FORMATS = {
    "csv": (
        partial(
            pyarrow.csv.write_csv, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
        ),
        pyarrow.csv.read_csv,
    ),
    "parquet": (pq.write_table, pq.read_table),
}


def ids(prefix, count, random):
    return pc.binary_join_element_wise(
        prefix, pa.array(random.integers(0, count, EDGES)).cast(pa.string()), ":"
    )


def arrow_alone(read, path):
    table = read(path)
    return [pc.dictionary_encode(table[name]) for name in ("src", "dst")]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    edges = pa.table({"src": ids("track", TRACKS, random), "dst": ids("artist", ARTISTS, random)})
    table = Table(
        "format", "pyarrow (s)", "read_graph (s)", "ratio", "with the CSR built (s)", "its ratio"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, read) in FORMATS.items():
            path = Path(folder, f"edges.{name}")
            write(edges, path)
            runs = (
                partial(arrow_alone, read, path),
                partial(musigain.read_graph, path),
                lambda path=path: musigain.read_graph(path).adjacency,
            )
            theirs, ours, whole = side_by_side(dict(enumerate(runs)), 3).values()
            table.add(name, theirs, ours, ours / theirs, whole, whole / theirs)
