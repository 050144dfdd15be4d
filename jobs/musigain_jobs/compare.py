"""`musigain compare`."""

import logging

import pyarrow as pa

from musigain.baselines.contenders import choose
from musigain.comparison import compare, summarise
from musigain.errors import InputError
from musigain.export import as_csv
from musigain.graph import as_tuple
from musigain.settings import Settings
from musigain.sizing import memory_needed
from musigain.storage import FolderJournal
from musigain_jobs import stages
from musigain_jobs.claim import claim
from musigain_jobs.job import Job
from musigain_jobs.lesson import Lesson
from musigain_jobs.outputs import ResultFolder
from musigain_jobs.report import pages
from musigain_labels.runtime import Progress

log = logging.getLogger(__name__)

PLOTS = ("accuracy.svg", "cosine.svg", "rank-error.svg")
FILES = ("results.parquet", "summary.csv", "report.html", *PLOTS)


def compare_job(job: Job, overwrite: bool, progress: Progress) -> pa.Table:
    folder, settings, against = (
        ResultFolder(job.location("out"), FILES),
        job.part(Settings),
        as_tuple(job.compare.against),
    )
    if job.encoder != "musigain":
        raise InputError(
            f"compare sets the encoder itself. Drop it, and pass --against {job.encoder}."
        )
    for contender in choose(against):
        settings.updated(contender.changes)
    lesson, root = Lesson.read(job), folder.root
    key = lesson.key(against, job.compare.seeds)
    with claim(folder.work) as confirm:
        if folder.holds(key, overwrite):
            log.info("%s is up to date.", root)
            return (root / "results.parquet").read_parquet()
        journal, memory = (
            FolderJournal(folder.work / "journal"),
            memory_needed(lesson.graph, settings),
        )
        with stages.start(job.cluster, journal, memory, progress) as runtime:
            options = {name: value for name, value in vars(settings).items() if name != "labels"}
            options |= {"seeds": job.compare.seeds, "hide": job.hide, "runtime": runtime}
            results = compare(
                lesson.graph, lesson.label(runtime)[0], job.target, against, **options
            )
        report, plots = pages.compare_page(job, lesson.graph, results)
        confirm()
        # The journal is not pruned: its trials serve any later comparison in this folder.
        with folder.publishing(key):
            (root / "results.parquet").write_parquet(results)
            (root / "summary.csv").write(as_csv(summarise(results)))
            for name, plot in zip(PLOTS, plots, strict=True):
                (root / name).write(plot.svg)
            (root / "report.html").write(report.encode())
            (root / "job.yaml").write(job.to_yaml().encode())
    log.info("Wrote %s. Open %s.", root, root / "report.html")
    return results
