"""METIS, in a process of its own.

METIS draws from the C library's `rand`, whose state a whole process shares. Ray's network threads
draw from it too, so in their process the same seed would not always give the same partition.
"""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer]


def is_installed() -> bool:
    """It has no wheel for Linux on ARM, and is not installed there."""
    return find_spec("pymetis") is not None


def cut(indptr: Indices, indices: Indices, parts: int) -> Indices:
    """Each node's part."""
    # By its path, so that the child imports nothing else of ours.
    child = subprocess.run(
        [sys.executable, "-P", __file__, str(len(indptr)), str(parts)],
        input=np.asarray(indptr, np.int64).tobytes() + np.asarray(indices, np.int32).tobytes(),
        capture_output=True,
    )
    if child.returncode or len(child.stdout) != np.int32().nbytes * (len(indptr) - 1):
        cause = child.stderr.decode(errors="replace") or "It may have run out of memory."
        raise ChildProcessError(f"METIS failed with status {child.returncode}. {cause}")
    return np.frombuffer(child.stdout, np.int32).copy()


def _cut_here(indptr: Indices, indices: Indices, parts: int) -> Indices:
    import pymetis

    whole = pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(indptr.astype(whole), indices.astype(whole))
    # For up to eight parts the default is recursive bisection, which is slower.
    result = pymetis.part_graph(parts, adjacency, recursive=False, options=pymetis.Options(seed=0))
    return np.asarray(result.vertex_part, np.int32)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for METIS to end
    offsets, parts = map(int, sys.argv[1:])
    data = sys.stdin.buffer.read()
    indptr = np.frombuffer(data, np.int64, count=offsets)
    indices = np.frombuffer(data, np.int32, offset=indptr.nbytes)
    with open(os.dup(sys.stdout.fileno()), "wb") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # METIS prints errors to stdout
        answer.write(_cut_here(indptr, indices, parts).tobytes())
