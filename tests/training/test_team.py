"""DDP against one worker. The workers are started once, and run every case."""

import pickle
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import musigain
from musigain.config.presets import preset_settings
from musigain.tasks.prediction import as_problem, make_dataset, task_inputs
from musigain.training.batches import Batches
from musigain.training.loop import backpropagate, fit, new_network
from musigain.training.team import Team
from musigain.training.validation import Validation
from musigain_labels import Runtime
from tests.samples import ignore_progress, prepare_small
from tests.tasks.generated import community_graph

pytestmark = pytest.mark.system

CPU = torch.device("cpu")


def one_step(problem):
    team, network = Team.current(), new_network(problem)
    torch.manual_seed(0)
    last = [weight for weight in network.head.parameters() if weight.dim() == 2][-1]
    torch.nn.init.normal_(last)  # from zeros, most gradients would be zero too
    validate = Validation(problem, team, CPU)
    error, scores = validate(network)
    batch = Batches(problem, team, CPU).at(1, validate.top_m)
    loss = backpropagate(team.wrap(network), network, batch, team, problem)
    grads = {name: parameter.grad for name, parameter in network.named_parameters()}
    state = {"error": error, "scores": scores, "tau": network.tau, "slots": network.slots}
    return {"seeds": batch.blocks[-1].rows, "validation": state, "step": grads | {"loss": loss}}


def fit_and_resume(problem):
    """The last checkpoints of a whole run, and of one that was resumed after its first epoch."""

    def checkpoints(start):
        saved = []
        journal = SimpleNamespace(
            load=lambda _: start, save=lambda _, one: saved.append(deepcopy(one))
        )
        fit(problem, "", journal, ignore_progress)
        return saved

    whole = [checkpoints(None)]
    dist.broadcast_object_list(whole)  # only the first worker saves
    return whole[0][-1:], checkpoints(whole[0][1])[-1:]


def work(rank, size, folder, problems):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/meeting", world_size=size, rank=rank)
    results = {name: one_step(problem) for name, problem in problems.items()}
    results["weights"] = fit(problems["tiny batches"], "", None, ignore_progress).best_weights
    results["checkpoints"] = fit_and_resume(problems["resumed"])
    (folder / str(rank)).write_bytes(pickle.dumps(results))
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def problems(graph, labels):
    # One node has a type and an edge type of its own, which most batches never reach.
    edges = {"src": [*map(str, range(1, 50)), "rare"], "dst": [str(n // 3) for n in range(50)]}
    edges["type"] = ["usual"] * 49 + ["rare"]
    nodes = {"id": [*map(str, range(50)), "rare"], "type": ["song"] * 50 + ["rare"]}
    small = musigain.Graph.from_tables(edges, nodes)
    tiny = prepare_small(
        small, musigain.label(small), training={"batch": 2, "epochs": 2, "head_l2": 0.01}
    )
    assert len(tiny.problem.task.validation.nodes) == 5
    task, settings = "link-prediction", preset_settings("default", "tangnn", "link-prediction")
    links = make_dataset(community_graph()[0], task_inputs(task), settings)
    usual = prepare_small(graph, labels, parts=2)
    return {
        "usual": usual.problem,
        "resumed": prepare_small(
            graph, labels, training={"epochs": 2, "steps_per_epoch": 2}
        ).problem,
        "tiny batches": tiny.problem,
        "links": as_problem(links, settings, Runtime()),
    }


@pytest.fixture(scope="module", params=[2, 3], ids="{} workers".format)
def by_rank(request, problems, tmp_path_factory):
    folder, size = tmp_path_factory.mktemp("team"), request.param
    torch.multiprocessing.spawn(work, (size, folder, problems), size)
    return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(size)]


@pytest.mark.parametrize("case", ["usual", "tiny batches", "links"])
def test_a_step_and_a_validation_equal_those_of_one_worker(problems, by_rank, case):
    alone = one_step(problems[case])
    assert sum(results[case]["seeds"] for results in by_rank) == alone["seeds"]
    assert alone["step"]["shortcut.weight"].abs().max() > 1e-4
    for results in by_rank:
        assert_close(results[case]["step"], alone["step"], rtol=1e-3, atol=1e-5)
        assert_close(results[case]["validation"], alone["validation"], rtol=1e-4, atol=1e-5)


def test_workers_without_targets_finish_with_equal_weights(by_rank):
    for results in by_rank[1:]:
        np.testing.assert_equal(results["weights"], by_rank[0]["weights"])


def test_resuming_changes_no_bit(by_rank):
    (whole,), (resumed,) = by_rank[0]["checkpoints"]
    del whole["history/facts"], resumed["history/facts"]  # it holds the seconds
    np.testing.assert_equal(resumed, whole)
