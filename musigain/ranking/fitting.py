"""From a graph and its labels to a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from musigain.config.options import validated
from musigain.config.presets import preset_settings
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.graph.census import Census
from musigain.ranking.calibration import Calibration
from musigain.ranking.loss import Truth
from musigain.ranking.metrics import top_accuracy
from musigain.ranking.model import Model
from musigain.ranking.other_types import with_other_types
from musigain.ranking.provenance import Provenance
from musigain.ranking.targets import Scale, Targets, make_targets, standardise
from musigain.ranking.task import Labelled, Ranking
from musigain.readers.objects import as_sheet
from musigain.training.checkpoint import History, as_arrays
from musigain.training.loop import Fit, fit, fit_once, new_network
from musigain.training.problem import Problem
from musigain.training.splits import TRAIN, VALIDATION
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.execution.tally import fingerprint


@dataclass(frozen=True)
class Preparation:
    """The problem to train on, and what it takes to make a model of the result."""

    graph: Graph
    targets: Targets
    space: FeatureSpace
    encoded: Encoded
    scale: Scale
    problem: Problem

    @property
    def ranking(self) -> Ranking:
        assert isinstance(self.problem.task, Ranking)
        return self.problem.task

    @property
    def key(self) -> str:
        """A digest of all that decides training, so that no checkpoint is resumed by mistake.

        The partition is left out, so that a job can resume on another number of workers.
        """
        targets, first = self.targets, self.problem.first_weights or {}
        about = repr((self.problem.settings, targets.types, self.scale, self.space))
        arrays = targets.nodes, targets.label, self.ranking.train.truth.value, *first.values()
        return fingerprint("training", self.graph.fingerprint, about, *arrays)

    def train(self, runtime: Runtime, fit: Fit = fit) -> History:
        return fit_once(self.problem, self.key, runtime, fit)

    def model(
        self, history: History, encoder: str = "musigain", hide: tuple[str, ...] = ()
    ) -> Model:
        network = new_network(self.problem, history.best_weights)
        graph, targets, logits = self.graph, self.targets, history.best_scores
        rows = np.searchsorted(targets.nodes, self.ranking.labelled)
        label = targets.label[rows]
        group = targets.group[rows]
        ties = graph.id_hash[targets.nodes[rows]]
        accuracy = {
            graph.node_types.names[code]: top_accuracy(
                *(a[group == code] for a in (logits, -targets.rank[rows], ties))
            )
            for code in np.unique(group)
        }
        provenance = Provenance(
            targets.types, hide, graph.reading, targets.labelling, accuracy, Census.of(graph)
        )
        slope = self.scale.deviation if targets.is_efficiency else None
        calibration = Calibration.fit(logits, label, slope, len(graph))
        return Model(
            self.problem.settings, provenance, self.space, self.scale, calibration, network, encoder
        )


def prepare(
    graph: Graph,
    targets: Targets,
    settings: Settings,
    part: Array,
    runtime: Runtime,
    start: Model | None = None,
) -> Preparation:
    """Compute features and training examples. A model to `start` from keeps its own settings."""
    space = FeatureSpace.unfitted(graph, settings.features, settings.seed)
    scale = None
    weights = None
    if start:
        if targets.is_efficiency != (start.calibration.slope is not None):
            raise InputError(
                "Only one of the old model and these labels is of efficiency, so its weights would "
                "mislead. Train from scratch."
            )
        settings = replace(
            settings, network=start.settings.network, features=start.settings.features
        )
        space, scale, weights = start.space, start.scale, as_arrays(start.network.state_dict())
    space, encoded = space.fit(graph, runtime)
    value, scale = standardise(targets, len(graph), "probes" in space.settings.groups, scale)
    is_target = np.zeros(len(graph), bool)
    is_target[graph.of_types(targets.types)] = True

    def labelled(split: int) -> Labelled:
        rows = targets.of(split)
        return Labelled(
            targets.nodes[rows], Truth.of(targets.rank[rows], value[rows], targets.group[rows])
        )

    train = labelled(TRAIN)
    if targets.is_efficiency and settings.training.other_types:
        train = with_other_types(train, targets, scale, len(graph))
    inputs = scale.with_prior(encoded.inputs)
    ranking = Ranking(is_target, train, labelled(VALIDATION), inputs.node_type, inputs.prior)
    problem = Problem(settings, space.sizes, inputs, encoded.messages, part, ranking, (), weights)
    return Preparation(graph, targets, space, encoded, scale, problem)


@validated
def train(
    graph: Graph,
    labels: Any,
    target: Names,
    *,
    preset: str = "default",
    encoder: str = "musigain",
    start_from: Model | None = None,
    runtime: Runtime | None = None,
    **options: Any,
) -> Model:
    """Train on a table of `id` and `label`, for some or all nodes of the `target` types.

    The options change the preset's `Settings`, as in `seed=1, training={"epochs": 10}`.
    """
    settings, runtime = preset_settings(preset, encoder).updated(options), runtime or Runtime()
    targets = make_targets(graph, as_sheet(labels, "the labels"), graph.of_types(target), settings)
    prepared = prepare(
        graph, targets, settings, np.zeros(len(graph), np.int32), runtime, start_from
    )
    return prepared.model(prepared.train(runtime), start_from.encoder if start_from else encoder)
