import sysconfig
from types import SimpleNamespace

import pytest
import torch

from musigain.kernels import backends


@pytest.mark.parametrize(
    ("files", "cc", "expected"),
    [
        (["gcc", "Python.h"], None, True),
        (["clang", "Python.h"], None, True),
        (["mycc", "Python.h"], "mycc", True),
        (["gcc", "Python.h"], "mycc", False),
        (["Python.h"], None, False),
        (["gcc"], None, False),
    ],
)
def test_triton_is_used_only_where_it_can_build(files, cc, expected, tmp_path, monkeypatch):
    for name in files:
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    if cc:
        monkeypatch.setenv("CC", cc)
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: tmp_path)
    monkeypatch.setattr(backends, "find_spec", lambda name: name == "triton")
    assert backends.can_run_triton() == expected


def test_a_gpu_without_triton_gets_plain_torch_and_one_warning(monkeypatch, caplog):
    monkeypatch.delitem(backends.BACK_ENDS, "cuda", raising=False)
    backends._warn_without_triton.cache_clear()
    on_gpu = SimpleNamespace(device=torch.device("cuda"), is_cuda=True)
    assert [backends.has_kernel(on_gpu) for _ in range(2)] == [False, False]
    assert caplog.text.count("C compiler") == 1
