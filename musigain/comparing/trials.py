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

log = logging.getLogger(__name__)

TrialResult = dict[str, Array]  # arrays, so that the journal can keep it
Call = tuple[Callable[..., TrialResult], *tuple[Any, ...]]  # a function, then its arguments


class Trials(ABC):
    """A subclass says how one trial is trained and measured, and `run` does the rest."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @abstractmethod
    def key(self, name: str, settings: Settings) -> str:
        """The trial's name in the journal. It covers everything that decides the result."""

    @abstractmethod
    def training(self, name: str, settings: Settings) -> Call:
        """What a worker must run. It raises FloatingPointError if training diverges."""

    @abstractmethod
    def rows(self, result: TrialResult, seed: int) -> list[dict[str, Any]]:
        """The trial's metrics, as rows of the table of results."""

    def untrained(self, name: str, settings: Settings) -> TrialResult | None:
        """The result of a contender that needs no training."""
        return None

    def run(self, contenders: dict[str, Settings], seeds: range) -> pa.Table:
        """The rows of every trial: by node type if they have one, then by contender and seed."""
        journal, names = self.runtime.journal, list(contenders)
        rows: list[dict[str, Any]] = []
        running: deque[tuple[str, int, str]] = deque()
        done = trained = 0

        def record(name: str, seed: int, result: TrialResult | None) -> None:
            nonlocal done
            if result is None:
                log.warning("%s diverged with seed %d, and is left out.", name, seed)
            else:
                rows.extend({"name": name, "seed": seed} | row for row in self.rows(result, seed))
            done += 1
            self.runtime.progress("Trials", done, len(seeds) * len(names))

        # A generator, so that only the trials about to start have their inputs in memory.
        def unfinished() -> Iterator[Call]:
            for seed in seeds:
                # Contenders with the same features follow one another, so that they can share them.
                for name in sorted(names, key=lambda name: repr(contenders[name].features)):
                    settings = replace(contenders[name], seed=seed)
                    key, result = self.key(name, settings), self.untrained(name, settings)
                    if result is None and journal:
                        result = journal.load(key)
                    if result is None:
                        running.append((name, seed, key))
                        yield self.training(name, settings)
                    else:
                        record(name, seed, result)

        self.runtime.progress("Trials", 0, len(seeds) * len(names))
        for result in self.runtime.workers.for_torch().starmap(_unless_diverged, unfinished()):
            name, seed, key = running.popleft()
            if journal and result:
                journal.save(key, result)
            record(name, seed, result)
            trained += 1
        log.info("Trials: %d of %d needed training.", trained, done)
        if not rows:
            raise FloatingPointError("Every contender diverged. Lower training.learning_rate.")
        rows.sort(key=lambda row: (row.get("type"), names.index(row["name"]), row["seed"]))
        return pa.Table.from_pylist(rows)


def _unless_diverged(train: Callable[..., TrialResult], *arguments: Any) -> TrialResult | None:
    try:
        return train(*arguments)
    except FloatingPointError:
        return None
