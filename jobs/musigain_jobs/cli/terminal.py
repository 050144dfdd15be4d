"""Progress and messages on stderr: bars on a terminal, and sparse lines in a log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from numba.core import event
from rich import progress as bars
from rich.console import Console
from rich.text import Text

from musigain.output.text import escape_controls
from musigain_jobs.interrupts import on_forced_exit
from musigain_labels.execution.runtime import Progress

SECONDS_TO_FIRST_LINE, SECONDS_BETWEEN_LINES = 2, 30


def inert(value: object, style: str = "") -> Text:
    """Users' text as text: neither Rich's markup nor the terminal's escapes take effect."""
    return Text(escape_controls(str(value)), style)


def say(message: object, style: str = "", console: Console | None = None) -> None:
    (console or Console(stderr=True)).print(inert(message, style), soft_wrap=True)


def show(result: object, end: str = "\n") -> None:
    Console().print(inert(result), soft_wrap=True, end=end)


class _Messages(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno > logging.INFO else "", self._console)


class _Compiling(event.Listener):  # type: ignore[misc]
    """Announces the first compilation, and notes when the latest ended."""

    def __init__(self, console: Console) -> None:
        self._console, self._is_announced, self.ended = console, False, 0.0

    def on_start(self, _: object) -> None:
        if not self._is_announced:
            self._is_announced = True
            say("Compiling kernels, which are then kept for later runs ...", console=self._console)

    def on_end(self, _: object) -> None:
        self.ended = time.monotonic()


class _Lines:
    def __init__(self, console: Console, compiling: _Compiling) -> None:
        self._console, self._compiling, self._task = console, compiling, ""

    def __call__(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if task != self._task:
            say(f"{task} ...", console=self._console)
        # Time spent compiling says nothing of the time left.
        if task != self._task or self._compiling.ended > self._started:
            self._task, self._done_at_start = task, done
            self._started: float = now
            self._next_line = now + SECONDS_TO_FIRST_LINE
        if now >= self._next_line and self._done_at_start < done < total:
            seconds = (now - self._started) * (total - done) / (done - self._done_at_start)
            left = timedelta(seconds=round(seconds))
            say(f"{task}: {done / total:.0%}, about {left} to go", console=self._console)
            self._next_line = now + SECONDS_BETWEEN_LINES


class _Bars:
    """One bar at a time: that of the latest task."""

    def __init__(self, display: bars.Progress) -> None:
        self._display, self._task, self._bar = display, "", display.add_task("", total=None)

    def __call__(self, task: str, done: int, total: int) -> None:
        if task != self._task:
            self._task = task
            self._display.reset(self._bar, description=task, completed=done, total=total)
        self._display.update(self._bar, completed=done, total=total, visible=done < total)


@contextmanager
def reporting() -> Iterator[Progress]:
    """Show the packages' log messages, and yield a place to report progress."""
    console = Console(stderr=True)
    handler = _Messages(console)
    loggers = [
        logging.getLogger(f"musigain{end}") for end in ("", "_labels", "_distributed", "_jobs")
    ]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    columns = bars.SpinnerColumn(), *bars.Progress.get_default_columns()
    event.register("numba:compile", compiling := _Compiling(console))
    try:
        if console.is_terminal:
            display = bars.Progress(*columns, console=console, transient=True)
            with display, on_forced_exit(display.stop):  # it has hidden the cursor
                yield _Bars(display)
        else:
            yield _Lines(console, compiling)
    finally:
        event.unregister("numba:compile", compiling)
        for logger in loggers:
            logger.removeHandler(handler)
