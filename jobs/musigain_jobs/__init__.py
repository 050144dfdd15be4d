"""The command line, job files, and the stages of a job."""
