import time

import pytest

from tests.jobs.command_line import musigain

pytestmark = pytest.mark.system


def test_a_task_that_is_always_killed_for_memory_fails_the_job(catalogue, tmp_path, monkeypatch):
    def never_ends(graph, job, runtime):
        runtime.workers.get(*runtime.workers.submit(time.sleep, 3600))

    monkeypatch.setattr("musigain_jobs.pipeline.stages.compute_labels", never_ends)
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.0001")  # so the node is always full
    monkeypatch.setenv("RAY_task_oom_retry_delay_base_ms", "1")
    flags = "--workers", 1, "--out", tmp_path / "labels.parquet"
    assert "ran out of memory" in musigain("label", catalogue, *flags, status=1).stderr
