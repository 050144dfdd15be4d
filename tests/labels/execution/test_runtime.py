from threading import Event

import pytest

from musigain_labels import Threads


def test_an_interrupt_drops_the_queued_tasks():
    threads, release, ran = Threads(1), Event(), []

    def calls():
        yield release.wait, 60
        yield ran.append, "queued"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        next(threads.starmap(lambda function, argument: function(argument), calls()))
    release.set()
    threads.get(*threads.submit(ran.append, "later"))
    assert ran == ["later"]
