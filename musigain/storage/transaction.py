"""Replace several files of a folder as one change, which survives being killed at any point.

The new files are written to a draft folder. A commit file in the draft then makes the change count,
and the files are moved into place. If the process dies among the moves, whoever next opens the
folder completes them. So a reader finds all the old files, or all the new ones.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from musigain.errors import OutageError
from musigain.storage.location import Location, run_uninterrupted

DRAFTS, COMMIT = ".drafts", ".commit"


@contextmanager
def transaction(folder: Location, last: str, delete: Sequence[str] = ()) -> Iterator[Location]:
    """Yields the draft folder. The file `last`, such as a manifest, is moved after the others.

    The files in `delete` go as part of the same change. A folder takes one writer at a time.
    """
    complete_transaction(folder)
    drafts = folder / DRAFTS
    drafts.delete()  # those of a killed job
    draft = drafts / uuid.uuid4().hex

    def commit() -> None:
        (draft / COMMIT).write_json({"last": last, "delete": list(delete)})
        complete_transaction(folder)

    try:
        yield draft
        run_uninterrupted(commit)
    finally:
        with suppress(OSError, OutageError):
            if not (draft / COMMIT).exists():
                drafts.delete()


def complete_transaction(folder: Location) -> None:
    """Call this before reading a folder. Several processes may do so at once."""
    for draft in (folder / DRAFTS).children():
        try:
            change = (draft / COMMIT).read_json()
            names = [name for name in draft.file_names() if name != COMMIT]
        except FileNotFoundError:  # it was never committed, or is complete
            continue
        for name in sorted(names, key=lambda name: name == change["last"]):
            with suppress(FileNotFoundError):  # another process has moved it
                (draft / name).move(folder / name)
        for file in folder.children():
            if file.name in change["delete"]:
                file.delete()
        draft.delete()
