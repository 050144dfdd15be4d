import pytest

from tests.jobs.command_line import musigain
from tests.jobs.tracks import MAPPING, save, tracks


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run on the table of tracks."""
    folder = tmp_path_factory.mktemp("tracks")
    options = "--target", "artist", "--set", MAPPING, "--set", "training.epochs=2"
    musigain("run", save(tracks(), folder / "tracks.csv"), *options, "--out", folder / "run")
    (folder / "tracks.csv").unlink()  # nothing that reads the run may need it
    return folder / "run"


@pytest.fixture
def brief_findings(monkeypatch):
    """Examine a report's leaders from few sources. From all, it takes a third of a small job."""
    monkeypatch.setattr("musigain.labelling.explanation.MOST_SOURCES", 32)
