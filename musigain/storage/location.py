"""Files on any pyarrow file system, written whole or not at all."""

import json
import os
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from musigain.errors import InputError

PathLike = str | os.PathLike[str]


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

    def sibling(self, name: str) -> "Location":
        shown = self._respelled(lambda shown: shown.removesuffix(self.name) + name)
        return Location(self.filesystem, str(PurePosixPath(self.path).with_name(name)), shown)

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.Directory)

    def children(self) -> list["Location"]:
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(entry.base_name for entry in entries)]

    def delete(self) -> None:
        if self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.exists():
            self.filesystem.delete_file(self.path)

    def read(self) -> bytes:
        with self.filesystem.open_input_file(self.path) as file:
            return file.read()

    def write(self, *parts: bytes | pa.Buffer | memoryview) -> None:
        # An object store shows an object only once it is complete; a disk needs a rename for that.
        draft = self.sibling(f".{self.name}.{uuid.uuid4().hex}") if self.is_local else self
        try:
            if self.is_local:
                self.filesystem.create_dir(str(PurePosixPath(self.path).parent))
            with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                for part in parts:
                    stream.write(part)
            if draft is not self:
                self.filesystem.move(draft.path, self.path)
        except OSError as error:
            if draft is not self:
                draft.delete()
            cause = os.strerror(error.errno) if error.errno else error
            raise OSError(f"Cannot write {self}: {cause}") from None

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write_json(self, value: Any) -> None:
        self.write(
            json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"
        )

    def read_parquet(self) -> pa.Table:
        return pq.read_table(self.path, filesystem=self.filesystem, partitioning=None)

    def write_parquet(self, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.write(sink.getvalue())
