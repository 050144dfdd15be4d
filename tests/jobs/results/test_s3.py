"""Inputs and outputs on an S3 server on this machine."""

import logging
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from pyarrow import fs
from werkzeug.serving import make_server

from musigain import load_model, load_snapshot
from musigain.errors import BusyError, JobError
from musigain.storage.location import Location
from musigain_jobs.results import claim, lease
from tests.jobs.command_line import QUICK, musigain, wait_until

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def server():
    """moto, behind a function that a test may replace to step into any request."""
    moto, hooks = DomainDispatcherApplication(create_backend_app), SimpleNamespace(before=None)

    def answer(request, respond):
        if status := hooks.before and hooks.before(request["REQUEST_METHOD"], request["PATH_INFO"]):
            respond(status, [])
            return []
        return moto(request, respond)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    http = make_server("127.0.0.1", 0, answer, threaded=True)
    threading.Thread(target=http.serve_forever).start()
    hooks.port = http.port
    yield hooks
    http.shutdown()


@pytest.fixture(scope="module")
def bucket(server):
    query = f"scheme=http&region=us-east-1&endpoint_override=127.0.0.1:{server.port}"
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        fs.FileSystem.from_uri(f"s3://music?{query}&allow_bucket_creation=true")[0].create_dir(
            "music"
        )
        yield Location.of(f"s3://music?{query}")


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


def test_an_outage_is_a_failure_and_no_fault_of_the_input(
    server, bucket, catalogue, tmp_path, monkeypatch
):
    impatient = fs.S3FileSystem(
        endpoint_override=f"http://127.0.0.1:{server.port}",
        region="us-east-1",
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    of = Location.of
    monkeypatch.setattr(
        Location,
        "of",
        lambda path: of(path) if of(path).is_local else replace(of(path), filesystem=impatient),
    )
    (bucket / "edges.csv").write(b"src,dst\na,b\n")
    for failing, job in (
        ("HEAD GET PUT POST", (catalogue, "--out", bucket / "down")),
        ("PUT POST", (catalogue, "--out", bucket / "down")),
        ("GET", (bucket / "edges.csv", "--out", tmp_path)),
        ("HEAD GET", (catalogue, "--model", bucket / "run", "--out", tmp_path)),
    ):

        def fail(method, path, failing=failing):
            return "503 Service Unavailable" if method in failing else None

        monkeypatch.setattr(server, "before", fail)
        assert "Try again later" in musigain("rescore", *job, status=1).stderr


def test_an_interrupt_does_not_commit_an_empty_object(server, bucket, monkeypatch):
    def parts():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(0.1)
        yield b"new"

    file, write = bucket / "latest.json", Location._write
    monkeypatch.setattr(Location, "_write", lambda self, _: write(self, parts()))
    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        file.write()
    signal.signal(signal.SIGUSR1, handler)
    assert file.read() == b"new"


@pytest.mark.parametrize("content", [b"a longer one", None], ids=["replaced", "deleted"])
def test_an_object_that_changes_while_it_is_read(server, bucket, monkeypatch, content):
    def change(method, path):
        if method == "GET":
            server.before = None
            file.write(content) if content else file.delete()

    file = bucket / "changing"
    file.write(b"short")
    monkeypatch.setattr(server, "before", change)
    with nullcontext() if content else pytest.raises(FileNotFoundError):
        assert file.read() == content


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


def test_of_jobs_that_start_together_exactly_one_proceeds(work, monkeypatch):
    together, children, outcomes = threading.Barrier(3), Location.children, []

    def list_when_all_have_leases(folder):
        together.wait(60)
        return children(folder)

    def job():
        try:
            with claim.claim(work):
                outcomes.append("ran")
                wait_until(lambda: len(outcomes) == 3, 60)
        except BusyError:
            outcomes.append("refused")

    monkeypatch.setattr(Location, "children", list_when_all_have_leases)
    with ThreadPoolExecutor(3) as pool:
        for started in [pool.submit(job) for _ in range(3)]:
            started.result()
    assert sorted(outcomes) == ["ran", "refused", "refused"]


def test_a_stalled_job_loses_its_folder_and_may_not_publish(work, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_BEATS", 1000)
    with claim.claim(work) as stalled:
        monkeypatch.setattr(lease, "SECONDS_BETWEEN_BEATS", 0.1)
        with claim.claim(work) as confirm:
            confirm()
        with pytest.raises(JobError, match="took over"):
            stalled()
