import numpy as np
import pytest

from musigain.comparing.trials import Trials
from musigain.config.settings import FeatureSettings, Settings
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain_labels import Runtime, Threads

PAPER = Settings(features=FeatureSettings(groups="paper"))


class Pool(Threads):
    """Starts several trials before the first one ends, as Ray does."""

    def for_torch(self):
        return self


def train(name, settings):
    if (name, settings.seed) == ("unstable", 1):
        raise FloatingPointError
    return {"score": np.array(10 * len(name) + settings.seed)}


class Pretend(Trials):
    def __init__(self, contenders, seeds):
        super().__init__(contenders, seeds)
        self.started = []

    def key(self, name, settings):
        return f"{name}-{settings.seed}"

    def training(self, name, settings):
        self.started.append((name, settings.seed))
        return train, name

    def untrained(self, name, settings):
        return train(name, settings) if name == "degree" else None

    def rows(self, result, seed):
        return [{"score": int(result["score"])}]


def test_only_new_trials_run_and_each_row_is_its_own_trials(tmp_path, caplog):
    runtime = Runtime(Pool(2), journal=FolderJournal(Location.of(tmp_path)))
    Pretend({"gin": Settings()}, 2).run(runtime)
    contenders = {"unstable": Settings(), "gin": PAPER, "degree": Settings(), "r-gcn": Settings()}
    trials = Pretend(contenders, 3)
    rows = trials.run(runtime).to_pylist()

    kept = [(name, seed) for name in contenders for seed in range(3)]
    kept.remove(("unstable", 1))
    assert rows == [{"name": n, "seed": s, "score": 10 * len(n) + s} for n, s in kept]
    assert "unstable diverged with seed 1" in caplog.text
    new = [("gin", 2), *((name, seed) for name in ("r-gcn", "unstable") for seed in range(3))]
    assert sorted(trials.started) == new


def test_contenders_with_the_same_features_run_one_after_another():
    trials = Pretend({"a": Settings(), "b": PAPER, "c": Settings()}, 1)
    trials.run(Runtime())
    assert "ac" in "".join(name for name, _ in trials.started)


def test_it_is_an_error_if_every_trial_diverges():
    with pytest.raises(FloatingPointError, match="Every contender diverged"):
        Pretend({"unstable": Settings(seed=1)}, 1).run(Runtime())
