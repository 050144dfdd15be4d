"""Unfinished work on disk, from which a job resumes."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy

from musigain import __version__
from musigain.storage.location import Location
from musigain.storage.outages import reporting_outages
from musigain_labels.execution.jit import Array

JOURNAL_FORMAT = 2


def pack_json(value: Any) -> Array:
    """For a journal, which holds only arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(array: Array) -> Any:
    return json.loads(array.tobytes())


def _checksum(content: bytes) -> bytes:
    """The versions are part of it, so that another release's work is simply redone."""
    digest = hashlib.sha256(f"{JOURNAL_FORMAT} {__version__}".encode())
    digest.update(content)
    return digest.digest()


@dataclass(frozen=True)
class FolderJournal:
    """Unfinished work, a file to a key. A damaged file counts as missing, so its work is redone."""

    folder: Location
    used: set[str] = field(default_factory=set)

    def load(self, key: str) -> dict[str, Array] | None:
        self.used.add(key)
        file = self.folder / key
        if not file.exists():
            return None
        with reporting_outages(file), file.filesystem.open_input_file(file.path) as stream:
            checksum, content = stream.read(32), stream.read()
        is_whole = checksum == _checksum(content)
        return safetensors.numpy.load(content) if is_whole else None

    def save(self, key: str, arrays: dict[str, Array]) -> None:
        # Safetensors writes an array's memory as it lies, whatever its strides.
        content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
        (self.folder / key).write(_checksum(content), content)

    def prune(self) -> None:
        """Drop what this job never asked for."""
        for file in self.folder.children():
            if file.name not in self.used:
                file.delete()
