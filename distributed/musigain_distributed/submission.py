"""Ray's Jobs API: ship our code and a job file, and follow the job."""

import asyncio
import logging
import shlex
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

from musigain.config.environment import environment
from musigain.errors import InputError, JobError
from musigain_distributed.preflight import package_folders

PREFIX = "musigain-"


class Jobs:
    def __init__(self, client: JobSubmissionClient) -> None:
        self._client = client

    def submit(self, module: str, arguments: list[str], package: str, files: dict[str, str]) -> str:
        """Run `module` on the cluster, with `files` shipped as a package of their own.

        Ray's `working_dir` would not do: when two nodes share a machine, Ray deletes it mid-job.
        """
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, package)).mkdir()
            for name, text in (files | {"__init__.py": ""}).items():
                (folder / name).write_text(text, "utf-8")
            # Folders, because Ray caches a wheel by its name and would run old code.
            folders = [str(path) for path in (*package_folders(), folder)]
            return self._client.submit_job(
                entrypoint=shlex.join(["python", "-m", module, *arguments]),
                submission_id=PREFIX + uuid.uuid4().hex[:12],
                runtime_env={"py_modules": folders, "excludes": ["__pycache__"]},
            )

    def all(self) -> list[JobDetails]:
        ours = (
            job
            for job in self._client.list_jobs()
            if "musigain" in job.entrypoint and job.submission_id
        )
        return sorted(ours, key=lambda job: job.start_time or 0)

    def details(self, job_id: str) -> JobDetails:
        if not (found := [job for job in self._client.list_jobs() if job.submission_id == job_id]):
            raise InputError(f"The cluster has no job {job_id!r}. `musigain status` lists them.")
        return found[0]

    def log(self, job_id: str) -> str:
        self.details(job_id)
        return self._client.get_job_logs(job_id)

    def follow(self, job_id: str, show: Callable[[str], None]) -> JobDetails:
        async def tail() -> None:
            async for text in self._client.tail_job_logs(job_id):
                show(text)

        self.details(job_id)
        asyncio.run(tail())
        return self._ended(job_id)

    def stop(self, job_id: str) -> JobDetails:
        self.details(job_id)
        self._client.stop_job(job_id)
        return self._ended(job_id)

    def _ended(self, job_id: str) -> JobDetails:
        while not (job := self._client.get_job_info(job_id)).status.is_terminal():
            time.sleep(0.5)
        return job


@contextmanager
def jobs_at(address: str) -> Iterator[Jobs]:
    """The token is Ray's own: RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token."""
    if not address.startswith(("http://", "https://")):
        raise InputError(
            f"--address must be the dashboard's URL, such as http://head:8265, not {address!r}."
        )
    for name in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.WARNING)
    try:
        # Ray lets these variables override the address that it is given.
        with environment(dict.fromkeys(("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"), address)):
            client = JobSubmissionClient(address)
        yield Jobs(client)
    except AuthenticationError:
        raise InputError(
            f"The cluster at {address} wants its token. Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN."
        ) from None
    except (OSError, RuntimeError) as error:
        raise JobError(f"No answer from Ray's Jobs API at {address}: {error}") from None
