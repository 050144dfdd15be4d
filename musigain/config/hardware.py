"""The threads and the device that computations use. Neither is part of any result's key."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from musigain.config.options import Count, Options
from musigain.config.threads import limit_threads, respect_cpu_quota
from musigain.errors import InputError

Device = Literal["auto", "cpu", "cuda"]

_device: ContextVar[Device] = ContextVar("device", default="auto")


@dataclass(frozen=True)
class Hardware(Options):
    threads: Count | None = None  # by default, one for each usable core
    device: Device = "auto"  # auto takes a CUDA GPU if there is one


@contextmanager
def using(*, threads: int | None = None, device: Device | None = None) -> Iterator[None]:
    """Inside this block, compute on at most `threads` threads, and on `device`.

    What is left out stays as it is. Thread pools belong to the whole process, so the limit also
    applies to other code that runs meanwhile.
    """
    hardware = Hardware(threads, device or chosen_device())
    if device == "cuda" and (fault := cuda_fault()):
        raise InputError(f"The device is cuda, but {fault}. Choose auto or cpu.")
    respect_cpu_quota()
    with ExitStack() as stack:
        if hardware.threads:
            stack.enter_context(limit_threads(hardware.threads))
        stack.callback(_device.reset, _device.set(hardware.device))
        yield


def chosen_device() -> Device:
    return _device.get()


def cuda_fault() -> str | None:
    """Why torch cannot use a CUDA GPU in this process, or None if it can."""
    import torch  # labelling never waits for it

    if torch.cuda.is_available():
        return None
    if torch.backends.cuda.is_built():
        return "torch finds no GPU that it can use"
    return f"torch {torch.__version__} was built without CUDA"
