"""What surrounds every command: its progress display, and its message and status if it fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from musigain_jobs.exit_status import EXPECTED, INTERRUPTED, describe_failure

if TYPE_CHECKING:
    from musigain_labels.execution.runtime import Progress


@contextmanager
def command() -> Iterator["Progress"]:
    """Yields where to report progress. Expected errors get a message instead of a traceback."""
    from musigain_jobs.cli.terminal import reporting, say

    try:
        with reporting() as progress:
            yield progress
    except (KeyboardInterrupt, *EXPECTED) as error:
        _, status, message = describe_failure(error)
        say(message, "" if status == INTERRUPTED else "red")
        raise typer.Exit(status) from None
