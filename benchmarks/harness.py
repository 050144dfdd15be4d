"""Graphs to measure on, timing that is fair on a noisy machine, and tables."""

import argparse
import ctypes
import gc
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import musigain
from musigain.generation.catalogue import TABLE_1
from musigain_labels.execution.runtime import usable_cores


def main(sections, description):
    """Run the sections that the command line names, or all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="a folder with a catalogue folder for each data set"
    )
    parser.add_argument("sections", nargs="*", help=f"from: {', '.join(by_name)}")
    args = parser.parse_args()
    for name in args.sections or by_name:
        print(f"\n## {name}\n", flush=True)
        loader = cache(partial(load, args.data))
        loader.data = args.data
        by_name[name](loader)


def load(data, name):
    if name in TABLE_1:
        return musigain.Graph.from_tables(*musigain.generate(name))
    return musigain.read_graph(data / name)


def in_parallel(function, calls):
    """On one thread each."""
    import torch

    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(usable_cores(), context, torch.set_num_threads, (1,)) as pool:
        yield from pool.map(function, *zip(*calls, strict=True))


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def side_by_side(contenders, rounds=7, warm_up=True):
    """Median seconds of each. They take turns, so that a slow spell falls on all alike."""
    for function in contenders.values() if warm_up else ():
        function()
    times = [[seconds(function) for function in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*times, strict=True)), strict=True))


def peak_bytes(function):
    """How far the process's resident memory rises during the call. It needs Linux and glibc."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    function()
    return status("VmHWM") - before


class Table:
    """Prints each row as it comes, and keeps the columns for summaries."""

    def __init__(self, *headers):
        self.columns = {header: [] for header in headers}
        print("| " + " | ".join(headers) + " |\n" + "|---" * len(headers) + "|", flush=True)

    def add(self, *values):
        for column, value in zip(self.columns.values(), values, strict=True):
            column.append(value)
        print("| " + " | ".join(map(_cell, values)) + " |", flush=True)

    def means(self):
        columns = (
            [v for v in values if v is not None] for values in list(self.columns.values())[1:]
        )
        print(
            "| **mean** | " + " | ".join(f"{statistics.mean(v):.4f}" for v in columns) + " |\n",
            flush=True,
        )

    def geometric_means(self, *headers):
        means = (
            _cell(statistics.geometric_mean(v)) if h in headers else ""
            for h, v in self.columns.items()
        )
        print("| **geometric mean** | " + " | ".join(list(means)[1:]) + " |\n", flush=True)


def _cell(value):
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
