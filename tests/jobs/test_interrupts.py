"""A signal ends the process, even while compiled code holds up one of its threads."""

import signal
import subprocess
import sys

import psutil
import pytest

from tests.jobs.command_line import wait_until

pytestmark = pytest.mark.system

# The key derivation runs for an hour without the GIL, as a long kernel would.
PROGRAM = """
import hashlib, subprocess, sys, threading, typer
from musigain_jobs import interrupts
from musigain_jobs.cli.session import command

def compute():
    print("computing", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

interrupts.SECONDS_TO_UNWIND = {seconds}
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
def main():
    with command(), interrupts.on_forced_exit(lambda: print("forced")):
        {work}

with interrupts.interruptible():
    typer.run(main)
"""
IN_A_THREAD = "threading.Thread(target=compute).start(); threading.Event().wait()"


@pytest.mark.parametrize(
    ("work", "seconds", "output"),
    [("compute()", 0.1, "forced\n"), (IN_A_THREAD, 600, "")],
    ids=["main thread", "worker thread"],
)
def test_sigterm_does_not_wait_for_compiled_code(work, seconds, output):
    command = [sys.executable, "-c", PROGRAM.format(work=work, seconds=seconds)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            process.stdout.readline()
            watched = psutil.Process(process.pid)
            started = watched.cpu_times().user
            wait_until(lambda: watched.cpu_times().user > started + 0.05, 60)
            process.send_signal(signal.SIGTERM)
            # The child shares these pipes, so they close only once it has ended too.
            printed, messages = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, printed, messages.count("Interrupted")) == (130, output, 1)
