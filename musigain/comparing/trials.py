"""The loop of every comparison. A trial is one contender with one seed."""

import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from musigain.config.settings import Settings
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Handle

log = logging.getLogger(__name__)

TrialResult = dict[str, Array]  # arrays, so that the journal can keep it
Train = Callable[[Any, Settings], TrialResult]  # raises FloatingPointError if training diverges


class Trials(ABC):
    """A subclass says how one trial is trained and measured, and `run` does the rest."""

    def __init__(self, contenders: dict[str, Settings], seeds: int) -> None:
        self.contenders, self.first = contenders, next(iter(contenders.values()))
        self.seeds = range(self.first.seed, self.first.seed + seeds)

    @abstractmethod
    def key(self, name: str, settings: Settings) -> str:
        """The trial's name in the journal. It covers everything that decides the result."""

    @abstractmethod
    def training(self, name: str, settings: Settings) -> tuple[Train, Any]:
        """The function that a worker runs, and its dataset. Trials in a row may share a dataset."""

    @abstractmethod
    def rows(self, result: TrialResult, seed: int) -> list[dict[str, Any]]:
        """The trial's metrics, as rows of the table of results."""

    def untrained(self, name: str, settings: Settings) -> TrialResult | None:
        """The result of a contender that needs no training."""
        return None

    def run(self, runtime: Runtime) -> pa.Table:
        """The rows of every trial: by node type if they have one, then by contender and seed."""
        journal, names, contenders = runtime.journal, list(self.contenders), self.contenders
        rows: list[dict[str, Any]] = []
        running: deque[tuple[str, int, str]] = deque()
        done, trained, total = 0, 0, len(self.seeds) * len(names)

        def record(name: str, seed: int, result: TrialResult | None) -> None:
            nonlocal done
            if result is None:
                log.warning("%s diverged with seed %d, and is left out.", name, seed)
            else:
                rows.extend({"name": name, "seed": seed} | row for row in self.rows(result, seed))
            done += 1
            runtime.progress("Trials", done, total)

        # A generator, so that only the trials about to start have their inputs in memory.
        def unfinished() -> Iterator[tuple[Train, Handle, Settings]]:
            shared = handle = None
            for seed in self.seeds:
                # Contenders with the same features follow one another, so that they can share them.
                for name in sorted(names, key=lambda name: repr(contenders[name].features)):
                    settings = replace(contenders[name], seed=seed)
                    key, result = self.key(name, settings), self.untrained(name, settings)
                    if result is None and journal:
                        result = journal.load(key)
                    if result is not None:
                        record(name, seed, result)
                        continue
                    train, dataset = self.training(name, settings)
                    if dataset is not shared:
                        shared, handle = dataset, runtime.workers.put(dataset)
                    running.append((name, seed, key))
                    yield train, handle, settings

        runtime.progress("Trials", 0, total)
        for result in runtime.workers.for_torch().starmap(_unless_diverged, unfinished()):
            name, seed, key = running.popleft()
            if journal and result:
                journal.save(key, result)
            record(name, seed, result)
            trained += 1
        log.info("Trials: %d of %d needed training.", trained, total)
        if not rows:
            raise FloatingPointError("Every contender diverged. Lower training.learning_rate.")
        rows.sort(key=lambda row: (row.get("type"), names.index(row["name"]), row["seed"]))
        return pa.Table.from_pylist(rows)


def _unless_diverged(train: Train, dataset: Any, settings: Settings) -> TrialResult | None:
    try:
        return train(dataset, settings)
    except FloatingPointError:
        return None
