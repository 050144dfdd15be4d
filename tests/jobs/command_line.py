"""Run the command line in this process."""

import hashlib
import time

from typer.testing import CliRunner

from musigain_jobs.cli.app import app

QUICK = [
    "--set",
    "training.epochs=2",
    "--set",
    "training.steps_per_epoch=2",
    "--set",
    "features.probes=8",
]


def musigain(*args, status=0):
    result = CliRunner().invoke(
        app, list(map(str, args)), catch_exceptions=False, env={"COLUMNS": "200"}
    )
    assert result.exit_code == status, result.output
    return result


def digest(file):
    """To compare instead of the bytes, whose differences pytest can take hours to list."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


def contents(folder):
    return {path: digest(path) for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)
