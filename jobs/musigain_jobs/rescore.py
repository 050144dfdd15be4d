"""`musigain rescore`: for each catalogue, claim its store, run its night, and write its status."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from musigain.errors import InputError
from musigain.readers.content import split_name
from musigain.storage import Location
from musigain_jobs.claim import claim
from musigain_jobs.endings import BAD_INPUT, DONE, DRIFTED, EXPECTED, FAILED, REFUSED, ending
from musigain_jobs.job import Job
from musigain_jobs.night import Outcome, run_night
from musigain_jobs.store import Store
from musigain_labels.runtime import Progress

log = logging.getLogger(__name__)

WORST_FIRST = (FAILED, BAD_INPUT, REFUSED, DRIFTED, DONE)


def rescore_job(job: Job, force: bool, progress: Progress) -> tuple[int, str]:
    """The exit status, and a summary."""
    if not job.nightly.each:
        outcome = _rescore(job, force, progress)
        return outcome.exit_status, outcome.summary
    root, statuses, summaries = job.location("out"), {}, []
    with noting_failure(root):
        for name, catalogue in _named(job.locations("catalogue")).items():
            own = replace(
                job,
                catalogue=catalogue.shown,
                out=(root / name).shown,
                nightly=replace(job.nightly, each=False),
            )
            try:
                status, exit_status, summary = _rescore(own, force, progress)
            except EXPECTED as error:  # one broken export must not hold back the others
                status, exit_status, summary = ending(error)
                log.warning("%s: %s", name, summary)
            statuses[name] = status, exit_status
            summaries.append(f"== {name} ==\n{summary}")
    status, exit_status = min(statuses.values(), key=lambda pair: WORST_FIRST.index(pair[1]))
    Store(root).write_status(
        status, exit_status, "; ".join(f"{name}: {how}" for name, (how, _) in statuses.items())
    )
    return exit_status, "\n\n".join(summaries)


def _named(catalogues: list[Location]) -> dict[str, Location]:
    named: dict[str, Location] = {}
    for catalogue in catalogues:
        name = (
            catalogue.name
            if catalogue.is_folder()
            else catalogue.name[: len(split_name(catalogue)[0])]
        )
        if name in named:
            raise InputError(
                f"{named[name]} and {catalogue} would share the store {name!r}. Rename one."
            )
        named[name] = catalogue
    return named


def _rescore(job: Job, force: bool, progress: Progress) -> Outcome:
    store = Store(job.location("out"))
    with ExitStack() as stack:
        confirm = stack.enter_context(claim(store.work))
        stack.enter_context(noting_failure(store.root))
        # A job that is killed outright must not leave last night's success standing.
        store.write_status("running", None, "If no job is running, this one was killed.")
        outcome = run_night(job, store, force, confirm, progress)
        if job.nightly.keep:
            store.prune(job.nightly.keep)
        store.write_status(*outcome)
    return outcome


@contextmanager
def noting_failure(root: Location | str | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with suppress(OSError, InputError):
            if root:
                Store(Location.of(root)).write_status(*ending(error))
        raise
