"""Inputs and outputs on an S3 server on this machine."""

import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

from musigain import load_model, load_snapshot
from musigain.errors import BusyError, JobError
from musigain.storage.location import Location
from musigain_jobs.results import claim, lease
from tests.jobs.commands import QUICK, musigain


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    query = (
        f"scheme=http&region=us-east-1&endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        fs.FileSystem.from_uri(f"s3://music?{query}&allow_bucket_creation=true")[0].create_dir(
            "music"
        )
        yield Location.of(f"s3://music?{query}")
    server.stop()


def test_every_command_works_on_s3(bucket, catalogue, tmp_path):
    musigain("generate", "pop", "--scale", 0.08, "--out", bucket / "pop")
    musigain("label", bucket / "pop", "--out", bucket / "labels.parquet")
    job = "--target", "artist", *QUICK
    musigain("run", bucket / "pop", *job, "--out", bucket / "run")
    musigain("run", catalogue, *job, "--out", tmp_path)
    assert (
        (bucket / "run/scores.parquet")
        .read_parquet()
        .equals(pq.read_table(tmp_path / "scores.parquet"))
    )
    assert load_model(bucket / "run").provenance.target == ("artist",)
    assert "up to date" in musigain("run", "--config", bucket / "run/job.yaml").stderr

    store = bucket / "store"
    night = ("rescore", bucket / "pop", "--model", bucket / "run", "--snapshot")
    for flags in ((), ("--exclude", "artist:1"), ("--exclude", "artist:2")):
        musigain(*night, *flags, "--out", store, "--keep", 2)
    musigain("rollback", store)
    name = (store / "latest.json").read_json()["path"]
    assert [child.name for child in store.children()][:2] == [name, name.replace(".2", ".3")]
    assert "artist:1" not in (store / name / "scores.parquet").read_parquet()["id"].to_pylist()
    assert "attends to" in musigain("explain", store, "artist:2").stdout
    assert load_snapshot(store / name / "snapshot").adjacency.nodes == 984


def test_a_missing_bucket_is_named(bucket, catalogue):
    out = str(bucket / "labels.parquet").replace("//music", "//nowhere")
    assert "nowhere" in musigain("label", catalogue, "--out", out, status=2).stderr


@pytest.fixture
def work(bucket, monkeypatch, request):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_BEATS", 0.1)
    monkeypatch.setattr(lease, "SECONDS_TO_LAPSE", 2)
    return bucket / request.node.name


def test_two_jobs_never_hold_one_folder(work):
    with claim.claim(work), pytest.raises(BusyError), claim.claim(work):
        pytest.fail("the second job got in")
    with claim.claim(work) as confirm:
        confirm()


def test_a_stalled_job_loses_its_folder_and_may_not_publish(work, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_BEATS", 1000)
    with claim.claim(work) as stalled:
        monkeypatch.setattr(lease, "SECONDS_BETWEEN_BEATS", 0.1)
        with claim.claim(work) as confirm:
            confirm()
        with pytest.raises(JobError, match="took over"):
            stalled()
