"""Before any work: every node must see the job's storage, run the same code, and have the memory."""

import hashlib
import platform
import uuid
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import ray

from musigain.config.memory import check_memory, machine_memory
from musigain.errors import InputError
from musigain.storage.location import Location
from musigain_distributed.resources import Node, live_nodes, node_name, run_on_nodes

PACKAGES = ("musigain_labels", "musigain", "musigain_distributed", "musigain_jobs")
LIBRARIES = ("torch", "numba", "numpy", "scipy", "pyarrow")


class _Findings(NamedTuple):
    versions: dict[str, str]
    memory: int
    storage_fault: str | None


def package_folders() -> list[Path]:
    """Each package's folder. In a checkout they have no common parent."""
    return [Path(import_module(name).__path__[0]) for name in PACKAGES]


def versions() -> dict[str, str]:
    """A build's suffix is left out, since CPU and GPU nodes have different builds of torch."""
    digest = hashlib.sha256()
    for folder in package_folders():
        for file in sorted(folder.rglob("*.py")):
            digest.update(file.read_bytes())
    ours = {
        "MUSIGAIN's code": digest.hexdigest()[:12],
        "Python": ".".join(platform.python_version_tuple()[:2]),
    }
    return ours | {name: version(name).partition("+")[0] for name in LIBRARIES}


def check_nodes(work: Location, memory_needed: int) -> None:
    """Check every node that has CPUs. Others, such as a head that is kept free, run no tasks."""
    folder, token = work / f"check-{uuid.uuid4().hex}", uuid.uuid4().bytes
    (folder / "token").write(token)
    nodes, ours = live_nodes("CPU"), versions()
    try:
        answers = run_on_nodes(nodes, ray.remote(num_cpus=0)(_examine), folder, token)
        for node, found in zip(nodes, answers, strict=True):
            _check_node(node, found, folder, work, ours, memory_needed)
    finally:
        folder.delete()


def _examine(folder: Location, token: bytes) -> _Findings:
    fault = None
    try:
        if (folder / "token").read() != token:
            fault = "it sees other content there"
        (folder / ray.get_runtime_context().get_node_id()).write(token)
    except FileNotFoundError:
        fault = "it does not see the files there"
    except OSError as error:
        fault = str(error)
    return _Findings(versions(), machine_memory(), fault)


def _check_node(
    node: Node,
    found: _Findings,
    folder: Location,
    work: Location,
    ours: dict[str, str],
    needed: int,
) -> None:
    name = node_name(node)
    if found.storage_fault or not (folder / node["NodeID"]).exists():
        fault = found.storage_fault or "this machine does not see what it writes there"
        raise InputError(
            f"The {name} cannot use {work.absolute}: {fault}. Put --out on a folder that all nodes "
            "mount at the same path, or on S3."
        )
    for what, theirs in found.versions.items():
        if theirs != ours[what]:
            raise InputError(
                f"{what} is {theirs} on the {name}, but {ours[what]} here. Install the same on both."
            )
    check_memory(needed, found.memory, f"the {name}")
