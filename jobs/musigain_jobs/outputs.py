"""The rules for writing results: one job at a time, nothing lost, nothing half-written read."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product

import filelock

from musigain.errors import InputError
from musigain.storage import Location

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RUN_FILES = (
    "labels.parquet",
    "scores.parquet",
    "metrics.json",
    "job.yaml",
    "model/model.json",
    "model/weights.safetensors",
)


def taken(place: Location, what: str) -> InputError:
    return InputError(f"{place} already holds {what}. Choose another --out, or pass --overwrite.")


def spare_inputs(outputs: Iterable[Location], inputs: Iterable[Location]) -> None:
    """No output may replace a file that the job reads, or join the files of a catalogue folder."""
    for out, given in product(outputs, inputs):
        is_member = out.path == (given / out.name).path and out.name.lower().startswith(
            ("nodes", "edges")
        )
        if out.path == given.path or is_member:
            raise InputError(f"{out} is one of this job's inputs. Choose another --out.")


@contextmanager
def claim(work: Location) -> Iterator[None]:
    """Make sure that a job's working folder can be written, and that no other job is using it."""
    try:
        (work / "claim").write(b"")
    except OSError as error:
        raise InputError(f"Cannot write to {work}: {error}") from None
    if not work.is_local:
        yield
        return
    try:
        lock = filelock.FileLock((work / "lock").path, timeout=0).acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another job is using {work}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


@dataclass(frozen=True)
class RunFolder:
    """A run counts as finished only while its manifest, which is written last, matches its files."""

    root: Location

    @property
    def work(self) -> Location:
        return self.root / "work"

    @property
    def manifest(self) -> Location:
        return self.root / "manifest.json"

    def holds(self, key: str, overwrite: bool) -> bool:
        """Whether this very job is finished here. Anything else that is here needs `overwrite`."""
        if overwrite:
            return False
        if self.manifest.exists():
            try:
                manifest = self.manifest.read_json()
                found, files = manifest["key"], manifest["files"]
            except (ValueError, KeyError, TypeError):
                raise taken(self.root, "a manifest.json that cannot be read") from None
            if found != key:
                raise taken(self.root, "the results of another catalogue or other settings")
            present = self._checksums()
            for name in (name for name in present if present[name] != files.get(name)):
                raise taken(self.root, f"a {name} that is damaged or was changed since its run")
            if present != files:
                log.warning("Files in %s are missing, so they are made again.", self.root)
            return present == files
        found = [name for name in RUN_FILES if (self.root / name).exists()]
        if found and not (self.work / "publishing").exists():
            raise taken(self.root, f"a {found[0]} that is not from a run")
        return False

    @contextmanager
    def publishing(self, key: str) -> Iterator[None]:
        """The files that are written inside this become the result, together."""
        (self.work / "publishing").write(b"")
        self.manifest.delete()
        yield
        facts = {"format_version": FORMAT_VERSION, "musigain": version("musigain"), "key": key}
        self.manifest.write_json(facts | {"files": self._checksums()})
        (self.work / "publishing").delete()

    def _checksums(self) -> dict[str, str]:
        files = {
            name: self.root / name for name in RUN_FILES if name != "job.yaml"
        }  # it may be edited
        return {
            name: hashlib.sha256(file.read()).hexdigest()
            for name, file in files.items()
            if file.exists()
        }
