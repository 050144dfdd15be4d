"""The flags that commands share, and the job that they add up to."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from musigain_jobs.job import Job

Command = Callable[..., None]


def option(help: str, metavar: str, *names: str) -> object:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def _flag(kind: Any, help: str, metavar: str, *names: str) -> Any:
    return Annotated[kind | None, option(help, metavar, *names)]


def _switch(name: str, help: str) -> Any:
    return Annotated[bool, typer.Option(name, help=help)]


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace other results at --out.")]

TASKS = "node-classification, link-prediction, edge-classification or graph-regression."
# The flags that set options of a job, in the order in which --help lists them.
FLAGS: dict[str, Any] = {
    "catalogue": Annotated[
        list[str] | None,
        typer.Argument(help="A folder, a file, or several files.", show_default=False),
    ],
    "target": _flag(list[str], "The node type to work on. Repeat it for several.", "TYPE"),
    "task": _flag(str, TASKS, "NAME"),
    "model": _flag(str, "Score with this model, instead of by fresh labels.", "RUN"),
    "against": _flag(
        list[str], "A group, such as baselines (the default), or one name. Repeatable.", "NAME"
    ),
    "seeds": _flag(int, "How many seeds.  [default: 3]", "N"),
    "labels": _flag(str, "Train on this table, such as one of id and label.", "FILE"),
    "features": _flag(str, "A task's features: rows of id, feature, value.", "FILE"),
    "pairs": _flag(str, "For link-prediction: also score these rows of src and dst.", "FILE"),
    "value": _flag(
        list[str], "For graph-regression: a column of the labels. Repeatable.", "COLUMN"
    ),
    "preset": _flag(str, "default, paper or deep.", "NAME"),
    "encoder": _flag(str, "Such as musigain, tangnn-lc or graphsage.", "NAME"),
    "start_from": _flag(str, "Continue from this model's weights and probes.", "RUN"),
    "each": _switch("--each", "Every path is a catalogue, with a store under --out."),
    "keep": _flag(int, "Prune all but this many nights.", "N"),
    "snapshot": _switch("--snapshot", "Also keep what scoring new nodes needs."),
    "metric": _flag(str, "efficiency (the default), spectrum, connectivity or combined.", "NAME"),
    "sources": _flag(str, "Searches for efficiency labels.  [default: auto]", "auto|all|N"),
    "hide": _flag(list[str], "Keep a node id or node type out of the ranking only.", "WHAT"),
    "exclude": _flag(list[str], "Take a node id, node type or edge type out of the graph.", "WHAT"),
    "node": _flag(
        list[str],
        "Map a column to a node type, or give 'TYPE={id: ...}'.",
        "TYPE=COLUMN",
    ),
    "link": _flag(
        list[str], "Link two mapped types. By default, the first to each other.", "TYPE,TYPE"
    ),
    "workers": _flag(int, "Run on Ray with this many workers.", "N"),
    "address": _flag(str, "The Ray cluster. Without one, Ray starts privately here.", "HOST:PORT"),
    "threads": _flag(int, "Use at most this many cores. On a cluster, for each worker.", "N"),
    "device": _flag(str, "Where networks run.  [default: auto]", "auto|cpu|cuda"),
    "seed": _flag(int, "Seeds every random choice.  [default: 0]", "N"),
    "config": _flag(str, "A job file. Flags override it.", "FILE"),
    "assignments": _flag(list[str], "Change any option of the job file.", "KEY=VALUE", "--set"),
}
READING = ("catalogue", "node", "link", "exclude", "config", "assignments")
HARDWARE = ("threads", "device")
WORKING = (*READING, "target", "workers", "address", *HARDWARE, "seed")
RANKING = (*WORKING, "metric", "sources", "hide")
TASK = ("task", "labels", "features", "value")


def takes(*names: str) -> Callable[[Command], Command]:
    """Give a command these `FLAGS` after its own. It reads them through `job_of`."""

    def extend(command: Command) -> Command:
        own = inspect.signature(command).parameters
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=flag,
                default=False if flag.__origin__ is bool else None,
            )
            for name, flag in FLAGS.items()
            if name in names
        ]  # fmt: skip

        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: given[name] for name in own})

        vars(run)["__signature__"] = inspect.Signature([*own.values(), *added])
        return run

    return extend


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
    "threads": "cluster.threads",
    "device": "cluster.device",
    "against": "compare.against",
    "seeds": "compare.seeds",
    "each": "nightly.each",
    "keep": "nightly.keep",
    "snapshot": "nightly.snapshot",
}
# Flags that only affect one invocation, and so are not options of a job.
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
