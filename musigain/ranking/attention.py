"""Look inside the model at one node: which neighbours it attends to, and where it stops."""

from typing import Any

import numpy as np
import torch

from musigain.graph import Graph
from musigain.labelling.explanation import NAMES_SHOWN, describe_node
from musigain.nn.blocks import Block
from musigain.nn.encoder import Encoder, State
from musigain.nn.layer import Attention
from musigain.partition.shards import rows_of
from musigain.ranking.model import Model
from musigain.scoring.layers import LayerHook
from musigain_labels import Runtime


def model_view(model: Model, graph: Graph, node: int, runtime: Runtime) -> dict[str, Any]:
    """The layer after which the node stops, and its attention, averaged over heads and layers."""
    encoded = model.space.encode(graph, model.space.survey(graph, runtime))
    partitioned = model.partitioned(encoded, np.array([node]), np.zeros(len(graph), np.int32))
    row, layers = rows_of(partitioned.messages, np.array([node])), len(model.network.layers)
    sources, weights, updates = np.argsort(partitioned.order)[row.indices], [], []

    def observe(network: Encoder, done: int, state: State) -> None:
        """As the only target, the node is the first row."""
        moving = network.moving(done, state).rows if done < layers else torch.empty(0)
        if moving is not None and 0 not in moving:
            return
        updates.append(done)
        if isinstance(conv := network.layers[done].conv, Attention):
            block = Block.of(row._replace(indices=np.arange(len(sources))), state.h.device)
            logits = conv.attend(state.h[sources], state.h[:1], block, want_logits=True)[1]
            weights.append(logits.softmax(0).mean(1).cpu().numpy())

    model.logits(partitioned, runtime, LayerHook(observe))
    mean = np.mean(weights, axis=0) if weights else np.empty(0)
    return {
        "layers": layers,
        "stopped_after": len(updates),
        "attends_to": [
            describe_node(graph, row.indices[edge]) | {"weight": float(mean[edge])}
            for edge in np.argsort(-mean, kind="stable")[:NAMES_SHOWN]
        ],
    }
