import pytest
from ray.train import WorkerGroupError

from musigain.errors import JobError
from musigain_distributed.training.driver import _with_restarts


def failing(times):
    faults = [WorkerGroupError(f"fault {number}", {}) for number in range(1, times + 1)]

    def attempt():
        if faults:
            raise faults.pop(0)
        return "trained"

    return attempt


def test_three_restarts_are_announced(caplog):
    assert _with_restarts(failing(3)) == "trained"
    assert [message.splitlines()[-2:] for message in caplog.messages] == [
        [f"fault {n}", f"Restart {n} of at most 3 ..."] for n in (1, 2, 3)
    ]


def test_the_fourth_fault_is_the_jobs():
    with pytest.raises(JobError, match=r"(?s)will resume the job.*fault 4"):
        _with_restarts(failing(4))
