import json
import os
import subprocess
import sys
import textwrap

import pyarrow as pa
import pytest
import torch
from threadpoolctl import threadpool_info

import musigain
from musigain.config.spinning import SHORT_SPINS
from musigain.config.threads import POOL_SIZES
from musigain.nn.blocks import default_device
from musigain_labels import Threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups or GNU OpenMP")


def pool_sizes():
    libraries = [library["num_threads"] for library in threadpool_info()]
    return [Threads().count, torch.get_num_threads(), pa.cpu_count(), *libraries]


def printed_by(code, **variables):
    """In a new process, since libraries size their pools when they are loaded."""
    kept = {k: v for k, v in os.environ.items() if k not in (*SHORT_SPINS, *POOL_SIZES)}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=kept | variables, capture_output=True, text=True, check=True
    ).stdout


def test_threads_limit_every_pool_for_one_block():
    with musigain.using():
        before = pool_sizes(), dict(os.environ)
    with musigain.using(threads=1):
        assert set(pool_sizes()) == {1}
        with musigain.using(device="cpu"):
            assert set(pool_sizes()) == {1}
    assert (pool_sizes(), dict(os.environ)) == before
    with musigain.using(threads=10_000):
        assert max(pool_sizes()) <= os.cpu_count()


@on_linux
@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000"},
        {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_cpu_quota_limits_pools_that_are_loaded_before_and_after(files):
    sizes = printed_by(f"""
        import builtins, io, os, numpy, pyarrow
        files = {{"/sys/fs/cgroup/" + name: text for name, text in {files}.items()}}
        exists, real = os.path.exists, open
        os.path.exists = lambda p: p in files if "cgroup" in str(p) else exists(p)
        builtins.open = lambda p, *a, **k: io.StringIO(files[p]) if p in files else real(p, *a, **k)

        import musigain, musigain_labels, threadpoolctl
        musigain.read_graph
        import scipy.linalg
        libraries = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
        print([musigain_labels.Threads().count, pyarrow.cpu_count(), *libraries])
    """)
    assert set(json.loads(sizes)) == {1}


def test_the_spins_are_shortened_unless_the_user_has_chosen():
    code = "import os, musigain; print(os.environ.get('GOMP_SPINCOUNT'))"
    assert printed_by(code) == "1000\n"
    assert printed_by(code, OMP_WAIT_POLICY="active") == "None\n"


@on_linux
def test_after_torch_openmp_has_more_threads_than_cpus_for_one_block():
    counts = printed_by("""
        import ctypes, os, sys, time, threadpoolctl
        from importlib.util import find_spec
        ctypes.CDLL(find_spec("torch").submodule_search_locations[0] + "/lib/libtorch_global_deps.so")
        sys.modules["torch"] = sys  # its OpenMP is loaded, without the seconds of a real import
        from musigain.config.spinning import short_spins
        threads = lambda: len(os.listdir("/proc/self/task"))
        with short_spins():
            print(threads())
        while threads() > 1:
            time.sleep(0.01)
    """)
    assert int(counts) == 2 + os.cpu_count()


def test_two_threads_can_run_a_kernel_under_numbas_workqueue(tmp_path):
    (tmp_path / "kernel.py").write_text(
        textwrap.dedent("""
            from concurrent.futures import ThreadPoolExecutor
            import numba, numpy as np
            from musigain.kernels.simd.threads import threaded

            @threaded
            def add_one(values):
                for i in numba.prange(len(values)):
                    values[i] += 1

            def main():
                arrays = np.zeros((200, 50_000))
                list(ThreadPoolExecutor(4).map(add_one, arrays))
                print(numba.threading_layer(), arrays.min(), arrays.max())
        """)
    )
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import kernel; kernel.main()"
    assert printed_by(code, NUMBA_THREADING_LAYER="workqueue") == "workqueue 1.0 1.0\n"


def test_the_cpu_can_be_chosen_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    with musigain.using(device="cpu"), musigain.using(threads=1):
        assert default_device() == torch.device("cpu")
    assert default_device() == torch.device("cuda", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be at least 1"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"device": "cuda"}, "The device is cuda, but torch"),
    ],
)
def test_what_the_machine_cannot_do_is_refused(monkeypatch, options, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(musigain.InputError, match=message), musigain.using(**options):
        pass
