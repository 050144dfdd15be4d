"""Release 0.2.0 as a peer, in a process of its own, and timing in CPU seconds."""

import inspect
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

RELEASE = "a3b5303"
KEPT = Path("runs", "labels")  # the release's code, and labels that took long


def cpu_seconds(function, *args, **kwargs):
    """The result, and the time that it took on all threads together."""
    started = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - started


def kept(name, compute):
    """A dictionary of arrays, computed once."""
    file = KEPT / f"{name}.npz"
    if not file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        np.savez(file, **compute())
    return dict(np.load(file))


def on_release(function, **arrays):
    """`function(**arrays)`, which imports what it needs and returns a dictionary of arrays."""
    code = (KEPT / RELEASE).resolve()
    if not code.exists():
        archive = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=True)
        code.mkdir(parents=True)
        subprocess.run(["tar", "x"], input=archive.stdout, cwd=code, check=True)
    script = [
        "import time, numpy as np",
        inspect.getsource(cpu_seconds),
        inspect.getsource(function),
        f"np.savez('out.npz', **{function.__name__}(**np.load('in.npz')))",
    ]
    path = {"PYTHONPATH": os.pathsep.join([str(code), str(code / "labels")])}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), **arrays)
        command = [sys.executable, "-c", "\n".join(script)]
        subprocess.run(command, cwd=folder, env=os.environ | path, check=True)
        return dict(np.load(Path(folder, "out.npz")))
