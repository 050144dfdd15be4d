import json
import subprocess
import sys

import pytest

from tests.jobs.command_line import musigain


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from musigain_jobs.cli.app import app; app({args}, standalone_mode=False)",
            {"torch", "ray"},
        ),
        ("import musigain; musigain.train, musigain.read_graph", {"ray", "pydantic", "triton"}),
    ],
)
def test_nothing_heavy_is_imported_without_need(catalogue, tmp_path, code, absent):
    code = code.format(args=["label", str(catalogue), "--out", str(tmp_path / "l.parquet")])
    check = f"{code}\nimport sys; assert not {absent} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_flags_add_to_a_job_files_exclusions_and_cannot_contradict_its_preset(catalogue, tmp_path):
    (tmp_path / "job.yaml").write_text("exclude: genre\npreset: paper\ntraining:\n")
    job = catalogue, "--config", tmp_path / "job.yaml"
    facts = json.loads(musigain("inspect", *job, "--exclude", "emotion", "--json").stdout)
    assert set(facts["node_types"]) == {"album", "artist", "relation", "song"}
    assert "preset 'paper'" in musigain("run", *job, "--preset", "deep", status=2).stderr
