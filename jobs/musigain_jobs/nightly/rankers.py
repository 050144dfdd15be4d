"""The two ways to rank a night: by a stored model, or by fresh labels."""

from dataclasses import asdict, replace

import pyarrow as pa

from musigain.config.settings import LabelSettings, Settings
from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.nightly.audit import Verdict, audit
from musigain.nightly.changes import Night
from musigain.ranking.model_file import ModelFile
from musigain.ranking.provenance import Provenance
from musigain.readers.options import ReadOptions
from musigain.storage.location import Location
from musigain.storage.metadata import description
from musigain_jobs.job import Job, differences
from musigain_jobs.pipeline import stages
from musigain_labels import Runtime
from musigain_labels.ranks import percentile


class ByLabels:
    model: str | None = None  # a name that comes from the model's content
    settings: Settings | None = None
    file: ModelFile | None = None
    left_out: tuple[str, ...] = ()  # in training

    def __init__(self, job: Job) -> None:
        job.refuse("Rescoring without --model", "labels_file", "task")
        if job.nightly.snapshot:
            raise InputError("A snapshot needs a model. Pass --model.")
        self.job, self.notes = job, list[str]()
        self.key = repr((job.labels, job.seed))

    def rank(self, job: Job, graph: Graph, folder: Location, runtime: Runtime) -> Night:
        labels = stages.compute_labels(graph, job, runtime)
        label, types = labels["label"], graph.node_types.codes[graph.find(labels["id"])]
        scores = labels.rename_columns({"label": "score"}).append_column("estimate", label)
        scores = scores.append_column(
            "percentile", pa.array(100 * percentile(label.to_numpy(), types))
        )
        self.notes += [description(labels)["summary"]]
        self.notes += stages.closeness_notes(labels)
        return Night(graph, scores, job.labels.measure)

    def audit(self, night: Night, runtime: Runtime) -> dict[str, Verdict]:
        return {}


class ByModel:
    """Its weights, and so torch, are loaded only when there is something to score."""

    def __init__(self, job: Job) -> None:
        self.file = ModelFile.read(job.location("model"))
        self._provenance, self.settings = self.file.provenance, self.file.settings
        if job.labels not in (LabelSettings(), self.settings.labels):
            raise InputError(
                "A model ranks by the labels that it learned. Drop --model, or the labels' options."
            )
        self.model = self.file.checksum[:12]
        self.left_out = self._provenance.left_out
        self.job, self.notes, nightly = _as_trained(job, self._provenance), list[str](), job.nightly
        self.key = repr(
            (
                self.model,
                nightly.snapshot,
                nightly.audit and (nightly.audit_sources, nightly.tolerance),
            )
        )

    def rank(self, job: Job, graph: Graph, folder: Location, runtime: Runtime) -> Night:
        from musigain.newcomers.snapshot import write_snapshot
        from musigain.ranking.model import Model

        provenance = replace(
            self._provenance,
            target=as_tuple(job.target),
            hide=as_tuple(job.hide),
            reading=graph.reading,
        )
        model = replace(Model.load(self.file), provenance=provenance)
        if job.nightly.snapshot:
            scores = write_snapshot(model, graph, folder / "snapshot", runtime)
        else:
            scores = model.score(graph, partitions=job.cluster.partitions, runtime=runtime)
        self.notes += stages.closeness_notes(scores, bool(model.calibration.slope))
        for kind, names in model.space.unseen_types(graph).items():
            self.notes.append(f"The model has not seen these {kind} types: {', '.join(names)}.")
        measure = self._provenance.labelling or {"metric": f"the labels of the model {self.model}"}
        return Night(graph, scores, measure, model.calibration.error)

    def audit(self, night: Night, runtime: Runtime) -> dict[str, Verdict]:
        nightly = self.job.nightly
        if not (nightly.audit and self._provenance.labelling):
            why = "it learned your own labels" if nightly.audit else "that is turned off"
            self.notes.append(f"The model was not audited, since {why}.")
            return {}
        rules = nightly.audit_sources, nightly.tolerance, self.job.seed
        return audit(night.graph, night.scores, self._provenance, *rules, runtime)


def _as_trained(job: Job, provenance: Provenance) -> Job:
    """What the job leaves open is read and ranked as in training. What it leaves out is added."""
    trained = ReadOptions().updated(provenance.reading)
    if job.table or job.tables:  # a new mapping replaces the old one whole
        trained = replace(trained, table=None, tables={})
    reading = trained.updated(differences(asdict(job.part(ReadOptions)), asdict(ReadOptions())))
    excluded = as_tuple([*as_tuple(provenance.reading.get("exclude")), *as_tuple(job.exclude)])
    hidden = as_tuple([*provenance.hide, *as_tuple(job.hide)])
    job = replace(job, **vars(reading))
    return replace(job, exclude=excluded, hide=hidden, target=job.target or provenance.target)
