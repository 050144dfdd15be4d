import pytest

import musigain
from tests.samples import SMALL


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
