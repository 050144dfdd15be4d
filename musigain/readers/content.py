"""A file's format, and its bytes: decompressed, decoded, and within the limits."""

import logging
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa

from musigain.errors import InputError
from musigain.storage.location import Location

log = logging.getLogger(__name__)

ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = (*ARROW_CODECS, ".xz", ".zip")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A file may grow to the larger of these when it is unpacked. Real tables grow up to about 30 times.
EXPANSION, ALWAYS_ALLOWED = 100, 1 << 28
READ_AT_ONCE = 1 << 26


def split_name(file: Location) -> tuple[str, str]:
    """A file's stem and format, in lower case and with any compression left aside."""
    name = PurePosixPath(file.name.lower())
    name = PurePosixPath(name.stem) if name.suffix in COMPRESSED else name
    return name.stem, name.suffix


def check_expansion(file: Location, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_ALLOWED, EXPANSION * packed):
        raise InputError(
            f"{file} unpacks to more than {ALWAYS_ALLOWED >> 20} MiB and {EXPANSION} times its size, "
            "which is the limit. If it is genuine, save it uncompressed."
        )


@contextmanager
def parsing(file: Location, *errors: type[Exception]) -> Iterator[None]:
    """Whatever a parser makes of a bad file is a fault in the input."""
    try:
        yield
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to read.") from None
    except (
        ValueError,
        OSError,
        EOFError,
        pa.ArrowException,
        lzma.LZMAError,
        zipfile.BadZipFile,
        *errors,
    ) as error:
        raise InputError(f"Cannot read {file}: {str(error)[:300]}") from None


def read_bytes(file: Location) -> bytes:
    packed, suffix = file.read(), PurePosixPath(file.name.lower()).suffix
    if suffix not in COMPRESSED:
        return packed
    chunks: list[bytes] = []
    # zipfile raises RuntimeError for a password, and for a method that it lacks.
    with parsing(file, zlib.error, RuntimeError), _unpacked(file, packed, suffix) as stream:
        while chunk := stream.read(READ_AT_ONCE):
            chunks.append(chunk)
            check_expansion(file, len(packed), sum(map(len, chunks)))
    return b"".join(chunks)


def _unpacked(file: Location, packed: bytes, suffix: str) -> IO[bytes]:
    if suffix in ARROW_CODECS:
        return pa.input_stream(pa.py_buffer(packed), ARROW_CODECS[suffix])
    if suffix == ".xz":
        return lzma.LZMAFile(BytesIO(packed))
    archive = zipfile.ZipFile(BytesIO(packed))
    names = [m.filename for m in archive.infolist() if not m.is_dir()]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"{file} holds {len(names)} files. Unpack it, and name the folder.")
    return archive.open(names[0])


def read_text(file: Location, encoding: str | None = None) -> str:
    import charset_normalizer

    data = read_bytes(file)
    if encoding:
        with parsing(file, LookupError):
            return data.decode(encoding).removeprefix("\ufeff")
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=10)
    # Other encodings' text is hardly ever valid UTF-8, however odd the result looks.
    match = next(
        (m for m in matches if m.encoding == "utf_8" and b"\0" not in data), matches.best()
    )
    if match is None:
        raise InputError(f"{file} is not text that can be decoded. Pass --set text.encoding=NAME.")
    if match.encoding == "cp1252" and not data.isascii():
        log.warning(
            "%s is not UTF-8, so it was read as Windows-1252. If names look wrong, pass --set "
            "text.encoding=NAME.",
            file,
        )
    return str(match)
