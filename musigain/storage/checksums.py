"""Checksums by which a damaged file is refused instead of read."""

import hashlib
import json
from typing import Any


def checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def json_checksum(content: dict[str, Any]) -> str:
    """Of all but the entry `checksum`, where the result is kept."""
    rest = {name: value for name, value in content.items() if name != "checksum"}
    return checksum(json.dumps(rest, sort_keys=True).encode())
