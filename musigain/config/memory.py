"""How much memory a job needs. The figures are fitted to benchmarks/scale.py."""

from pathlib import Path
from typing import NamedTuple

import psutil

from musigain.config.settings import Settings
from musigain.errors import InputError

GB = 10**9
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
LABEL_BYTES_PER_NODE, LABEL_BYTES_PER_EDGE = 500, 100
THREAD_BYTES_PER_NODE = 600  # a label search's scratch arrays, counted from their shapes
FEATURE_BYTES_PER_NODE = 650
LIVE_EMBEDDINGS = 8  # float32 tensors of nodes × width, at the peak of a pass over the graph


class GraphSize(NamedTuple):
    nodes: int
    edges: int
    columns: int  # the values in each node's own features


class Memory(NamedTuple):
    """Bytes of data on the busiest machine."""

    least: int
    per_thread: int  # for each labelling thread after the first

    def most_threads(self, available: int) -> int:
        return 1 + max(0, available - self.least) // self.per_thread


def memory_needed(graph: GraphSize, settings: Settings | None, views: int = 1) -> Memory:
    """`settings` is None for a job that only labels."""
    labels = LABEL_BYTES_PER_NODE * graph.nodes + LABEL_BYTES_PER_EDGE * graph.edges
    per_thread = THREAD_BYTES_PER_NODE * graph.nodes
    if settings is None:
        return Memory(labels, per_thread)
    network = settings.network
    features = FEATURE_BYTES_PER_NODE + (8 + 2 * views) * graph.columns
    top_m = 4 * network.top_m * (network.layers + 2)
    per_node = features + top_m + 4 * LIVE_EMBEDDINGS * network.width
    return Memory(labels + graph.nodes * per_node, per_thread)


def machine_memory() -> int:
    """The total memory of this machine, or its container's limit if that is lower."""
    limits = (Path(file).read_text().strip() for file in CONTAINER_LIMITS if Path(file).exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def check_memory(needed: int, available: int, where: str) -> None:
    if needed > available:
        raise InputError(
            f"This graph needs about {needed / GB:.3g} GB, but {where} has {available / GB:.3g} GB. Use "
            "a larger machine, or exclude some types. To try anyway, pass --set cluster.check_memory=false."
        )
