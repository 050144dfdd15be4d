"""`musigain predict`: node or edge classification, link prediction, or graph regression."""

from typing import Any

from musigain.config.memory import memory_needed
from musigain.config.presets import TASKS
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph
from musigain.output.export import as_csv
from musigain.readers.annotations import with_sparse_features
from musigain.readers.files import read_sheet
from musigain.readers.sheet import Sheet
from musigain.storage.journal import FolderJournal
from musigain.tasks.dataset import TaskInputs
from musigain.tasks.prediction import fit_predict, make_dataset, task_inputs
from musigain.training.batches import sampler_class
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_jobs.pipeline.fitting import fit_on
from musigain_jobs.report import pages
from musigain_jobs.results.claim import claim
from musigain_jobs.results.folder import FORMAT_VERSION, ResultFolder, spare_inputs
from musigain_labels.execution.runtime import Progress

TABLES = ("predictions.parquet", "predictions.csv", "embeddings.parquet")
FILES = (*TABLES, "tsne.svg", "metrics.json", "report.html")
INPUTS = ("labels_file", "features_file", "pairs_file")


def predict_job(job: Job, overwrite: bool, progress: Progress) -> dict[str, Any]:
    if job.task is None:
        raise InputError(f"Name the task with --task: {', '.join(TASKS)}.")
    folder, settings = ResultFolder(job.location("out"), FILES), job.part(Settings)
    files = [job.location(name) for name in INPUTS if getattr(job, name)]
    spare_inputs([folder.root / name for name in TABLES], files + job.locations("catalogue"))
    graph, inputs = read_task(job, job.task)
    dataset, root = make_dataset(graph, inputs, settings), folder.root
    key = dataset.key(settings)
    with claim(folder.work) as confirm:
        if folder.holds(key, overwrite):
            return (root / "metrics.json").read_json()
        journal = FolderJournal(folder.work / "journal")
        memory = memory_needed(graph.size, settings, 1 + len(dataset.folds))
        with stages.start(job.cluster, journal, memory, progress) as runtime:
            fit = fit_on(runtime.workers, folder, key)
            result = fit_predict(dataset, settings, runtime, key, fit, job.cluster.partitions)
        progress("Drawing the t-SNE plot", 0, 1)
        about = {"format_version": FORMAT_VERSION, "task": job.task, "encoder": job.encoder}
        metrics, tsne = about | result.metrics, result.tsne()
        report = pages.prediction_page(job, graph, metrics, tsne)
        with folder.publishing(key, job.to_yaml(), confirm) as draft:
            (draft / "report.html").write(report.encode())
            (draft / "predictions.parquet").write_parquet(result.predictions)
            (draft / "predictions.csv").write(as_csv(result.predictions))
            (draft / "embeddings.parquet").write_parquet(result.embeddings)
            (draft / "tsne.svg").write(tsne.svg)
            (draft / "metrics.json").write_json(metrics)
        journal.prune()
    return metrics


def read_task(job: Job, task: str) -> tuple[Graph, TaskInputs]:
    def sheet(name: str) -> Sheet | None:
        return read_sheet(job.location(name), job.text) if getattr(job, name) else None

    job.refuse("A task", "hide", "start_from")
    sampler_class(job.training.sampler)
    labels, features, pairs = map(sheet, INPUTS)
    inputs, graph = task_inputs(task, labels, job.target, pairs, job.values), stages.read(job)
    return graph if features is None else with_sparse_features(graph, features), inputs
