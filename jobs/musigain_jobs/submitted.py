"""Where a submitted job starts: its command, with the job file that was shipped beside the code."""

import sys
from importlib.resources import files

MODULE, PACKAGE, JOB_FILE = "musigain_jobs.submitted", "musigain_submitted_job", "job.yaml"

if __name__ == "__main__":
    from musigain_jobs.cli import app

    (name, *rest), job_file = sys.argv[1:], files(PACKAGE) / JOB_FILE
    config = ["--config", str(job_file)] if job_file.is_file() else []
    app([name, *config, *rest], prog_name="musigain")
