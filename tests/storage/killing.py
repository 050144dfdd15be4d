"""Act as if the process were killed: from some point on, nothing more reaches the storage."""

from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from musigain.storage.location import Location


class Killed(BaseException):
    pass


@contextmanager
def killed_after(steps, counts=lambda location: True):
    """A step is a write, move or deletion of a location that `counts`."""
    kill = SimpleNamespace(has_struck=False, steps_left=steps)

    def mortal(change):
        def attempt(location, *args):
            kill.steps_left -= bool(counts(location))
            if kill.steps_left < 0:
                kill.has_struck = True
                raise Killed
            change(location, *args)

        return attempt

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("write", "move", "delete"):
            patch.setattr(Location, name, mortal(getattr(Location, name)))
        yield kill
