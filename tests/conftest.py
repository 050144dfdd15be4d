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


# The cluster takes longest. The next two compile different kernels, which all others then share.
FIRST_FOLDERS = ("cluster", "efficiency", "kernels")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests run in one process, so that they share its cluster and its trained models."""

    def turn(item):
        folder = item.path.parent.name
        return FIRST_FOLDERS.index(folder) if folder in FIRST_FOLDERS else len(FIRST_FOLDERS)

    items.sort(key=turn)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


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
