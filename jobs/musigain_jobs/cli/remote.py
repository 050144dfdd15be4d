"""The commands that talk to a cluster's Jobs API."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from musigain_jobs.cli.session import command
from musigain_jobs.exit_status import DONE, FAILED, INTERRUPTED
from musigain_jobs.submit import PACKAGE

if TYPE_CHECKING:
    from musigain_distributed.submission import Jobs

MODULE = "musigain_jobs.submitted"

app: typer.Typer = typer.Typer()

Url = Annotated[
    str,
    typer.Option(
        metavar="URL",
        envvar="RAY_API_SERVER_ADDRESS",
        help="The dashboard, such as http://head:8265.",
    ),
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The id that `submit` printed.")]


@app.command(context_settings={"allow_interspersed_args": False})
def submit(
    context: typer.Context,
    arguments: Annotated[list[str], typer.Argument(metavar="-- COMMAND ...")],
    address: Url,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's id, and do not wait.")
    ] = False,
) -> None:
    """Run a command on a Ray cluster. It is checked here first, and its exit status is ours."""
    with command():
        from musigain_jobs.cli.packing import pack
        from musigain_jobs.cli.terminal import say

        arguments, files = pack(context.find_root(), arguments)
        from musigain_distributed.submission import jobs_at

        with jobs_at(address) as jobs:
            job_id = jobs.submit(MODULE, arguments, PACKAGE, files)
            say(f"Submitted {job_id}.")
            if detach:
                print(job_id)
                return
            status = _follow(jobs, job_id)
    raise typer.Exit(status)


@app.command()
def status(
    address: Url,
    job: Annotated[str | None, typer.Argument(metavar="[JOB]", show_default=False)] = None,
) -> None:
    """Show how a submitted job is doing, or list all."""
    with command():
        from musigain_distributed.submission import jobs_at
        from musigain_jobs.cli.summaries import show_table

        with jobs_at(address) as jobs:
            found = [jobs.details(job)] if job else jobs.all()
    rows = (
        [
            one.submission_id,
            one.status.value.lower(),
            one.start_time and f"{datetime.fromtimestamp(one.start_time / 1000):%Y-%m-%d %H:%M}",
            one.entrypoint.removeprefix(f"python -m {MODULE} "),
            one.driver_exit_code,
        ]
        for one in found
    )
    show_table("Jobs", ["job", "status", "started", "command", "exit status"], rows, text=range(4))


@app.command()
def logs(
    job: JobId,
    address: Url,
    follow: Annotated[
        bool, typer.Option("--follow", help="Go on to the end, and exit with its status.")
    ] = False,
) -> None:
    """Print a submitted job's log."""
    with command():
        from musigain_distributed.submission import jobs_at
        from musigain_jobs.cli.terminal import show

        with jobs_at(address) as jobs:
            status = _follow(jobs, job) if follow else DONE
            if not follow:
                show(jobs.log(job), end="")
    raise typer.Exit(status)


@app.command()
def stop(job: JobId, address: Url) -> None:
    """Stop a submitted job. Submitting it again resumes it."""
    with command():
        from musigain_distributed.submission import jobs_at
        from musigain_jobs.cli.terminal import say

        with jobs_at(address) as jobs:
            say(f"{job}: {jobs.stop(job).status.value.lower()}.")


def _follow(jobs: "Jobs", job_id: str) -> int:
    from musigain_jobs.cli.terminal import say, show

    try:
        ended = jobs.follow(job_id, lambda text: show(text, end=""))
    except KeyboardInterrupt:
        say(
            f"{job_id} goes on. `musigain logs --follow` returns to it, and `musigain stop` ends it."
        )
        return INTERRUPTED
    if ended.status.value == "SUCCEEDED":
        return DONE
    if ended.status.value == "STOPPED":
        return INTERRUPTED
    if (ended.driver_exit_code or 0) > 0:
        return int(ended.driver_exit_code or 0)
    say(f"Error: {ended.message}", "red")  # it never started, or was killed
    return FAILED
