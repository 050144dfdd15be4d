"""Restate a command line for `submit`, with absolute paths and its options in a job file."""

from typing import Any

from musigain.errors import unknown
from musigain.storage.location import Location
from musigain_jobs.cli.flags import NOT_OPTIONS, job_of
from musigain_jobs.submit import JOB_FILE
from musigain_jobs.submit.job_file import job_file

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
        files[JOB_FILE] = job_file(name, job_of(context))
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
