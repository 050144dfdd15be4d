"""`musigain rescore`: for each catalogue, claim its store, run its night, and write its status."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from musigain.errors import DiskFullError, InputError, OutageError
from musigain.readers.content import split_name
from musigain.storage.location import Location
from musigain_jobs.exit_status import (
    BAD_INPUT,
    DONE,
    DRIFTED,
    FAILED,
    REFUSED,
    Status,
    describe_failure,
)
from musigain_jobs.interrupts import on_forced_exit
from musigain_jobs.job import Job, read_job_file
from musigain_jobs.nightly.night import run_night
from musigain_jobs.nightly.store import Store, new_or_old_store
from musigain_jobs.results.claim import Confirm, claim
from musigain_labels.execution.runtime import Progress

log = logging.getLogger(__name__)

WORST_FIRST = (FAILED, BAD_INPUT, REFUSED, DRIFTED, DONE)


def rescore_job(job: Job, force: bool, progress: Progress) -> tuple[int, str]:
    """The exit status, and a summary."""
    if not job.nightly.each:
        _, exit_status, summary = _rescore(job, force, progress)
        return exit_status, summary
    root, statuses, summaries = job.location("out"), {}, []
    parent = new_or_old_store(root)
    with _claim(parent), _keeping_status(parent):
        for name, catalogue in _named(job.locations("catalogue")).items():
            own = replace(
                job,
                catalogue=catalogue.shown,
                out=(root / name).shown,
                nightly=replace(job.nightly, each=False),
            )
            try:
                status, exit_status, summary = _rescore(own, force, progress)
            except Exception as error:  # one broken export must not hold back the others
                status, exit_status, summary = describe_failure(error)
                log.warning("%s: %s", name, summary)
            statuses[name] = status, exit_status
            summaries.append(f"== {name} ==\n{summary}")
        status, exit_status = min(statuses.values(), key=lambda pair: WORST_FIRST.index(pair[1]))
        each = "; ".join(f"{name}: {how}" for name, (how, _) in statuses.items())
        parent.write_status(status, exit_status, each)
    return exit_status, "\n\n".join(summaries)


def _named(catalogues: list[Location]) -> dict[str, Location]:
    named: dict[str, Location] = {}
    for catalogue in catalogues:
        stem = catalogue.name[: len(split_name(catalogue)[0])]
        name = catalogue.name if catalogue.is_folder() else stem
        if name in named:
            raise InputError(
                f"{named[name]} and {catalogue} would share the store {name!r}. Rename one."
            )
        named[name] = catalogue
    return named


def _rescore(job: Job, force: bool, progress: Progress) -> Status:
    store = new_or_old_store(job.location("out"))
    with _claim(store) as confirm:
        with _keeping_status(store):
            status = run_night(job, store, force, confirm, progress)
        try:
            store.write_status(*status)
            if job.nightly.keep:
                store.prune(job.nightly.keep)
        except (OSError, OutageError) as error:
            log.warning("The night stands, but the store could not be tidied up: %s", error)
    return status


@contextmanager
def _claim(store: Store) -> Iterator[Confirm]:
    with ExitStack() as stack:
        try:
            confirm = stack.enter_context(claim(store.work))
        except (DiskFullError, OutageError) as error:
            _record(store, error)
            raise
        yield confirm


@contextmanager
def _keeping_status(store: Store) -> Iterator[None]:
    try:
        # A job that is killed outright must not leave last night's success standing.
        store.write_status("running", None, "If no job is running, this one was killed.")
        with on_forced_exit(lambda: _record(store, KeyboardInterrupt())):
            yield
    except BaseException as error:
        _record(store, error)
        raise


def _record(store: Store, error: BaseException) -> None:
    with suppress(OSError, OutageError):  # the error itself is the one to report
        store.write_status(*describe_failure(error))


def note_bad_job(error: InputError, out: str | None, config: str | None) -> None:
    """Even a job whose options are faulty leaves a status, if it names its store."""
    with suppress(InputError, OSError, OutageError):
        out = out or (config and read_job_file(Location.of(config)).get("out"))
        if isinstance(out, str):
            store = new_or_old_store(Location.of(out))
            with _claim(store):
                _record(store, error)
