"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import json
from typing import Annotated

import typer

from musigain.errors import InputError
from musigain_jobs import remote
from musigain_jobs.endings import command
from musigain_jobs.flags import (
    Address,
    Catalogue,
    Config,
    Encoder,
    Exclude,
    Features,
    Hide,
    Json,
    Labels,
    Link,
    Metric,
    Node,
    Overwrite,
    Preset,
    Seed,
    Set,
    Sources,
    Target,
    Task,
    Value,
    Workers,
    job_of,
    option,
)

app = typer.Typer(
    help="Find the nodes that hold a music knowledge graph together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


Store = Annotated[str, typer.Argument(metavar="STORE", help="A folder that `rescore` fills.")]


@app.command()
def inspect(
    context: typer.Context,
    catalogue: Catalogue = None,
    save: Annotated[
        str | None, option("Write the proposed mapping to this job file.", "FILE")
    ] = None,
    as_json: Json = False,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    config: Config = None,
    assignments: Set = None,
) -> None:
    """Show what a catalogue holds: types, components, hubs, skipped rows. Propose a mapping."""
    with command():
        from musigain_jobs import summaries
        from musigain_jobs.inspect import inspect_job

        facts = inspect_job(job_of(context), save)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        summaries.show_inspection(facts)


@app.command()
def label(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, option("The Parquet file to write.", "FILE")] = None,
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
    with command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.label import label_job

        labels = label_job(job_of(context), overwrite, progress)
    summaries.show_top(labels, ["label", "stderr", "degree", "cut_off"])


@app.command()
def run(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, option("The run's folder.", "RUN")] = None,
    target: Target = None,
    labels: Labels = None,
    preset: Preset = None,
    encoder: Encoder = None,
    start_from: Annotated[
        str | None, option("Go on from this model's weights and probes.", "RUN")
    ] = None,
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
    with command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.run import run_job

        result = run_job(job_of(context), overwrite, progress)
    summaries.show_top(result.scores, ["estimate", "label_rank", "degree", "cut_off"])
    summaries.show_accuracy(result.metrics)


@app.command()
def rescore(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, option("The store of nights.", "STORE")] = None,
    model: Annotated[
        str | None, option("Score with this model, instead of by fresh labels.", "RUN")
    ] = None,
    target: Target = None,
    each: Annotated[
        bool, typer.Option("--each", help="Every path is a catalogue, with a store under --out.")
    ] = False,
    keep: Annotated[int | None, option("Prune all but this many nights.", "N")] = None,
    snapshot: Annotated[
        bool, typer.Option("--snapshot", help="Also keep what scoring new nodes needs.")
    ] = False,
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
    force: Annotated[
        bool, typer.Option("--force", help="Publish even if much has vanished.")
    ] = False,
) -> None:
    """Rank tonight's catalogue without training, say what moved, and publish it."""
    with command() as progress:
        from musigain_jobs.rescore import note_bad_job, rescore_job
        from musigain_jobs.terminal import show

        try:
            job = job_of(context)
        except InputError as error:
            note_bad_job(error, out, config)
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
        from musigain.storage import Location
        from musigain_jobs.store import rollback_job

        rollback_job(Location.of(store), to)


@app.command()
def prune(
    store: Store, keep: Annotated[int, typer.Option(min=1, metavar="N", help="The nights to keep.")]
) -> None:
    """Delete old nights, but never the published one."""
    with command():
        from musigain.storage import Location
        from musigain_jobs.store import prune_job

        prune_job(Location.of(store), keep)


@app.command()
def explain(
    results: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, a store, or one of its nights.")
    ],
    node: Annotated[str, typer.Argument(metavar="NODE", help="An id or a name.")],
    as_json: Json = False,
) -> None:
    """Show why a node ranks where it does: what its removal does, and what the model attends to."""
    with command() as progress:
        from musigain.storage import Location
        from musigain_jobs.explain import explain_job
        from musigain_jobs.report.prose import explanation
        from musigain_jobs.terminal import show

        facts = explain_job(Location.of(results), node, progress)
    show(json.dumps(facts, indent=2) if as_json else explanation(facts))


@app.command()
def compare(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, option("The folder for the tables and plots.", "DIR")] = None,
    target: Target = None,
    against: Annotated[
        list[str] | None,
        option(
            "baselines (the default), ablations, a part of them, or one name. Repeatable.", "NAME"
        ),
    ] = None,
    seeds: Annotated[int | None, option("How many seeds.  [default: 3]", "N")] = None,
    task: Task = None,
    labels: Labels = None,
    features: Features = None,
    value: Value = None,
    preset: Preset = None,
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
    """Train rankers, or encoders on a --task, on the same labels, splits and budget."""
    with command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.compare import compare_job

        results = compare_job(job_of(context), overwrite, progress)
    summaries.show_comparison(results)


@app.command()
def predict(
    context: typer.Context,
    catalogue: Catalogue = None,
    out: Annotated[str | None, option("The folder for the predictions.", "DIR")] = None,
    task: Task = None,
    labels: Labels = None,
    features: Features = None,
    pairs: Annotated[str | None, option("Also score these rows of src and dst.", "FILE")] = None,
    value: Value = None,
    target: Target = None,
    encoder: Encoder = None,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    workers: Workers = None,
    address: Address = None,
    seed: Seed = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Train TANGNN to classify nodes or edges, predict links, or regress on whole graphs."""
    with command() as progress:
        from musigain_jobs import summaries
        from musigain_jobs.predict import predict_job
        from musigain_jobs.report.prose import measures_table

        metrics = predict_job(job_of(context), overwrite, progress)
    summaries.show_table(*measures_table(metrics))


@app.command()
def export(
    context: typer.Context,
    results: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, a store, or a file of labels or scores.")
    ],
    out: Annotated[str, option("The .graphml file to write.", "FILE")],
    catalogue: Catalogue = None,
    node: Node = None,
    link: Link = None,
    exclude: Exclude = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a catalogue with its labels or scores as GraphML, for Gephi. A run knows its catalogue."""
    with command():
        from musigain.storage import Location
        from musigain_jobs.export import export_job

        export_job(job_of(context), Location.of(results), overwrite)


@app.command()
def generate(
    name: Annotated[str, typer.Argument(metavar="pop|rock|jazz|classical")],
    out: Annotated[str, option("The folder to write.", "DIR")],
    scale: Annotated[float, typer.Option(help="Multiplies every count.", metavar="X")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds every random choice.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make up a catalogue with the counts of one of the paper's four graphs."""
    with command():
        from musigain.storage import Location
        from musigain_jobs.generate import generate_job

        generate_job(name, Location.of(out), scale, seed, overwrite)


app.add_typer(remote.app)


def main() -> None:
    app(prog_name="musigain")
