"""Check a job here, and write it out so that it means the same on a cluster."""

import logging
import os
from dataclasses import replace

from musigain.errors import InputError
from musigain.graph import as_tuple
from musigain.storage.location import Location
from musigain_jobs.job import PATHS, Job

log = logging.getLogger(__name__)


def job_file(command: str, job: Job) -> str:
    _check(command, job)
    # The job runs on the cluster that it is submitted to.
    return replace(job, cluster=replace(job.cluster, address=None)).to_yaml()


def _check(name: str, job: Job) -> None:
    needed = {"inspect": ["catalogue"], "export": ["out"]}.get(name, ["catalogue", "out"])
    for option in needed:
        job.locations(option)
    if name in ("run", "compare") and not (job.target or job.task):
        raise InputError("Name the type to rank with --target.")
    for option in (option for option in PATHS if option != "out"):
        for path in (path for path in as_tuple(getattr(job, option)) if "://" not in path):
            if Location.of(path).exists():
                continue
            if not os.path.isabs(path):
                raise InputError(
                    f"{path} does not exist. For a path that only the cluster sees, start at /."
                )
            log.info("%s is not on this machine, so the cluster has to have it.", path)
