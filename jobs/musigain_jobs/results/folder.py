"""The rules for writing results: nothing is lost, and nothing half-written is read."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from musigain import __version__
from musigain.errors import InputError
from musigain.graph.store import GRAPH_FILES
from musigain.storage.location import Location

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RANKING_FILES = (
    "scores.parquet",
    "metrics.json",
    "report.html",
    *(f"graph/{name}" for name in GRAPH_FILES),
)
RUN_FILES = (*RANKING_FILES, "labels.parquet", "model/model.json", "model/weights.safetensors")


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


@dataclass(frozen=True)
class ResultFolder:
    """A result counts as finished only while its manifest, which is written last, matches its files.

    Beside them lies job.yaml, which users may edit.
    """

    root: Location
    files: tuple[str, ...]

    @property
    def work(self) -> Location:
        return self.root / "work"

    @property
    def manifest(self) -> Location:
        return self.root / "manifest.json"

    def holds(self, key: str, overwrite: bool) -> bool:
        """Whether this very job is finished here. Anything else that is here needs `overwrite`."""
        if (self.root / "latest.json").exists():
            raise InputError(f"{self.root} is a store of nights. Choose another --out.")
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
            for name in present:
                if present[name] != files.get(name):
                    raise taken(self.root, f"a {name} that is damaged or was changed since its run")
            if present == files:
                log.info("%s is up to date.", self.root)
            else:
                log.warning("Files in %s are missing, so they are made again.", self.root)
            return present == files
        found = [name for name in (*self.files, "job.yaml") if (self.root / name).exists()]
        if found and not (self.work / "publishing").exists():
            raise taken(self.root, f"a {found[0]} that is not from a run")
        return False

    @contextmanager
    def publishing(self, key: str, job_yaml: str, report: str) -> Iterator[None]:
        """The job, its report and the files that are written inside this become one result."""
        (self.work / "publishing").write(b"")
        self.manifest.delete()
        yield
        (self.root / "report.html").write(report.encode())
        (self.root / "job.yaml").write(job_yaml.encode())
        self.seal(key=key)
        (self.work / "publishing").delete()
        log.info("Wrote %s. Open %s.", self.root, self.root / "report.html")

    def seal(self, **facts: Any) -> None:
        versions = {"format_version": FORMAT_VERSION, "musigain": __version__}
        self.manifest.write_json(versions | facts | {"files": self._checksums()})

    def check(self, *names: str) -> dict[str, Any]:
        """The manifest, if these files (by default, all) are as they were written."""
        try:
            manifest = self.manifest.read_json()
            written = {name: manifest["files"][name] for name in names or self.files}
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.root} holds no finished result.") from None
        present = self._checksums(names)
        for name in written:
            if present.get(name) != written[name]:
                raise InputError(f"{self.root / name} is missing, damaged or changed.")
        return manifest

    def _checksums(self, names: tuple[str, ...] = ()) -> dict[str, str]:
        files = {name: self.root / name for name in names or self.files}
        return {
            name: hashlib.sha256(file.read()).hexdigest()
            for name, file in files.items()
            if file.exists()
        }
