"""What a job costs on a quiet machine, and beside a busy loop on every core. It starts Ray.

Threads that spin while they wait show up as extra CPU seconds in the second case.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks.harness import Table, main
from musigain.config.spinning import SHORT_SPINS
from musigain_labels.execution.runtime import usable_cores

COMMAND = "-m", "musigain_jobs"
AFTER_TORCH = "-c", "import torch; from musigain_jobs.cli.app import app; app()"
RUN = "run", "--target", "user", "--out", "run"
CASES = {
    "run": (*COMMAND, *RUN),
    "run, with torch imported first": (*AFTER_TORCH, *RUN),
    "run, on one Ray worker": (*COMMAND, *RUN, "--workers", "1"),
    "label, by connectivity": (*COMMAND, "label", "--metric", "connectivity", "--out", "l.parquet"),
}


def measure(arguments):
    """Wall and CPU seconds. Ray's workers are never waited for, so the process tree is sampled."""
    variables = {name: value for name, value in os.environ.items() if name not in SHORT_SPINS}
    started, cpu = time.perf_counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        job = psutil.Popen(
            [sys.executable, *arguments], cwd=folder, env=variables, stdout=sys.stderr
        )
        while job.poll() is None:
            with suppress(psutil.Error):
                for process in (job, *job.children(recursive=True)):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.1)
    assert job.returncode == 0
    return time.perf_counter() - started, sum(cpu.values())


@contextmanager
def busy_loops():
    command = [sys.executable, "-c", "while True: pass"]
    loops = [subprocess.Popen(command) for _ in range(usable_cores())]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def contention(load):
    table = Table("seconds", "quiet", "quiet, CPU", "busy", "busy, CPU", "CPU, busy ÷ quiet")
    for title, case in CASES.items():
        arguments = *case, (load.data / "bitcoin-otc").resolve()
        measure(arguments)  # compiles the kernels
        quiet = measure(arguments)
        with busy_loops():
            busy = measure(arguments)
        table.add(title, *quiet, *busy, busy[1] / quiet[1])


if __name__ == "__main__":
    main([contention], __doc__)
