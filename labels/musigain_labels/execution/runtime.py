"""Where work runs, who hears of its progress, and where it is kept. None of it changes a result."""

import itertools
import logging
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from musigain_labels.execution.jit import Array

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Handle = Any
Progress = Callable[[str, int, int], None]  # task, units done, units in all


class Workers(ABC):
    """Runs plain functions. An argument may be a handle, which arrives as its value."""

    count: int

    @property
    def cpus(self) -> int:
        return self.count

    @abstractmethod
    def for_torch(self) -> "Workers":
        """The same workers, arranged for tasks that use several threads or a GPU each."""

    @abstractmethod
    def put(self, value: object) -> Handle:
        """Share a value, so that any number of tasks can read it without a copy each."""

    @abstractmethod
    def submit(self, function: Callable[..., Any], *args: Any, results: int = 1) -> list[Handle]:
        """Start a task. With several `results`, the function returns that many values."""

    @abstractmethod
    def get(self, handle: Handle) -> Any: ...

    def map(
        self, function: Callable[..., Result], shared: Handle, blocks: Iterable[Any]
    ) -> Iterator[Result]:
        """Yield `function(shared, block)` in order."""
        return self.starmap(function, ((shared, block) for block in blocks))

    def starmap(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Yield the results in order, with only a few waiting at a time."""
        running: deque[Handle] = deque()
        for args in calls:
            running.extend(self.submit(function, *args))
            if len(running) > 2 * self.cpus:
                yield self.get(running.popleft())
        while running:
            yield self.get(running.popleft())


class Inline(Workers):
    """Runs each task at once, on the calling thread, where Ctrl-C reaches it."""

    count = 1

    def for_torch(self) -> "Inline":
        return self

    def put(self, value: object) -> Handle:
        return value

    def submit(self, function: Callable[..., Any], *args: Any, results: int = 1) -> list[Handle]:
        return list(function(*args)) if results > 1 else [function(*args)]

    def get(self, handle: Handle) -> Any:
        return handle

    def starmap(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        return itertools.starmap(function, calls)


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class _Pending:
    future: Future[Any]
    index: int | None


class Threads(Workers):
    """Workers in this process. The kernels release the GIL."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or usable_cores()
        self._pool = ThreadPoolExecutor(self.count)

    def for_torch(self) -> Inline:
        return Inline()  # torch's own threads use the cores

    def put(self, value: object) -> Handle:
        return value

    def submit(self, function: Callable[..., Any], *args: Any, results: int = 1) -> list[Handle]:
        # Tasks start in order, so one can only ever wait for a task that is already running.
        future = self._pool.submit(lambda: function(*map(self.get, args)))
        return [_Pending(future, index if results > 1 else None) for index in range(results)]

    def get(self, handle: Handle) -> Any:
        if not isinstance(handle, _Pending):
            return handle
        value = handle.future.result()
        return value if handle.index is None else value[handle.index]


class Journal(Protocol):
    """Keeps unfinished work. A save is all or nothing."""

    def load(self, key: str) -> dict[str, Array] | None: ...

    def save(self, key: str, arrays: dict[str, Array]) -> None: ...


@dataclass(frozen=True)
class Runtime:
    workers: Workers = field(default_factory=Threads)
    progress: Progress = lambda task, done, total: None
    journal: Journal | None = None

    def once(
        self, task: str, key: str, compute: Callable[[], dict[str, Array]]
    ) -> dict[str, Array]:
        """The result of a whole stage, from the journal if an earlier attempt finished it."""
        if saved := self.journal and self.journal.load(key):
            log.info("%s: already done.", task)
            return saved
        self.progress(task, 0, 1)
        result = compute()
        if self.journal:
            self.journal.save(key, result)
        return result
