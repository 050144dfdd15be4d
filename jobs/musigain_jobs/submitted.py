"""Where a submitted job starts: its command, with the job file that was shipped beside the code."""

import sys
from importlib.resources import files

from musigain_jobs.__main__ import main
from musigain_jobs.submit import JOB_FILE, PACKAGE

if __name__ == "__main__":
    if (job_file := files(PACKAGE) / JOB_FILE).is_file():
        sys.argv[2:2] = ["--config", str(job_file)]
    main()
