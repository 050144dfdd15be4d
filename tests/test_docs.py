"""The manual's examples run, and its defaults are the real ones."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest
import typer.main

from musigain.storage.location import Location
from musigain_jobs.cli.app import app
from musigain_jobs.cli.packing import pack
from musigain_jobs.job import Job, resolve
from tests.jobs.command_line import musigain
from tests.jobs.tracks import save, tracks
from tests.tasks.generated import communities

pytestmark = pytest.mark.system

DOCS = Path(__file__).parent.parent / "docs"
PAGES = ["../README.md", *sorted(page.name for page in DOCS.glob("*.md"))]
PARSERS = typer.main.get_command(app)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def commands(*pages):
    lines = (line for page in pages for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("musigain ")]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page, tmp_path):
    """In a process of their own, which has not imported Ray."""
    script = "\n".join(blocks(page, "python"))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_commands_run_in_the_order_that_they_are_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"track_id": row["no"], "title": row["title"], "artist": row["by"], "genre": row["genre"]}
        for row in tracks()
    ]
    save([*rows, rows[0] | {"track_id": "last", "artist": "Some Artist"}], "export.csv")
    (tmp_path / "catalogue").mkdir()
    edges, words, labels = communities()
    edges = edges.append_column(
        "type", pa.array([["covers", "samples"][k % 2] for k in range(len(edges))])
    )
    for name, table in {"catalogue/edges": edges, "words": words, "genres": labels}.items():
        pyarrow.csv.write_csv(table, f"{name}.csv")
    for words in commands(*(page for page in PAGES if page != "clusters.md")):
        if words[0] == "run":  # it starts Ray
            subprocess.run([sys.executable, "-m", "musigain_jobs", *words], check=True)
        else:
            musigain(*words)
    assert all(Path(name).exists() for name in ("runs/second/model", "store/latest.json", "edges"))


def test_the_clusters_commands_are_accepted(monkeypatch):
    """tests/cluster runs their like on a real cluster."""
    monkeypatch.setenv("RAY_API_SERVER_ADDRESS", "http://head:8265")
    monkeypatch.setattr(
        "musigain.storage.location.Location.of", lambda path: Location(None, path, path)
    )
    root = PARSERS.make_context("musigain", ["status"])
    for name, *rest in commands("clusters.md"):
        given = PARSERS.commands[name].make_context(name, rest, root).params
        if name == "submit":
            assert "s3://music/" in pack(root, list(given["arguments"]))[1]["job.yaml"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", (DOCS / page).read_text()):
        target = (DOCS / page).parent / path if path else DOCS / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


@pytest.fixture
def as_job(tmp_path):
    def read(text):
        (tmp_path / "job.yaml").write_text(text)
        return resolve(str(tmp_path / "job.yaml"), {}, [])

    return read


def test_the_listed_defaults_are_the_defaults(as_job):
    assert as_job(*blocks("commands.md", "yaml")) == Job()


def test_the_example_mappings_are_valid(as_job):
    for text in (
        *blocks("input.md", "yaml"),
        *blocks("tasks.md", "yaml"),
        (DOCS.parent / "jobs/chinook.yaml").read_text(),
    ):
        job = as_job(text)
        assert job.table or job.tables
