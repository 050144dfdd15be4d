"""Results on stdout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Column, Table

from musigain_jobs.cli.terminal import inert, say
from musigain_jobs.report.prose import cell, comparison_tables

TOP = 10
MOST_TYPES = 12


def show_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], text: Sequence[int] = (0,)
) -> None:
    columns = (
        Column(header, justify="left" if place in text else "right", overflow="fold")
        for place, header in enumerate(headers)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(inert(cell(value)) for value in row))
    console = Console()
    say(f"\n{title}", "bold", console)
    console.print(table)


def show_inspection(facts: Mapping[str, Any]) -> None:
    components = facts["components"]
    say(
        f"{facts['nodes']:,} nodes and {facts['edges']:,} edges, in {components['count']:,} component(s). "
        f"The largest has {components['largest']:,} nodes; {components['isolated_nodes']:,} are isolated.",
        console=Console(),
    )
    show_table("Node types", ["type", "nodes"], facts["node_types"].items())
    show_table("Edge types", ["type", "edges"], facts["edge_types"].items())
    headers = ["name", "id", "type", "degree"]
    show_table(
        "Hubs", headers, ([hub[name] for name in headers] for hub in facts["hubs"]), text=(0, 1, 2)
    )
    if "proposed_job" in facts:
        say(f"\n{facts['proposed_job']}", console=Console())


def show_top(table: pa.Table, columns: Sequence[str]) -> None:
    """The leading rows of each type. The table is sorted by type and rank."""
    columns = [name for name in columns if name in table.column_names]
    for type_ in pc.unique(table["type"]).to_pylist()[:MOST_TYPES]:
        top = table.filter(pc.equal(table["type"], type_)).slice(0, TOP).to_pylist()
        rows = (
            [row["rank"], row["name"] or row["id"], *(row[name] for name in columns)] for row in top
        )
        headers = ["rank", "name", *(name.replace("_", " ") for name in columns)]
        show_table(f"Top {len(top)}: {type_}", headers, rows, text=(1,))


def show_accuracy(metrics: Mapping[str, Any]) -> None:
    for type_, by_nodes in metrics["accuracy"].items():
        headers = [f"{nodes} ({result['nodes']:,})" for nodes, result in by_nodes.items()]
        rows = (
            [ranker, *(f"{result['rankers'][ranker]['top_5']:.3f}" for result in by_nodes.values())]
            for ranker in by_nodes["all"]["rankers"]
        )
        show_table(
            f"Top-5% accuracy: {type_}, against {metrics['truth']}", ["ranked by", *headers], rows
        )


def show_comparison(results: pa.Table) -> None:
    for title, headers, rows in comparison_tables(results):
        show_table(title, headers, rows)
