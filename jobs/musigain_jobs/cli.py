"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from musigain_jobs.job import Job
    from musigain_labels.runtime import Progress

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Find the nodes that hold a music knowledge graph together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(help: str, metavar: str, *names: str) -> object:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Catalogue = Annotated[
    list[str] | None, typer.Argument(help="A folder, a file, or several files.", show_default=False)
]
Node = Annotated[
    list[str] | None,
    _option(
        "Map a table's column to a node type, or give all its options as 'TYPE={id: ...}'.",
        "TYPE=COLUMN",
    ),
]
Link = Annotated[
    list[str] | None,
    _option("Link two mapped types. By default, the first to each other.", "TYPE,TYPE"),
]
Config = Annotated[str | None, _option("A job file. Flags override it.", "FILE")]
Set = Annotated[
    list[str] | None, _option("Change any option of the job file.", "KEY=VALUE", "--set")
]
Seed = Annotated[int | None, _option("Seeds every random choice.  [default: 0]", "N")]
Target = Annotated[list[str] | None, _option("A node type to rank. Repeat it for several.", "TYPE")]
Exclude = Annotated[
    list[str] | None, _option("Take a node id, node type or edge type out of the graph.", "WHAT")
]
Hide = Annotated[
    list[str] | None, _option("Keep a node id or node type out of the ranking only.", "WHAT")
]
Metric = Annotated[
    str | None, _option("efficiency (the default), spectrum, connectivity or combined.", "NAME")
]
Sources = Annotated[
    str | None, _option("Searches for efficiency labels.  [default: auto]", "auto|all|N")
]
Workers = Annotated[int | None, _option("Run on Ray with this many workers.", "N")]
Address = Annotated[
    str | None, _option("The Ray cluster. Without one, Ray starts privately here.", "HOST:PORT")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace other results at --out.")]


# The options of a job that flags set, where their names differ.
_OPTIONS = {
    "labels": "labels_file",
    "metric": "labels.metric",
    "sources": "labels.sources",
    "workers": "cluster.workers",
    "address": "cluster.address",
}


def _node_assignment(text: str) -> str:
    type_, _, columns = text.partition("=")
    return (
        f"table.nodes.{text}"
        if columns.startswith("{")
        else f"table.nodes.{type_}.id={columns or type_}"
    )


def _job(context: typer.Context) -> "Job":
    from musigain_jobs.job import resolve

    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    config, assignments = given.pop("config", None), given.pop("assignments", ())
    assignments = [*map(_node_assignment, given.pop("node", ())), *assignments]
    if links := given.pop("link", None):
        given["table.links"] = [[end.strip() for end in pair.split(",")] for pair in links]
    flags = {
        _OPTIONS.get(name, name): given[name]
        for name in given.keys() - {"overwrite", "as_json", "save", "results"}
    }
    return resolve(config, flags, assignments)


@contextmanager
def _command() -> Iterator["Progress"]:
    """Turn each kind of ending into its message and exit status."""
    from musigain.errors import InputError
    from musigain_jobs.terminal import reporting, say

    # A scheduler's SIGTERM should save work and stop Ray, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with reporting() as progress:
            yield progress
    except KeyboardInterrupt:
        say("Interrupted. The same command will resume from the work that was finished.")
        raise typer.Exit(INTERRUPTED) from None
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        say(f"Error: {error}", "red")
        raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None


@app.command()
def inspect(
    context: typer.Context,
    catalogue: Catalogue = None,
    save: Annotated[
        str | None, _option("Write the proposed mapping to this job file.", "FILE")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    config: Config = None,
    assignments: Set = None,
) -> None:
    """Show what a catalogue holds: types, components, hubs, skipped rows. Propose a mapping."""
    with _command():
        from musigain_jobs import summaries
        from musigain_jobs.inspect import inspect_job

        facts = inspect_job(_job(context), save)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        summaries.show_inspection(facts)


@app.command()
def label(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, _option("The Parquet file to write.", "FILE")] = None,
    target: Target = None,
    metric: Metric = None,
    sources: Sources = None,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    hide: Hide = None,
    workers: Workers = None,
    address: Address = None,
    seed: Seed = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure how much removing each node hurts the graph. Where this is affordable, it is best."""
    with _command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.label import label_job

        labels = label_job(_job(context), overwrite, progress)
    summaries.show_top(labels, ["label", "stderr", "degree", "cut_off"])


@app.command()
def run(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, _option("The run's folder.", "RUN")] = None,
    target: Target = None,
    labels: Annotated[str | None, _option("Train on this table of id and label.", "FILE")] = None,
    preset: Annotated[str | None, _option("default, paper or deep.", "NAME")] = None,
    metric: Metric = None,
    sources: Sources = None,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    hide: Hide = None,
    workers: Workers = None,
    address: Address = None,
    seed: Seed = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Label a catalogue, train the network, and score every target."""
    with _command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.run import run_job

        result = run_job(_job(context), overwrite, progress)
    summaries.show_top(result.scores, ["estimate", "label_rank", "degree", "cut_off"])
    summaries.show_accuracy(result.metrics)


@app.command()
def export(
    context: typer.Context,
    results: Annotated[
        str, typer.Argument(help="A run folder, or a file of labels or scores.", show_default=False)
    ],
    out: Annotated[str, _option("The .graphml file to write.", "FILE")],
    catalogue: Catalogue = None,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a catalogue with its labels or scores as GraphML, for Gephi. A run knows its catalogue."""
    with _command():
        from musigain.storage import Location
        from musigain_jobs.export import export_job

        source = Location.of(results)
        if source.is_folder():
            context.params["config"], source = (
                config or str(source / "job.yaml"),
                source / "scores.parquet",
            )
        export_job(_job(context), source, overwrite)


@app.command()
def generate(
    name: Annotated[str, typer.Argument(metavar="pop|rock|jazz|classical")],
    out: Annotated[str, _option("The folder to write.", "DIR")],
    scale: Annotated[float, typer.Option(help="Multiplies every count.", metavar="X")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds every random choice.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make up a catalogue with the counts of one of the paper's four graphs."""
    with _command():
        from musigain.storage import Location
        from musigain_jobs.generate import generate_job

        generate_job(name, Location.of(out), scale, seed, overwrite)


def main() -> None:
    app(prog_name="musigain")
