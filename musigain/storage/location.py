"""Files on any pyarrow file system, written whole or not at all."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from musigain.errors import DiskFullError, InputError
from musigain.storage.outages import reporting_outages

PathLike = str | os.PathLike[str]
NO_ROOM_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_uninterrupted(function: Callable[..., None], *args: Any) -> None:
    """Ctrl-C takes effect once the function has returned, since only the main thread receives it."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(function, *args).result()


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    shown: str  # as the user wrote it

    @classmethod
    def of(cls, where: "PathLike | Location") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)), text)
        if re.match(r"[^/]*//[^/]*:[^?]*@", text):
            raise InputError(
                "A path cannot hold a password, since paths are logged and stored. For S3, set "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        try:
            with reporting_outages(text):
                filesystem, path = fs.FileSystem.from_uri(text)
            return cls(filesystem, path.rstrip("/"), text)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"Cannot open {text}: {error}") from None

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        path = f"{self.path.rstrip('/')}/{name}"
        return Location(self.filesystem, path, self._respelled(lambda shown: f"{shown}/{name}"))

    def _respelled(self, change: Callable[[str], str]) -> str:
        """A URI's query, which may name its server, stays at the end."""
        path, mark, query = (
            self.shown.partition("?") if "://" in self.shown else (self.shown, "", "")
        )
        return change(path.rstrip("/")) + mark + query

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def absolute(self) -> str:
        """A spelling that means the same from any working directory."""
        return self.path if self.is_local else self.shown

    @property
    def parent(self) -> "Location":
        shown = self._respelled(lambda shown: shown.removesuffix(self.name) or ".")
        return Location(self.filesystem, str(PurePosixPath(self.path).parent), shown)

    def sibling(self, name: str) -> "Location":
        shown = self._respelled(lambda shown: shown.removesuffix(self.name) + name)
        return Location(self.filesystem, str(PurePosixPath(self.path).with_name(name)), shown)

    def exists(self) -> bool:
        return bool(self._info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == fs.FileType.Directory)

    def _info(self) -> fs.FileInfo:
        with reporting_outages(self):
            return self.filesystem.get_file_info(self.path)

    def children(self) -> list["Location"]:
        return [self / name for name in sorted(entry.base_name for entry in self._list(False))]

    def file_names(self) -> list[str]:
        """Of all files below this folder, relative to it."""
        files = (entry.path for entry in self._list(True) if entry.is_file)
        return sorted(path.removeprefix(self.path).lstrip("/") for path in files)

    def _list(self, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        with reporting_outages(self):
            return self.filesystem.get_file_info(selector)

    def delete(self) -> None:
        with reporting_outages(self), suppress(FileNotFoundError):
            if self.is_folder():
                self.filesystem.delete_dir(self.path)
            elif self.exists():
                self.filesystem.delete_file(self.path)

    def move(self, target: "Location") -> None:
        """Replace `target` by this file in one step."""
        target._make_parent()
        with self._reporting_absence():
            self.filesystem.move(self.path, target.path)

    def _make_parent(self) -> None:
        if self.is_local:  # an object store needs no folders
            os.makedirs(self.parent.path, exist_ok=True)

    @contextmanager
    def _reporting_absence(self) -> Iterator[None]:
        """An object that is deleted between two requests gives the error of an outage."""
        with reporting_outages(self):
            try:
                yield
            except OSError:
                if self.exists():
                    raise
                raise FileNotFoundError(f"{self} does not exist.") from None

    def read(self) -> bytes:
        while True:
            with self._reporting_absence(), self.filesystem.open_input_file(self.path) as file:
                content: bytes = file.read()
            # Arrow asks for an object's size first, and cuts short a longer one that replaces it.
            if self.is_local or len(content) == self._info().size:
                return content

    def write(self, *parts: bytes | pa.Buffer | memoryview) -> None:
        try:
            with reporting_outages(self):
                # Arrow would commit an upload that an interrupt had cut short.
                run_uninterrupted(self._write, parts)
        except OSError as error:
            kind = DiskFullError if error.errno in NO_ROOM_ERRNOS else OSError
            cause = os.strerror(error.errno) if error.errno else error
            raise kind(f"Cannot write {self}: {cause}") from None

    def _write(self, parts: Iterable[bytes | pa.Buffer | memoryview]) -> None:
        # An object store shows an object only once it is complete; a disk needs a rename for that.
        draft = self.sibling(f".{self.name}.{uuid.uuid4().hex}") if self.is_local else self
        self._make_parent()
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                for part in parts:
                    stream.write(part)
            if draft is not self:
                self.filesystem.move(draft.path, self.path)
        except OSError:
            if draft is not self:
                draft.delete()
            raise

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write_json(self, value: Any) -> None:
        self.write(
            json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"
        )

    def read_parquet(self) -> pa.Table:
        with reporting_outages(self):
            return pq.read_table(self.path, filesystem=self.filesystem, partitioning=None)

    def write_parquet(self, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.write(sink.getvalue())
