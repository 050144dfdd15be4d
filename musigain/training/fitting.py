"""From a graph and its labels to a model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.model import Calibration, Model
from musigain.readers.objects import as_sheet
from musigain.settings import Settings, preset_settings
from musigain.training.checkpoint import Course, as_tensors, unpack_course
from musigain.training.loop import fit, new_network
from musigain.training.loss import Truth
from musigain.training.problem import Labelled, Problem
from musigain.training.targets import TRAIN, VALIDATION, Scale, Targets, make_targets, standardise
from musigain_labels import Runtime
from musigain_labels.compiled import Array
from musigain_labels.runtime import Journal, Progress
from musigain_labels.tally import fingerprint

log = logging.getLogger(__name__)

Fit = Callable[[Problem, str, Journal | None, Progress], Course]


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
    def key(self) -> str:
        """Equal only where training would be, so that no checkpoint is resumed by mistake."""
        targets = self.targets
        about = repr((self.problem.settings, targets.types, self.scale))
        return fingerprint("training", self.graph.fingerprint, about, targets.nodes, targets.label)

    def train(self, runtime: Runtime, fit: Fit = fit) -> Course:
        """Run `fit`, unless the journal shows that it has already run to its end."""
        key = self.key
        if saved := runtime.journal and runtime.journal.load(key):
            course = unpack_course(saved)
            log.info("Training: resuming after epoch %d.", len(course.epochs) - 1)
            if course.is_over(self.problem.settings.training):
                return course
        return fit(self.problem, key, runtime.journal, runtime.progress)

    def model(self, course: Course) -> Model:
        network = new_network(self.problem)
        network.load_state_dict(as_tensors(course.best_weights))
        targets, train = self.targets, self.targets.of(TRAIN)
        calibration = Calibration.fit(
            course.best_scores, targets.label[train], targets.is_efficiency, len(self.graph)
        )
        return Model(
            self.problem.settings,
            targets.types,
            self.graph.reading,
            self.space,
            self.scale,
            calibration,
            network,
        )


def prepare(
    graph: Graph, targets: Targets, settings: Settings, part: Array, runtime: Runtime
) -> Preparation:
    space, encoded = FeatureSpace.fit(graph, settings.features, settings.seed, runtime)
    value, scale = standardise(targets, len(graph), "probes" in settings.features.groups)
    is_target = np.zeros(len(graph), bool)
    is_target[graph.of_types(targets.types)] = True

    def labelled(split: int) -> Labelled:
        rows = targets.of(split)
        return Labelled(
            targets.nodes[rows], Truth.of(targets.label[rows], value[rows], targets.group[rows])
        )

    inputs = encoded.inputs._replace(prior=scale.prior(encoded.inputs.prior))
    splits = labelled(TRAIN), labelled(VALIDATION)
    problem = Problem(settings, space.sizes, inputs, encoded.messages, part, is_target, *splits)
    return Preparation(graph, targets, space, encoded, scale, problem)


def train(
    graph: Graph,
    labels: Any,
    target: Names,
    *,
    preset: str = "default",
    runtime: Runtime | None = None,
    **options: Any,
) -> Model:
    """Train on a table of `id` and `label`, for some or all nodes of the `target` types.

    The options change the preset's `Settings`, as in `seed=1, training={"epochs": 10}`.
    """
    settings, runtime = preset_settings(preset).updated(options), runtime or Runtime()
    targets = make_targets(graph, as_sheet(labels, "the labels"), graph.of_types(target), settings)
    prepared = prepare(graph, targets, settings, np.zeros(len(graph), np.int32), runtime)
    return prepared.model(prepared.train(runtime))
