"""Before any work: every node must see the job's storage, run the same code, and have the memory."""

import hashlib
import platform
import uuid
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from musigain.config.memory import check_memory, machine_memory
from musigain.errors import InputError
from musigain.storage.location import Location
from musigain_distributed.resources import Wait

PACKAGES = ("musigain_labels", "musigain", "musigain_distributed", "musigain_jobs")
LIBRARIES = ("torch", "numba", "numpy", "scipy", "pyarrow")


class _Findings(NamedTuple):
    versions: dict[str, str]
    memory: int
    storage_fault: str | None


def package_folders() -> list[Path]:
    """Beside one another when installed, and apart in a checkout."""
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
    """Nodes without CPUs, such as a head that is kept free, run none of our work."""
    folder, token = work / f"check-{uuid.uuid4().hex}", uuid.uuid4().bytes
    (folder / "token").write(token)
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0)(_examine)
    handles = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)
        ).remote(folder, token, node["NodeID"])
        for node in nodes
    ]
    try:
        wait, ours = Wait("the nodes to answer"), versions()
        while handles and ray.wait(handles, num_returns=len(handles), timeout=1)[1]:
            wait.goes_on()
        for node, handle in zip(nodes, handles, strict=True):
            _judge(node, handle, folder, work, ours, memory_needed)
    finally:
        folder.delete()


def _examine(folder: Location, token: bytes, name: str) -> _Findings:
    fault = None
    try:
        if (folder / "token").read() != token:
            fault = "it sees other content there"
        (folder / name).write(token)
    except FileNotFoundError:
        fault = "it does not see the files there"
    except OSError as error:
        fault = str(error)
    return _Findings(versions(), machine_memory(), fault)


def _judge(
    node: dict[str, Any],
    handle: Any,
    folder: Location,
    work: Location,
    ours: dict[str, str],
    needed: int,
) -> None:
    name = (
        f"node {node['NodeID'][:8]} ({node['NodeManagerHostname']}, {node['NodeManagerAddress']})"
    )
    try:
        found: _Findings = ray.get(handle)
    except ray.exceptions.RayTaskError as error:
        cause = str(error.cause).strip().splitlines()[-1]
        raise InputError(f"The {name} cannot run MUSIGAIN: {cause}. Install it there.") from None
    if found.storage_fault or not (folder / node["NodeID"]).exists():
        fault = found.storage_fault or "what it writes stays with it"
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
