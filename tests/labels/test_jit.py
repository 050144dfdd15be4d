"""Where compiled kernels are kept, and when they are compiled again."""

import os
import subprocess
import sys

import pytest

STEP = "from musigain_labels.execution.jit import kernel\n@kernel\ndef step(x): return x + {}\n"
USER = "from musigain_step import kernel, step\n@kernel\ndef twice(x): return step(step(x))\n"
CALL = "from musigain_user import twice; print(twice(0), sum(twice.stats.cache_hits.values()))"


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "musigain_step.py").write_text(STEP.format(1))
    (tmp_path / "musigain_user.py").write_text(USER)
    return tmp_path


def call(folder):
    variables = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    variables |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    command = [sys.executable, "-B", "-c", CALL]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def test_a_kernel_is_kept_until_a_step_in_another_file_changes(installed):
    assert [call(installed).stdout for _ in range(2)] == ["2 0\n", "2 1\n"]
    (installed / "musigain_step.py").write_text(STEP.format(5))
    assert call(installed).stdout == "10 0\n"


def test_a_read_only_installation_keeps_its_kernels_at_home(installed):
    (installed / "__pycache__").touch()  # a file, which stops even root
    assert [call(installed).stdout for _ in range(2)] == ["2 0\n", "2 1\n"]
    assert list((installed / "home").rglob("*twice*"))


def test_with_nowhere_to_write_it_still_runs(installed):
    (installed / "__pycache__").touch()
    (installed / "home").touch()
    ended = call(installed)
    assert ended.stdout == "2 0\n"
    assert ended.stderr.count("NUMBA_CACHE_DIR") == 1


def test_a_kernel_that_a_killed_process_failed_to_replace_is_not_used(installed):
    call(installed)
    (file,) = installed.glob("__pycache__/*twice*.nbc")
    outdated = file.read_bytes()
    (installed / "musigain_step.py").write_text(STEP.format(5))
    call(installed)
    file.write_bytes(outdated)  # Numba lists a kernel before it writes it
    assert [call(installed).stdout for _ in range(2)] == ["10 0\n", "10 1\n"]
