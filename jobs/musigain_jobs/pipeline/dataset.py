"""What `run` and `compare` learn from: a graph, the nodes to rank, and perhaps the user's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.labelling.labels import ranked_nodes
from musigain.ranking.targets import Targets, check_count, make_targets
from musigain.readers.files import read_sheet
from musigain.readers.sheet import Sheet
from musigain.storage.metadata import describe
from musigain.training.batches import sampler_class
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.tally import fingerprint


@dataclass(frozen=True)
class RankingDataset:
    job: Job
    graph: Graph
    nodes: Array
    given: Sheet | None

    @classmethod
    def read(cls, job: Job, may_be_gone: Sequence[str] = ()) -> "RankingDataset":
        """Read and check all inputs, so that a fault shows before any work."""
        job.refuse("Ranking", "task", "features_file", "pairs_file", "values")
        graph = stages.read(job, may_be_gone)
        job = replace(job, hide=stages.still_there(graph, job.hide, may_be_gone))
        if not job.target:
            raise InputError(
                f"Name the type to rank with --target: {', '.join(graph.node_types.names)}."
            )
        nodes = ranked_nodes(graph, job.target, job.hide)
        check_count(len(nodes), as_tuple(job.target))
        sampler_class(job.training.sampler)
        given = read_sheet(job.location("labels_file"), job.text) if job.labels_file else None
        return cls(job, graph, nodes, given)

    def key(self, *more: object) -> str:
        """A digest of all that decides the result, which the cluster and the workers do not."""
        job, given = self.job, None if self.given is None else self._targets(self.given)
        about = repr((job.part(Settings), as_tuple(job.target), as_tuple(job.hide), *more))
        return fingerprint(
            self.graph.fingerprint,
            about,
            *((given.nodes, given.label, given.other_label) if given else ()),
        )

    def label(self, runtime: Runtime) -> tuple[pa.Table, Targets]:
        if self.given is None:
            labels = stages.compute_labels(self.graph, self.job, runtime, of_all_types=True)
            return labels, self._targets(Sheet.of(labels, "the labels"))
        targets = self._targets(self.given)
        if targets.labelling:  # `musigain label` wrote them, for this graph
            return self.given.table, targets
        columns = self.graph.identify(targets.nodes) | {
            "label": targets.label,
            "rank": targets.rank,
        }
        table = pa.table(columns).take(np.lexsort((targets.rank, targets.group)))
        summary = f"The user's own, from {self.given.source}."
        return describe(table, graph=self.graph.fingerprint, summary=summary), targets

    def _targets(self, labels: Sheet) -> Targets:
        return make_targets(self.graph, labels, self.nodes, self.job.part(Settings))
