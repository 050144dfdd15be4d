"""A command's exit statuses, and which error leads to which."""

from typing import NamedTuple

from musigain.errors import InputError, JobError, RefusedError

DONE, FAILED, BAD_INPUT, DRIFTED, REFUSED, INTERRUPTED = 0, 1, 2, 3, 4, 130
EXPECTED = (InputError, RefusedError, JobError, OSError, FloatingPointError, MemoryError)


class Status(NamedTuple):
    """How a command ended."""

    name: str  # as a store's status.json has it
    exit_status: int
    message: str


def describe_failure(error: BaseException) -> Status:
    if isinstance(error, KeyboardInterrupt):
        message = "Interrupted. The same command will resume from the work that was finished."
        return Status("interrupted", INTERRUPTED, message)
    if isinstance(error, RefusedError):
        return Status("refused", REFUSED, f"Refused to publish: {error}")
    if isinstance(error, InputError):
        return Status("bad input", BAD_INPUT, f"Error: {error}")
    return Status("failed", FAILED, f"Error: {str(error) or type(error).__name__}")
