import pytest

from musigain.config.memory import GraphSize, memory_needed
from musigain_jobs.job import Cluster
from musigain_jobs.pipeline import stages
from tests.samples import ignore_progress


@pytest.mark.parametrize(("gigabytes", "threads"), [(3, 1), (16, 6), (512, 64)])
def test_a_job_takes_no_more_threads_than_its_memory_allows(gigabytes, threads, monkeypatch):
    """This graph needs 2.8 GB, and 2.4 GB for each further thread."""
    monkeypatch.setattr(stages, "usable_cores", lambda: 64)
    monkeypatch.setattr(stages, "machine_memory", lambda: gigabytes * 10**9)
    memory = memory_needed(GraphSize(4_000_000, 8_000_000, 0), None)
    with stages.start(Cluster(), None, memory, ignore_progress) as runtime:
        assert runtime.workers.count == threads
