"""What needs pyg-lib or torch-sparse, which pip cannot supply: `make test-extensions` runs it."""

import numpy as np
import pytest
import torch
import torch_geometric.nn
from torch.testing import assert_close
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

import musigain
from musigain.nn import GATv2Conv
from musigain.training.loop import new_network
from musigain.training.pyg_sampling import PygSampler
from musigain.training.sampling import Sampler
from tests.samples import SMALL, prepare_small

CAN_SAMPLE = WITH_PYG_LIB or WITH_TORCH_SPARSE
CPU = torch.device("cpu")
OPTIONS = SMALL | {"training": {"epochs": 3, "batch": 64, "sampler": "pyg"}}


@pytest.mark.skipif(not CAN_SAMPLE, reason="needs pyg-lib or torch-sparse")
def test_neighbor_loader_gives_our_blocks_when_it_takes_every_neighbour(graph, labels):
    problem, seeds = prepare_small(graph, labels).problem, np.array([700, 3, 41, 500])
    network, results = new_network(problem), []
    for kind in (Sampler, PygSampler):
        nodes, blocks = kind(problem.messages, 1000, problem.settings.network)(
            seeds, np.uint64(0), CPU
        )
        results.append(
            network(
                problem.inputs.take(nodes).to(CPU), blocks, torch.ones(4).bool(), lambda t: t[None]
            )[1]
        )
    assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.skipif(not CAN_SAMPLE, reason="needs pyg-lib or torch-sparse")
def test_neighbor_loader_feeds_training_repeatably(graph, labels):
    first, second = (musigain.train(graph, labels, "song", **OPTIONS) for _ in range(2))
    assert first.network.head[-1].weight.any()
    assert first.score(graph).equals(second.score(graph))


@pytest.mark.skipif(CAN_SAMPLE, reason="needs neither pyg-lib nor torch-sparse to be there")
def test_without_them_the_message_says_what_to_install(graph, labels):
    with pytest.raises(musigain.InputError, match="pyg-lib or torch-sparse"):
        musigain.train(graph, labels, "song", **OPTIONS)


def test_the_layer_takes_a_sparse_tensor():
    sparse = pytest.importorskip("torch_sparse")
    torch.manual_seed(0)
    matrix = sparse.SparseTensor.from_dense((torch.rand(30, 30) < 0.2).float(), has_value=False)
    theirs = torch_geometric.nn.GATv2Conv(5, 16, 4)
    ours = GATv2Conv(5, 16, 4)
    x = torch.randn(30, 5)
    ours.load_state_dict(theirs.state_dict())
    results = [conv(x, matrix, return_attention_weights=True) for conv in (ours, theirs)]
    assert_close(*((out, weights.to_dense()) for out, weights in results))
