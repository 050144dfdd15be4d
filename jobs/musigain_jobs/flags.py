"""The flags that commands share, and the job that they add up to."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from musigain_jobs.job import Job


def option(help: str, metavar: str, *names: str) -> object:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Catalogue = Annotated[
    list[str] | None, typer.Argument(help="A folder, a file, or several files.", show_default=False)
]
Node = Annotated[
    list[str] | None,
    option(
        "Map a table's column to a node type, or give all its options as 'TYPE={id: ...}'.",
        "TYPE=COLUMN",
    ),
]
Link = Annotated[
    list[str] | None,
    option("Link two mapped types. By default, the first to each other.", "TYPE,TYPE"),
]
Config = Annotated[str | None, option("A job file. Flags override it.", "FILE")]
Set = Annotated[
    list[str] | None, option("Change any option of the job file.", "KEY=VALUE", "--set")
]
Seed = Annotated[int | None, option("Seeds every random choice.  [default: 0]", "N")]
Target = Annotated[list[str] | None, option("A node type to rank. Repeat it for several.", "TYPE")]
Exclude = Annotated[
    list[str] | None, option("Take a node id, node type or edge type out of the graph.", "WHAT")
]
Hide = Annotated[
    list[str] | None, option("Keep a node id or node type out of the ranking only.", "WHAT")
]
Metric = Annotated[
    str | None, option("efficiency (the default), spectrum, connectivity or combined.", "NAME")
]
Sources = Annotated[
    str | None, option("Searches for efficiency labels.  [default: auto]", "auto|all|N")
]
Workers = Annotated[int | None, option("Run on Ray with this many workers.", "N")]
Address = Annotated[
    str | None, option("The Ray cluster. Without one, Ray starts privately here.", "HOST:PORT")
]
Labels = Annotated[str | None, option("Train on this table, such as one of id and label.", "FILE")]
Encoder = Annotated[str | None, option("Such as musigain, tangnn-lc or graphsage.", "NAME")]
Task = Annotated[
    str | None,
    option(
        "node-classification, link-prediction, edge-classification or graph-regression.", "NAME"
    ),
]
Features = Annotated[str | None, option("A task's features: rows of id, feature, value.", "FILE")]
Value = Annotated[
    list[str] | None, option("A column of the labels for graph-regression. Repeatable.", "COLUMN")
]
Preset = Annotated[str | None, option("default, paper or deep.", "NAME")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace other results at --out.")]


# The options of a job that flags set, where their names differ.
_OPTIONS = {
    "labels": "labels_file",
    "features": "features_file",
    "pairs": "pairs_file",
    "value": "values",
    "metric": "labels.metric",
    "sources": "labels.sources",
    "workers": "cluster.workers",
    "address": "cluster.address",
    "against": "compare.against",
    "seeds": "compare.seeds",
    "each": "nightly.each",
    "keep": "nightly.keep",
    "snapshot": "nightly.snapshot",
}
# What steers one invocation, and so is no option of a job.
NOT_OPTIONS = {"overwrite", "force", "as_json", "save", "results"}


def _node_assignment(text: str) -> str:
    type_, _, columns = text.partition("=")
    return (
        f"table.nodes.{text}"
        if columns.startswith("{")
        else f"table.nodes.{type_}.id={columns or type_}"
    )


def job_of(context: typer.Context) -> "Job":
    from musigain_jobs.job import resolve

    given = {k: v for k, v in context.params.items() if v not in (None, ()) and v is not False}
    config, assignments = given.pop("config", None), given.pop("assignments", ())
    assignments = [*map(_node_assignment, given.pop("node", ())), *assignments]
    if links := given.pop("link", None):
        given["table.links"] = [[end.strip() for end in pair.split(",")] for pair in links]
    flags = {_OPTIONS.get(name, name): given[name] for name in given.keys() - NOT_OPTIONS}
    return resolve(config, flags, assignments)
