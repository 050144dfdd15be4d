"""Errors that get a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in a catalogue, an option or a path. The message says what to do about it."""


class BusyError(InputError):
    def __init__(self, folder: object) -> None:
        super().__init__(f"Another job is using {folder}. Wait for it, or choose another --out.")


class JobError(RuntimeError):
    """A failure that is no fault of the input, such as a cluster that lost its nodes."""


class OutageError(JobError):
    """Storage did not answer. It is no OSError, so that nothing mistakes it for a bad file."""


class DiskFullError(OSError):
    """There is no room for a file."""


class RefusedError(Exception):
    """Publishing would mislead."""


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among those known, with the likeliest alternatives."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(map(repr, names[:30])) + (", ..." if len(names) > 30 else "")
    return InputError(f"There is no {kind} {name!r}{where}.{guess} Choose from: {listed}.")
