"""What really happens when the leading nodes are removed."""

from typing import Any

import numpy as np
import pyarrow as pa

from musigain.graph import Graph
from musigain.labelling.explanation import REPORT_WORK, effects, removal_curves
from musigain_labels import Runtime

EXAMINED = 10


def examine(graph: Graph, scores: pa.Table, runtime: Runtime) -> dict[str, Any]:
    """Across types, by estimate. The curves are for the leader's type."""
    nodes, types = graph.find(scores["id"]), graph.node_types.codes
    leaders = nodes[np.argsort(-scores["estimate"].to_numpy(), kind="stable")[:EXAMINED]]
    return {
        "leaders": list(effects(graph, leaders, REPORT_WORK, runtime)),
        "efficiency_left": removal_curves(graph, nodes[types[nodes] == types[leaders[0]]], runtime),
    }
