"""Sending a command to a Ray cluster. Its job file travels as the data of a small package."""

PACKAGE, JOB_FILE = "musigain_submitted_job", "job.yaml"
