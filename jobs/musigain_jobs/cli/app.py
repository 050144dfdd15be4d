"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from musigain import __version__
from musigain.errors import InputError
from musigain_jobs.cli import remote
from musigain_jobs.cli.flags import (
    HARDWARE,
    RANKING,
    READING,
    TASK,
    WORKING,
    Json,
    Overwrite,
    job_of,
    option,
    takes,
)
from musigain_jobs.cli.session import command

if TYPE_CHECKING:
    from musigain_jobs.job import Job

app = typer.Typer(
    help="Find the nodes that hold a music knowledge graph together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


Store = Annotated[str, typer.Argument(metavar="STORE", help="A folder that `rescore` fills.")]


@contextmanager
def _job_on_its_hardware(context: typer.Context) -> Iterator["Job"]:
    """Yields the command's job, with this process held to its threads and its device."""
    from musigain.config.hardware import using

    job = job_of(context)
    cluster = job.cluster
    # On Ray the networks run in the workers, whose GPUs are checked when the job connects.
    device = "cpu" if cluster.uses_ray or cluster.gpus == 0 else cluster.device
    with using(threads=cluster.threads, device=device):
        yield job


@app.command()
@takes(*READING)
def inspect(
    context: typer.Context,
    save: Annotated[
        str | None, option("Write the proposed mapping to this job file.", "FILE")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a catalogue holds. For a table of tracks, propose a mapping."""
    with command():
        from musigain_jobs.cli import summaries
        from musigain_jobs.commands.inspect import inspect_job

        facts = inspect_job(job_of(context), save)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        summaries.show_inspection(facts)


@app.command()
@takes(*RANKING)
def label(
    context: typer.Context,
    out: Annotated[str | None, option("The Parquet file to write.", "FILE")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure how much removing each node hurts the graph. Prefer this to a model if time allows."""
    with command() as progress:
        from musigain_jobs.cli import summaries
        from musigain_jobs.commands.label import label_job

        with _job_on_its_hardware(context) as job:
            labels = label_job(job, overwrite, progress)
    summaries.show_top(labels, ["label", "stderr", "degree", "cut_off"])


@app.command()
@takes(*RANKING, "labels", "preset", "encoder", "start_from")
def run(
    context: typer.Context,
    out: Annotated[str | None, option("The run's folder.", "RUN")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Label a catalogue, train the network, and score it."""
    with command() as progress:
        from musigain_jobs.cli import summaries
        from musigain_jobs.commands.run import run_job

        with _job_on_its_hardware(context) as job:
            result = run_job(job, overwrite, progress)
    summaries.show_top(result.scores, ["estimate", "label_rank", "degree", "cut_off"])
    summaries.show_accuracy(result.metrics)


@app.command()
@takes(*RANKING, "model", "each", "keep", "snapshot")
def rescore(
    context: typer.Context,
    out: Annotated[str | None, option("The store of nights.", "STORE")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish even if much has vanished.")
    ] = False,
) -> None:
    """Rank tonight's catalogue, and publish what moved. It trains nothing."""
    with command() as progress, ExitStack() as stack:
        from musigain_jobs.cli.terminal import show
        from musigain_jobs.commands.rescore import note_bad_job, rescore_job

        try:
            job = stack.enter_context(_job_on_its_hardware(context))
        except InputError as error:
            note_bad_job(error, out, context.params["config"])
            raise
        status, summary = rescore_job(job, force, progress)
    show(summary)
    raise typer.Exit(status)


@app.command()
def rollback(
    store: Store,
    to: Annotated[
        str | None, option("By default, the night before the published one.", "NIGHT")
    ] = None,
) -> None:
    """Publish an earlier night again."""
    with command():
        from musigain.storage.location import Location
        from musigain_jobs.nightly.store import rollback_job

        rollback_job(Location.of(store), to)


@app.command()
def prune(
    store: Store, keep: Annotated[int, typer.Option(min=1, metavar="N", help="The nights to keep.")]
) -> None:
    """Delete old nights, but never the published one."""
    with command():
        from musigain.storage.location import Location
        from musigain_jobs.nightly.store import prune_job

        prune_job(Location.of(store), keep)


@app.command()
@takes(*HARDWARE)
def explain(
    context: typer.Context,
    results: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, a store, or one of its nights.")
    ],
    node: Annotated[str, typer.Argument(metavar="NODE", help="An id or a name.")],
    as_json: Json = False,
) -> None:
    """Show why a node ranks where it does: what its removal costs, and what the model attends to."""
    with command() as progress:
        from musigain.config.hardware import using
        from musigain.storage.location import Location
        from musigain_jobs.cli.terminal import show
        from musigain_jobs.commands.explain import explain_job
        from musigain_jobs.report.prose import explanation

        with using(threads=context.params["threads"], device=context.params["device"]):
            facts = explain_job(Location.of(results), node, progress)
    show(json.dumps(facts, indent=2) if as_json else explanation(facts))


@app.command()
@takes(*RANKING, *TASK, "against", "seeds", "preset")
def compare(
    context: typer.Context,
    out: Annotated[str | None, option("The folder for the tables and plots.", "DIR")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare rankers, or encoders on a --task. All get the same labels, splits and budget."""
    with command() as progress:
        from musigain_jobs.cli import summaries
        from musigain_jobs.commands.compare import compare_job

        with _job_on_its_hardware(context) as job:
            results = compare_job(job, overwrite, progress)
    summaries.show_comparison(results)


@app.command()
@takes(*WORKING, *TASK, "pairs", "encoder")
def predict(
    context: typer.Context,
    out: Annotated[str | None, option("The folder for the predictions.", "DIR")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict classes, links or graphs' values with TANGNN."""
    with command() as progress:
        from musigain_jobs.cli import summaries
        from musigain_jobs.commands.predict import predict_job
        from musigain_jobs.report.prose import measures_table

        with _job_on_its_hardware(context) as job:
            metrics = predict_job(job, overwrite, progress)
    summaries.show_table(*measures_table(metrics))


@app.command()
@takes(*READING)
def export(
    context: typer.Context,
    results: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, a store, or a file of labels or scores.")
    ],
    out: Annotated[str, option("The .graphml file to write.", "FILE")],
    overwrite: Overwrite = False,
) -> None:
    """Write a ranked graph as GraphML, for Gephi. A run already includes its catalogue."""
    with command():
        from musigain.storage.location import Location
        from musigain_jobs.commands.export import export_job

        export_job(job_of(context), Location.of(results), overwrite)


@app.command()
def generate(
    name: Annotated[str, typer.Argument(metavar="pop|rock|jazz|classical")],
    out: Annotated[str, option("The folder to write.", "DIR")],
    scale: Annotated[float, typer.Option(help="Multiplies every count.", metavar="X")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds every random choice.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Generate a synthetic catalogue, of the size of one of the paper's four graphs."""
    with command():
        from musigain.storage.location import Location
        from musigain_jobs.commands.generate import generate_job

        generate_job(name, Location.of(out), scale, seed, overwrite)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"musigain {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


app.add_typer(remote.app)
