"""Halt training at chosen steps, so that a test strikes exactly there on a machine of any speed.

As a program, `FOLDER STEP ARGS...` is the command line with one such halt.
"""

import signal
import sys
import time
from pathlib import Path

from musigain.training.loop import fit
from musigain.training.team import Team
from musigain_jobs.__main__ import main
from musigain_jobs.pipeline import fitting

SECONDS_TO_BE_KILLED = 120


def halting_fit(folder, *halts):
    """`fit`, which logs its steps in `folder`, and waits when it first reaches one of `halts`."""
    file = folder / "steps"

    # Ray's workers cannot import this module, so what they run calls nothing else in it.
    def halting(problem, key, journal, progress, **options):
        def after_step(task, done, total):
            if Team.current().rank == 0:
                with file.open("a") as log:
                    print(done, file=log)
                if done in halts and file.read_text().split().count(str(done)) == 1:
                    for _ in range(SECONDS_TO_BE_KILLED * 10):
                        progress(task, done, total)  # the driver hears only some of these
                        time.sleep(0.1)
                    raise TimeoutError(f"Nothing stopped the worker at step {done}.")
            progress(task, done, total)

        return fit(problem, key, journal, after_step, **options)

    return halting


def steps_taken(folder):
    file = folder / "steps"
    return list(map(int, file.read_text().split())) if file.exists() else []


def halting_command(folder, step, *args):
    return [sys.executable, __file__, *map(str, (folder, step, *args))]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    fitting.fit = halting_fit(Path(sys.argv.pop(1)), int(sys.argv.pop(1)))
    main()
