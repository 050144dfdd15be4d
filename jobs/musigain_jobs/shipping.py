"""Check a command here, and restate it so that it means the same on a cluster."""

import logging
import os
from dataclasses import replace
from typing import Any

from musigain.errors import InputError, unknown
from musigain.graph import as_tuple
from musigain.storage import Location
from musigain_jobs.flags import NOT_OPTIONS, job_of
from musigain_jobs.job import PATHS, Job
from musigain_jobs.submitted import JOB_FILE

log = logging.getLogger(__name__)

LOCAL_ONLY = ("submit", "status", "logs", "stop")
PATH_KINDS = ("FILE", "DIR", "RUN", "STORE")  # as --help shows them


def pack(root: Any, arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """The arguments to run there, and the job file, if it has one. `root` is the parser's context."""
    name, *rest = arguments[1:] if arguments[0] == "musigain" and arguments[1:] else arguments
    known = {
        name: parser for name, parser in root.command.commands.items() if name not in LOCAL_ONLY
    }
    if name not in known:
        raise unknown("command to submit", name, known)
    context, words, files = known[name].make_context(name, rest, root), [name], {}
    parameters = known[name].params
    if "config" in context.params:
        job = job_of(context)
        _check(name, job)
        # The job runs on the cluster that it is submitted to.
        files[JOB_FILE] = replace(job, cluster=replace(job.cluster, address=None)).to_yaml()
        parameters = [parameter for parameter in parameters if parameter.name in NOT_OPTIONS]

    positional = []
    for parameter in parameters:
        value = context.params[parameter.name]
        if value is None or value is False:
            continue
        text = Location.of(value).absolute if parameter.metavar in PATH_KINDS else str(value)
        if parameter.param_type_name == "argument":
            positional.append(text)
        else:
            words.append(parameter.opts[0] if value is True else f"{parameter.opts[0]}={text}")
    return [*words, *(["--", *positional] if positional else [])], files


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
