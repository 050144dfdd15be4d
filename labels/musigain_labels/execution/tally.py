"""A sum over blocks of work, added in a fixed order so that it can stop and resume anywhere."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Handle, Runtime

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 20
# Work is counted, never timed, so that results repeat. Its unit takes about a nanosecond.
BLOCK_WORK = 300_000_000  # short enough for prompt progress and interrupts


def fingerprint(*parts: Array | str | int) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = np.ascontiguousarray(part if isinstance(part, np.ndarray) else np.array(str(part)))
        digest.update(f"{data.dtype}{data.shape}".encode())
        digest.update(data.data)
    return digest.hexdigest()[:32]


def cut_by_work(work: Array) -> list[slice]:
    """Runs of consecutive items that take about BLOCK_WORK together, or more if one item does."""
    block = (np.cumsum(work) - work) // BLOCK_WORK
    starts = np.flatnonzero(np.diff(block, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*starts, len(work)])]


class Tally:
    """Sums `function(shared, block)` over `blocks`. `key` names that sum in the journal.

    The handles in `more_shared` become further arguments, before the block.
    """

    def __init__(
        self,
        task: str,
        key: str,
        function: Callable[..., Array],
        shared: Handle,
        blocks: Sequence[Any],
        runtime: Runtime,
        more_shared: Sequence[Handle] = (),
    ) -> None:
        self._task, self._key, self._runtime = task, key, runtime
        self._function, self._shared, self._blocks = function, (shared, *more_shared), blocks
        self.done: int = 0
        self.total: Array = np.zeros(())
        saved = runtime.journal and runtime.journal.load(key)
        if saved and saved["done"] <= len(blocks):
            self.done, self.total = int(saved["done"]), saved["total"]
            how_far = f"resuming with {self.done} of {len(blocks)} blocks"
            log.info("%s: %s done.", task, "already" if self.done == len(blocks) else how_far)

    def advance(self, until: int) -> Array:
        """Add the blocks before `until`, and return the sum."""
        if self.done >= until:
            return self.total
        results = self._runtime.workers.starmap(
            self._function, ((*self._shared, block) for block in self._blocks[self.done : until])
        )
        saved_at, saved_done = time.monotonic(), self.done
        self._runtime.progress(self._task, self.done, until)
        try:
            for result in results:
                # One statement, so that an interrupt cannot part the sum from its count.
                self.done, self.total = self.done + 1, self.total + result
                self._runtime.progress(self._task, self.done, until)
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved_at, saved_done = time.monotonic(), self.done
        finally:
            if self.done > saved_done:
                self._save()
        return self.total

    def _save(self) -> None:
        if self._runtime.journal:
            self._runtime.journal.save(
                self._key, {"done": np.array(self.done), "total": self.total}
            )
