"""PyG's `NeighborLoader` in place of our sampler. It needs pyg-lib or torch-sparse.

Its draws are seeded by step but depend on the batch, and so on the number of workers.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch_geometric.typing
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader

from musigain.config.settings import NetworkSettings
from musigain.errors import InputError
from musigain.nn.blocks import Messages
from musigain.training.sampling import Drawn, Sampler
from musigain_labels.execution.jit import Array


def require_back_end() -> None:
    if not (torch_geometric.typing.WITH_PYG_LIB or torch_geometric.typing.WITH_TORCH_SPARSE):
        raise InputError(
            "training.sampler=pyg needs pyg-lib or torch-sparse. Install one, or leave it unset."
        )


class PygSampler(Sampler):
    def __init__(self, graph: Messages, fanout: int, network: NetworkSettings) -> None:
        super().__init__(graph, fanout, network)
        nodes = len(graph.indptr) - 1
        # Every edge except the self-loops, which come first in their rows.
        self._edges = np.delete(np.arange(len(graph.indices)), graph.indptr[:-1])
        rows = np.repeat(np.arange(nodes), np.diff(graph.indptr) - 1)
        data = Data(
            edge_index=torch.tensor(np.stack([graph.indices[self._edges], rows])), num_nodes=nodes
        )
        self._loader = NeighborLoader(data, [fanout] * network.layers, is_sorted=True)

    def _draw(self, seeds: Array, key: np.uint64, top_m: Sequence[Array]) -> Drawn:
        if len(seeds) == 0:
            return super()._draw(seeds, key, top_m)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(key))
            batch = self._loader(torch.from_numpy(seeds))
        nodes, (src, dst) = batch.n_id.numpy(), batch.edge_index.numpy()
        own = np.arange(len(nodes))
        order = np.argsort(np.concatenate([own, dst]), kind="stable")
        edges = np.concatenate([self._graph.indptr[nodes], self._edges[batch.e_id.numpy()]])[order]
        indices = np.concatenate([own, src])[order]
        indptr = np.concatenate([[0], np.cumsum(1 + np.bincount(dst, minlength=len(nodes)))])
        rows = [len(seeds)]
        while len(rows) < self._layers:
            rows.append(1 + int(indices[: indptr[rows[-1]]].max()))
        return Drawn(nodes, rows, indptr, edges, indices)
