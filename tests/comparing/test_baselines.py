import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

import musigain
from musigain.comparing.betweenness import betweenness
from musigain.config.presets import ENCODERS
from musigain.config.settings import NetworkSettings
from musigain.nn.blocks import Block
from musigain.nn.convolutions import Gin, SgFormer
from musigain.ranking.metrics import spearman
from musigain_labels import Runtime
from tests.labels.graphs import SHAPES
from tests.samples import in_id_order, prepare_small


@pytest.mark.parametrize("shape", ["disconnected", "grid", "twins"])
def test_betweenness_equals_networkx(shape):
    graph = musigain.Graph.from_networkx(SHAPES[shape])
    theirs = nx.betweenness_centrality(SHAPES[shape], normalized=False)
    assert betweenness(graph, Runtime()) == pytest.approx(
        [theirs[int(id_)] for id_ in graph.nodes["id"].to_pylist()]
    )


@pytest.mark.parametrize("encoder", list(ENCODERS)[1:])
def test_each_encoder_learns_saves_and_scores_on_any_partition(graph, labels, encoder, tmp_path):
    options = {"features": {"groups": "paper"}, "training": {"epochs": 2, "learning_rate": 0.01}}
    musigain.train(graph, labels, "artist", encoder=encoder, **options).save(tmp_path)
    model = musigain.load_model(tmp_path)
    whole, parted = (in_id_order(model.score(graph, partitions=k), "score") for k in (1, 3))
    np.testing.assert_allclose(parted, whole, atol=1e-5)
    truth = in_id_order(labels, "label")[graph.of_types("artist")]
    assert spearman(whole, truth) > 0.4


@pytest.mark.parametrize("encoder", ENCODERS)
def test_each_encoder_repeats_exactly(graph, labels, encoder):
    options = {"features": {"groups": "paper"}, "training": {"epochs": 1, "steps_per_epoch": 3}}
    options["network"] = {"width": 64}  # wide enough for torch to share its sums among threads
    first, second = (
        musigain.train(graph, labels, "song", encoder=encoder, **options).network.state_dict()
        for _ in range(2)
    )
    assert_close(first, second, rtol=0, atol=0)


def test_gin_on_full_neighbourhoods_is_pygs_sum(graph, labels):
    problem, ours = prepare_small(graph, labels).problem, Gin(NetworkSettings(), 1, 1)
    block, h = Block(*map(torch.tensor, problem.messages)), torch.randn(len(graph), 32)
    edges = torch.tensor(np.stack([graph.adjacency.indices, graph.adjacency.rows])).long()
    expected = ours.mlp(pyg.GINConv(torch.nn.Identity())(h, edges))
    assert_close(
        ours(h, h, problem.inputs.to(torch.device("cpu")), block), expected, atol=1e-4, rtol=1e-4
    )


def test_sgformer_attends_within_each_graph_whatever_the_others():
    conv, h = SgFormer(NetworkSettings(), 1, 1), torch.randn(40, 32)
    graph = (torch.arange(40) >= 5).int()
    together, alone = (conv._attend(conv.attention, h[:k], graph[:k]) for k in (40, 5))
    assert_close(together[:5], alone)
    assert_close(alone, conv.attention(h[:5], graph[:5].long()))
    assert len(conv._attend(conv.attention, h[:0], graph[:0])) == 0
