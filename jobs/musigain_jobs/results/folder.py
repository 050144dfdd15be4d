"""A folder of results, which is replaced only on request and never read half-written."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from musigain import __version__
from musigain.errors import InputError
from musigain.graph.store import GRAPH_FILES
from musigain.storage.checksums import checksum
from musigain.storage.location import Location
from musigain.storage.transaction import complete_transaction, transaction
from musigain_jobs.results.claim import Confirm

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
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
        return self.root / MANIFEST

    def holds(self, key: str, overwrite: bool) -> bool:
        """Whether the job with this key has finished here. Other results raise, unless `overwrite`."""
        if (self.root / "latest.json").exists():
            raise InputError(f"{self.root} is a store of nights. Choose another --out.")
        complete_transaction(self.root)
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
            present = self._checksums(self.files)
            for name in present:
                if present[name] != files.get(name):
                    raise taken(self.root, f"a {name} that is damaged or was changed since its run")
            if present == files:
                log.info("%s is up to date.", self.root)
            else:
                log.warning("Files in %s are missing, so they are made again.", self.root)
            return present == files
        if found := [name for name in (*self.files, "job.yaml") if (self.root / name).exists()]:
            raise taken(self.root, f"a {found[0]} that is not from a run")
        return False

    @contextmanager
    def publishing(self, key: str, job_yaml: str, confirm: Confirm) -> Iterator[Location]:
        """Yields a draft folder. What is written there replaces the old result in one step."""
        confirm()
        with transaction(self.root, last=MANIFEST) as draft:
            yield draft
            (draft / "job.yaml").write(job_yaml.encode())
            ResultFolder(draft, self.files).seal(key=key)
            confirm()
        log.info("Wrote %s. Open %s.", self.root, self.root / "report.html")

    def seal(self, **facts: Any) -> None:
        """Write the manifest, with a checksum of every file in the folder."""
        versions = {"format_version": FORMAT_VERSION, "musigain": __version__}
        files = self._checksums(name for name in self.root.file_names() if name != "job.yaml")
        self.manifest.write_json(versions | facts | {"files": files})

    def check(self, *names: str) -> dict[str, Any]:
        """The manifest, if these files (by default, all) are as they were written."""
        complete_transaction(self.root)
        try:
            manifest = self.manifest.read_json()
            wanted = names or (*self.files, *manifest["files"])
            written = {name: manifest["files"][name] for name in wanted}
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.root} holds no finished result.") from None
        present = self._checksums(written)
        for name in written:
            if present.get(name) != written[name]:
                raise InputError(f"{self.root / name} is missing, damaged or changed.")
        return manifest

    def _checksums(self, names: Iterable[str]) -> dict[str, str]:
        files = {name: self.root / name for name in names}
        return {name: checksum(file.read()) for name, file in files.items() if file.exists()}
