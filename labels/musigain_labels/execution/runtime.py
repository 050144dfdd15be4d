"""Workers, progress reports and the journal of unfinished work. None of them changes a result."""

import itertools
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import joblib

from musigain_labels.execution.jit import Array

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Handle = Any
Progress = Callable[[str, int, int], None]  # task, units done, total units


class Workers(ABC):
    """Runs plain functions. An argument may be a handle, which arrives as its value."""

    count: int

    @property
    def cpus(self) -> int:
        return self.count

    @abstractmethod
    def for_torch(self) -> "Workers":
        """The same workers, for torch tasks, each of which uses several threads or a GPU."""

    @abstractmethod
    def put(self, value: object) -> Handle:
        """Share a value, so that any number of tasks can read it without a copy each."""

    @abstractmethod
    def submit(self, function: Callable[..., Any], *args: Any, results: int = 1) -> list[Handle]:
        """Start a task. With several `results`, the function returns that many values."""

    @abstractmethod
    def get(self, handle: Handle) -> Any: ...

    def cancel(self, handle: Handle) -> None:  # noqa: B027
        """Drop a task if it has not started. Workers that cannot do so let it run."""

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
        try:
            for args in calls:
                running.extend(self.submit(function, *args))
                if len(running) > 2 * self.cpus:
                    yield self.get(running.popleft())
            while running:
                yield self.get(running.popleft())
        finally:
            for handle in running:  # left only after an interrupt or an error
                self.cancel(handle)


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
    """The cores that this process may use, given its affinity and its container's CPU quota."""
    return joblib.cpu_count()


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

    def cancel(self, handle: Handle) -> None:
        handle.future.cancel()

    def close(self) -> None:
        """Drop the queued tasks, without waiting for those that are running."""
        self._pool.shutdown(wait=False, cancel_futures=True)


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
