import pytest

from tests.jobs.command_line import musigain
from tests.jobs.tracks import MAPPING, save


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def rescore(request, store, tmp_path):
    def night(rows, *flags, status=0, model="trained"):
        """`rows` may also be a file. With `model=None` it is ranked by labels."""
        model = request.getfixturevalue(model) if model == "trained" else model
        file = save(rows, tmp_path / "tonight.csv") if isinstance(rows, list) else rows
        by = ("--model", model) if model else ("--set", MAPPING, "--target", "artist")
        return musigain("rescore", file, *by, "--out", store, *flags, status=status)

    return night
