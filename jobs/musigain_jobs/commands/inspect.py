"""`musigain inspect`."""

import logging
from typing import Any

import yaml

from musigain.errors import InputError
from musigain.graph import as_tuple, inspection
from musigain.readers.catalogue import UnmappedError
from musigain.readers.proposal import Proposal, propose
from musigain.storage.location import Location
from musigain_jobs.job import Job, differences
from musigain_jobs.pipeline import stages

log = logging.getLogger(__name__)


def inspect_job(job: Job, save: str | None) -> dict[str, Any]:
    """Tables without a mapping are inspected under the one that is proposed for them."""
    try:
        graph = stages.read(job)
    except UnmappedError as error:
        proposal = propose(error.sheets)
    else:
        if save:
            raise InputError("There is no mapping to propose: this catalogue reads as it is.")
        return inspection.inspect(graph)

    text = _as_job_file(proposal, job)
    facts = inspection.inspect(stages.read(job.updated(proposal.options)))
    if save:
        if (file := Location.of(save)).exists():
            raise InputError(f"{file} exists already. Choose another name for --save.")
        file.write(text.encode())
        log.info("Wrote %s. Check it, then pass it with --config.", file)
    return facts | {"proposed_job": text}


def _as_job_file(proposal: Proposal, job: Job) -> str:
    given = differences(vars(job.text), vars(Job().text))
    options = proposal.options | ({"text": given} if given else {})
    options |= {"exclude": as_tuple(job.exclude)} if job.exclude else {}
    comments = [
        "A proposed mapping. Check it, save it (or pass --save FILE), and use it with --config.",
        *proposal.hints,
    ]
    body = yaml.safe_dump(
        options, default_flow_style=None, sort_keys=False, allow_unicode=True, width=200
    )
    return "".join(f"# {comment}\n" for comment in comments) + body
