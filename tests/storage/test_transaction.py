from itertools import count

import pytest

from musigain.storage.location import Location
from musigain.storage.transaction import complete_transaction, transaction
from tests.storage.killing import killed_after

OLD = {"a": b"old", "inner/b": b"old", "manifest": b"old", "outdated": b"old", "notes": b"mine"}
NEW = {"a": b"new", "inner/b": b"new", "manifest": b"new", "notes": b"mine"}


def filled(path):
    folder = Location.of(path)
    for name, content in OLD.items():
        (folder / name).write(content)
    return folder


def replace(folder):
    with transaction(folder, last="manifest", delete=["outdated"]) as draft:
        for name in ("manifest", "a", "inner/b"):
            (draft / name).write(b"new")


def visible(folder):
    return {name: (folder / name).read() for name in folder.file_names() if name[0] != "."}


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new(tmp_path):
    outcomes = []
    for steps in count():
        folder = filled(tmp_path / str(steps))
        with killed_after(steps) as kill:
            replace(folder)
        if visible(folder)["manifest"] == b"new":
            assert visible(folder).items() >= NEW.items()
        complete_transaction(folder)
        outcomes.append([OLD, NEW].index(visible(folder)))
        replace(folder)
        assert folder.file_names() == sorted(NEW)
        if not kill.has_struck:
            break
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(0), outcomes.count(1)) > 3


def test_an_error_while_drafting_leaves_no_trace(tmp_path):
    def fail_halfway():
        with transaction(folder, last="manifest") as draft:
            (draft / "a").write(b"new")
            (draft / "manifest").write_json(float("inf"))

    folder = filled(tmp_path)
    with pytest.raises(ValueError, match="JSON"):
        fail_halfway()
    assert (visible(folder), folder.file_names()) == (OLD, sorted(OLD))
