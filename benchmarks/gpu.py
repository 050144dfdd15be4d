"""Everything that needs a GPU, without Ray: the tests, the training loop under torchrun, the figures."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import torch
import torch.distributed as dist

import musigain
from benchmarks import harness, kernels
from benchmarks.training import epoch_of, prepared_for
from musigain.nn.blocks import default_device
from musigain.training.batches import Batches
from musigain.training.loop import backpropagate, fit, new_network
from musigain.training.team import Team
from musigain.training.validation import Validation


def train_as_a_rank(backend, out):
    """One step's gradients, then the whole loop. Every rank uses the first GPU."""
    dist.init_process_group(backend)
    torch.backends.cudnn.allow_tf32 = False  # its rounding depends on the size of a worker's share
    graph = musigain.Graph.from_tables(*musigain.generate("pop", 0.2))
    problem = prepared_for(graph, "song", "deep", training={"epochs": 3}).problem
    team, device, network = Team.current(), default_device(), new_network(problem)
    torch.nn.init.normal_(network.head[-1].weight, generator=torch.Generator().manual_seed(0))
    Validation(problem, team, device)(network.to(device))
    batch = Batches(problem, team, device).at(0)
    backpropagate(team.wrap(network), network, batch, team, problem)
    history = fit(problem, "", None, lambda *_: None)
    assert history.best_epoch > 0, "training did not improve on the probes"
    if team.rank == 0:
        torch.save({name: p.grad.cpu() for name, p in network.named_parameters()}, out)
    dist.destroy_process_group()


def under_torchrun(first_backend):
    gradients = []
    with tempfile.TemporaryDirectory() as folder:
        for backend, ranks in ((first_backend, 1), ("gloo", 2)):
            out = Path(folder, str(ranks))
            launch = [
                "-m",
                "torch.distributed.run",
                f"--nproc-per-node={ranks}",
                "--master-addr=127.0.0.1",
            ]
            command = [sys.executable, *launch, "-m", "benchmarks.gpu", "--rank-of", backend, out]
            subprocess.run(command, check=True, env={"GLOO_SOCKET_IFNAME": "lo"} | dict(os.environ))
            gradients.append(torch.load(out))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    print(f"One {first_backend} rank and two gloo ranks have equal gradients.\n")


def paper_epoch(graph):
    problem = prepared_for(graph, "relation", "paper").problem
    network = new_network(problem).to(default_device())
    steps, validate = epoch_of(problem, network), Validation(problem, Team(), default_device())

    def epoch():
        steps()
        validate(network)

    table = harness.Table("`paper` epoch, with validation (s)", "peak memory (GB)")
    time = harness.side_by_side({"epoch": epoch}, 3)["epoch"]
    held = torch.cuda.memory_allocated() if torch.cuda.is_available() else 0
    table.add(time, (held + kernels.memory(epoch)) / 1e9)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rehearse", action="store_true", help="run small, on the CPU, to check this script"
    )
    parser.add_argument("--rank-of", nargs=2, help=argparse.SUPPRESS)
    args, load = parser.parse_args(), cache(partial(harness.load, None))
    if args.rank_of:
        train_as_a_rank(*args.rank_of)
    elif args.rehearse:
        under_torchrun("gloo")
        paper_epoch(load("pop"))
    elif not torch.cuda.is_available():
        sys.exit("Torch sees no GPU.")
    else:
        print(torch.cuda.get_device_name(), "\n", flush=True)
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "tests/kernels", "tests/ranking/test_model.py"],
            check=True,
        )
        under_torchrun("nccl")
        paper_epoch(load("classical"))
        kernels.layer(load, ["jazz", "classical"])
        kernels.bandwidth(load, "classical")
