"""Where compiled kernels are cached, and when they are compiled again."""

import importlib
import os
import sys
from pathlib import Path

import numba
import pytest
from filelock import FileLock, Timeout

from musigain_labels.execution import jit

SOURCES = {
    "plain": """
from enum import IntEnum
from typing import NamedTuple
START = 10
class Stream(IntEnum): ONLY = 100
class Pair(NamedTuple): first: int; second: int
def unrelated(): return "a"
""",
    "step": """
from musigain_labels.execution.jit import kernel
@kernel
def step(x): return x + 1
""",
    "user": """
from musigain_plain import START, Pair, Stream, unrelated
from musigain_step import kernel, step
@kernel
def total(x): return step(x) + START + Stream.ONLY.value + Pair(1000, 2000).first
""",
}


class Installation:
    def __init__(self, folder):
        self.folder = folder
        for name, source in SOURCES.items():
            (folder / f"musigain_{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.folder / f"musigain_{name}.py").write_text(SOURCES[name].replace(old, new))

    def run(self):
        """As a new process would. Returns the kernel's result, and whether it came from the cache."""
        jit._version.cache_clear()
        try:
            total = importlib.import_module("musigain_user").total
            return total(0), bool(total.stats.cache_hits)
        finally:
            for name in SOURCES:
                sys.modules.pop(f"musigain_{name}", None)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    numba.config.reload_config()
    installation = Installation(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return installation


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("step", "x + 1", "x + 5"), (1115, False)),
        (("plain", "START = 10", "START = 50"), (1151, False)),
        (("plain", "ONLY = 100", "ONLY = 500"), (1511, False)),
        (("plain", "first: int; second: int", "second: int; first: int"), (2111, False)),
        (("plain", '"a"', '"b"'), (1111, True)),
    ],
    ids=["step", "constant", "enum", "record", "nothing that is compiled"],
)
def test_a_kernel_is_cached_until_something_that_it_inlines_changes(installed, edit, expected):
    assert [installed.run() for _ in range(2)] == [(1111, False), (1111, True)]
    installed.edit(*edit)
    assert installed.run() == expected


def test_a_read_only_installation_caches_its_kernels_at_home(installed):
    (installed.folder / "__pycache__").touch()  # a file, which stops even root
    assert [installed.run() for _ in range(2)] == [(1111, False), (1111, True)]
    assert list((installed.folder / "home").rglob("*total*"))


def test_numba_cache_dir_is_obeyed(installed, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(installed.folder / "chosen"))
    assert [installed.run() for _ in range(2)] == [(1111, False), (1111, True)]
    assert list((installed.folder / "chosen").rglob("*total*"))


def test_with_nowhere_to_write_it_still_runs(installed, caplog):
    (installed.folder / "__pycache__").touch()
    (installed.folder / "home").touch()
    jit._warn_uncached.cache_clear()
    assert installed.run() == (1111, False)
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1


def test_the_users_own_kernels_are_cached_where_numba_puts_them(installed):
    installed.run()
    file = installed.folder / "theirs.py"
    file.write_text("import numba\n@numba.njit(cache=True)\ndef own(): pass\n")
    names = {"__name__": __name__}
    exec(compile(file.read_text(), file, "exec"), names)
    assert names["own"].stats.cache_path == str(installed.folder / "__pycache__")


def test_a_kill_between_the_cache_writes_of_an_upgrade_leaves_no_old_kernel(installed, monkeypatch):
    def replace(source, target, real=os.replace):
        if "total" in Path(target).name and target.endswith(".nbc"):  # it is listed by now
            raise SystemExit
        real(source, target)

    installed.run()
    installed.edit("user", "step(x)", "step(x + 4)")
    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", replace)
        with pytest.raises(SystemExit):
            installed.run()
    assert [installed.run() for _ in range(2)] == [(1115, False), (1115, True)]


def test_other_processes_are_locked_out_only_while_the_cache_is_written(installed, monkeypatch):
    def is_locked(folder):
        try:
            with FileLock(folder / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def replace(source, target, real=os.replace):
        writes[Path(target)] = is_locked(Path(target).parent)
        real(source, target)

    writes = {}
    monkeypatch.setattr(os, "replace", replace)
    installed.run()
    assert list(writes.values()) == [True] * 4  # a list and a kernel, for `step` and for `total`
    assert not any(is_locked(file.parent) for file in writes)
