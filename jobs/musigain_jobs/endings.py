"""How a command can end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from musigain.errors import InputError, JobError, RefusedError

if TYPE_CHECKING:
    from musigain_labels.runtime import Progress

DONE, FAILED, BAD_INPUT, DRIFTED, REFUSED, INTERRUPTED = 0, 1, 2, 3, 4, 130
EXPECTED = (InputError, RefusedError, JobError, OSError, FloatingPointError, MemoryError)


def ending(error: BaseException) -> tuple[str, int, str]:
    """Its name, its exit status and its message."""
    if isinstance(error, KeyboardInterrupt):
        message = "Interrupted. The same command will resume from the work that was finished."
        return "interrupted", INTERRUPTED, message
    if isinstance(error, RefusedError):
        return "refused", REFUSED, f"Refused to publish: {error}"
    if isinstance(error, InputError):
        return "bad input", BAD_INPUT, f"Error: {error}"
    return "failed", FAILED, f"Error: {str(error) or type(error).__name__}"


@contextmanager
def command() -> Iterator["Progress"]:
    """Turn each kind of ending into its message and exit status."""
    from musigain_jobs.terminal import reporting, say

    # A scheduler's SIGTERM should save work and stop Ray, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with reporting() as progress:
            yield progress
    except (KeyboardInterrupt, *EXPECTED) as error:
        _, status, message = ending(error)
        say(message, "" if status == INTERRUPTED else "red")
        raise typer.Exit(status) from None
