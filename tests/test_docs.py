"""The manual's examples run, and its defaults are the real ones."""

import re
from pathlib import Path

import pytest

from musigain_jobs.job import Job, resolve

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {})
    assert (tmp_path / "club.graphml").exists()


@pytest.fixture
def as_job(tmp_path):
    def read(text):
        (tmp_path / "job.yaml").write_text(text)
        return resolve(str(tmp_path / "job.yaml"), {}, [])

    return read


def test_the_listed_defaults_are_the_defaults(as_job):
    assert as_job(*blocks("commands.md", "yaml")) == Job()


def test_the_example_mappings_are_valid(as_job):
    for text in (*blocks("input.md", "yaml"), (DOCS.parent / "jobs/chinook.yaml").read_text()):
        job = as_job(text)
        assert job.table or job.tables
