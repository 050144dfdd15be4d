"""A command's exit statuses, and which error leads to which."""

from musigain.errors import InputError, JobError, RefusedError

DONE, FAILED, BAD_INPUT, DRIFTED, REFUSED, INTERRUPTED = 0, 1, 2, 3, 4, 130
EXPECTED = (InputError, RefusedError, JobError, OSError, FloatingPointError, MemoryError)


def describe_failure(error: BaseException) -> tuple[str, int, str]:
    """The word for it in a store's status.json, the exit status, and the message."""
    if isinstance(error, KeyboardInterrupt):
        message = "Interrupted. The same command will resume from the work that was finished."
        return "interrupted", INTERRUPTED, message
    if isinstance(error, RefusedError):
        return "refused", REFUSED, f"Refused to publish: {error}"
    if isinstance(error, InputError):
        return "bad input", BAD_INPUT, f"Error: {error}"
    return "failed", FAILED, f"Error: {str(error) or type(error).__name__}"
