import os
from importlib.util import find_spec

import pytest
import torch

from musigain.kernels import backends

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are imported


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    """A device that the back end serves. Without a GPU, Triton interprets its kernels on the CPU."""
    if request.param == "numba":
        return "cpu"
    if not find_spec("triton"):
        pytest.skip("Triton is not installed")
    if HAS_GPU:
        return "cuda"
    monkeypatch.setitem(backends.BACK_ENDS, "cpu", "gpu")
    return "cpu"
