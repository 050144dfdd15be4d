import os
import time

import pyarrow.parquet as pq
import pytest
import torch

import musigain
from musigain_distributed.embedded import PRIVATE
from tests.samples import SMALL

os.environ.update(PRIVATE)  # before any test module imports Ray
# Nights are named by the local date, so the tests start at about noon and never cross midnight.
os.environ["TZ"] = f"UTC{time.gmtime().tm_hour - 12:+}"
time.tzset()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    for name, table in zip(("edges", "nodes"), musigain.generate("pop", scale=0.08), strict=True):
        pq.write_table(table, folder / f"{name}.parquet")
    return folder


@pytest.fixture(scope="session")
def graph():
    """A generated catalogue that is large enough for its probes to be sampled."""
    return musigain.Graph.from_tables(*musigain.generate("pop", scale=0.08))


@pytest.fixture(scope="session")
def labels(graph):
    return musigain.label(graph)


@pytest.fixture(scope="session")
def model(graph, labels):
    return musigain.train(graph, labels, target="song", **SMALL)
