"""METIS, in a process of its own.

It draws from the C library's `rand`, which a whole process shares. Ray's network threads draw from
it too, so beside them one seed would not always give one partition, nor one model.
"""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer]


def cut(indptr: Indices, indices: Indices, parts: int) -> Indices:
    """Each node's part."""
    # By its path, so that the child imports nothing else of ours.
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=pickle.dumps((indptr, indices, parts)),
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
    with open(os.dup(sys.stdout.fileno()), "wb") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # METIS prints its complaints
        answer.write(_cut_here(*pickle.load(sys.stdin.buffer)).tobytes())
