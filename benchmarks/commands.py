"""Every command and Python call, as a user meets it. It starts Ray.

Training and the commands were tuned on neither catalogue.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

import musigain
from benchmarks.harness import Table, main, seconds

SMALL, LARGE = ("bitcoin-otc", "user"), ("mtg-jamendo", "artist")
RAY = "--workers", "2"


def session(catalogue, target, out):
    """By name, in an order in which each has what it needs."""
    node = musigain.read_graph(catalogue).nodes["id"][0].as_py()
    job, trial = (catalogue, "--target", target), ("--against", "graphsage", "--seeds", "1")
    return {
        "--help": ["--help"],
        "generate": ["generate", "pop", "--out", out / "pop"],
        "inspect": ["inspect", catalogue],
        "label": ["label", *job, "--out", out / "labels.parquet"],
        "run": ["run", *job, "--out", out / "run"],
        "run, up to date": ["run", *job, "--out", out / "run"],
        "rescore": ["rescore", *job, "--out", out / "store"],
        "rescore --model": ["rescore", catalogue, "--model", out / "run", "--out", out / "store"],
        "rollback": ["rollback", out / "store"],
        "prune": ["prune", out / "store", "--keep", "1"],
        "explain": ["explain", out / "run", node],
        "export": ["export", out / "run", "--out", out / "graph.graphml"],
        "compare": ["compare", *job, *trial, "--out", out / "compare"],
        "predict": ["predict", catalogue, "--task", "link-prediction", "--out", out / "links"],
    }


def timed(load, cache, name, target, flags=()):
    """On Ray, only the commands that take `--workers`."""

    def run(words):
        command, variables = [sys.executable, "-m", "musigain_jobs"], {"NUMBA_CACHE_DIR": cache}
        subprocess.run(
            [*command, *words, *flags], env=os.environ | variables, check=True, stdout=sys.stderr
        )

    with tempfile.TemporaryDirectory() as out:
        return {
            title: seconds(lambda words=words: run(words))
            for title, words in session(load.data / name, target, Path(out)).items()
            if not flags or words[0] in ("label", "run", "rescore", "compare", "predict")
        }


def tabulate(cases, measure):
    """A row for each case, as it comes."""
    table = None
    for title, case in cases:
        times = measure(*case)
        table = table or Table("seconds", *times, "all")
        table.add(title, *map(times.get, list(table.columns)[1:-1]), sum(times.values()))


def commands(load):
    """The first row starts from an empty cache of kernels, and the others use what it left."""
    cases = {"small, first use": SMALL, "small": SMALL, "large": LARGE}
    cases |= {"small, on Ray": (*SMALL, RAY), "large, on Ray": (*LARGE, RAY)}
    with tempfile.TemporaryDirectory() as cache:
        tabulate(cases.items(), partial(timed, load, cache))


def timed_calls(catalogue, target, out):
    times = {}

    def call(title, function, *args, **options):
        found = []
        times[title] = seconds(lambda: found.append(function(*args, **options)))
        return found[0]

    graph = call("read_graph", musigain.read_graph, catalogue)
    tables = (pq.read_table(catalogue / f"{name}.parquet") for name in ("edges", "nodes"))
    call("Graph.from_tables", musigain.Graph.from_tables, *tables)
    call("inspect", musigain.inspect, graph)
    labels = call("label", musigain.label, graph, settle=target)
    model = call("train", musigain.train, graph, labels, target)
    scores = call("score", model.score, graph)
    call("save", model.save, out / "model")
    call("load_model", musigain.load_model, out / "model")
    call("take_snapshot", musigain.take_snapshot, model, graph, out / "snapshot")
    call("load_snapshot", musigain.load_snapshot, out / "snapshot")
    call("write_graphml", musigain.write_graphml, graph, scores, out / "graph.graphml")
    call("tsne", call("predict", musigain.predict, graph, "link-prediction").tsne)
    return times


def calls(load):
    """In one process, whose imports fall into the first row."""

    def measure(name, target):
        with tempfile.TemporaryDirectory() as out:
            return timed_calls(load.data / name, target, Path(out))

    tabulate({"small, first calls": SMALL, "small": SMALL, "large": LARGE}.items(), measure)


if __name__ == "__main__":
    main([commands, calls], __doc__)
