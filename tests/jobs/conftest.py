import pytest

from tests.jobs.commands import musigain


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    musigain("generate", "pop", "--scale", 0.08, "--out", folder)
    return folder
