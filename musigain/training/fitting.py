"""From a graph and its labels to a model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from musigain.calibration import Calibration
from musigain.errors import InputError
from musigain.evaluation import top_accuracy
from musigain.features.space import Encoded, FeatureSpace
from musigain.graph import Graph, Names
from musigain.model import Model
from musigain.nightly.census import Census
from musigain.origin import Origin
from musigain.readers.objects import as_sheet
from musigain.settings import Settings, preset_settings
from musigain.training.checkpoint import Course, as_arrays, as_tensors, unpack_course
from musigain.training.loop import fit, new_network
from musigain.training.loss import Truth
from musigain.training.other_types import with_other_types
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
        targets, first = self.targets, self.problem.first_weights or {}
        about = repr((self.problem.settings, targets.types, self.scale, self.space))
        arrays = targets.nodes, targets.label, self.problem.train.truth.value, *first.values()
        return fingerprint("training", self.graph.fingerprint, about, *arrays)

    def train(self, runtime: Runtime, fit: Fit = fit) -> Course:
        """Run `fit`, unless the journal shows that it has already run to its end."""
        key = self.key
        if saved := runtime.journal and runtime.journal.load(key):
            course = unpack_course(saved)
            if course.is_over(self.problem.settings.training):
                log.info("Training: already done.")
                return course
            log.info("Training: resuming after epoch %d.", len(course.epochs) - 1)
        return fit(self.problem, key, runtime.journal, runtime.progress)

    def model(self, course: Course, hide: tuple[str, ...] = ()) -> Model:
        network = new_network(self.problem)
        network.load_state_dict(as_tensors(course.best_weights))
        graph, targets, logits = self.graph, self.targets, course.best_scores
        rows = np.searchsorted(targets.nodes, self.problem.labelled)
        label, group, ties = (
            targets.label[rows],
            targets.group[rows],
            graph.id_hash[targets.nodes[rows]],
        )
        accuracy = {
            graph.node_types.names[code]: top_accuracy(
                *(a[group == code] for a in (logits, label, ties))
            )
            for code in np.unique(group)
        }
        origin = Origin(
            targets.types, hide, graph.reading, targets.labelling, accuracy, Census.of(graph)
        )
        slope = self.scale.deviation if targets.is_efficiency else None
        calibration = Calibration.fit(logits, label, slope, len(graph))
        return Model(self.problem.settings, origin, self.space, self.scale, calibration, network)


def prepare(
    graph: Graph,
    targets: Targets,
    settings: Settings,
    part: Array,
    runtime: Runtime,
    start: Model | None = None,
) -> Preparation:
    """A model to `start` from brings its network, features, probes and scaling."""
    space, scale, weights = (
        FeatureSpace.unfitted(graph, settings.features, settings.seed),
        None,
        None,
    )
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
    value, scale = standardise(targets, len(graph), "probes" in settings.features.groups, scale)
    is_target = np.zeros(len(graph), bool)
    is_target[graph.of_types(targets.types)] = True

    def labelled(split: int) -> Labelled:
        rows = targets.of(split)
        return Labelled(
            targets.nodes[rows], Truth.of(targets.label[rows], value[rows], targets.group[rows])
        )

    train = labelled(TRAIN)
    if targets.is_efficiency and settings.training.other_types:
        train = with_other_types(train, targets, scale, len(graph))
    data = scale.with_prior(encoded.inputs), encoded.messages, part, is_target
    problem = Problem(settings, space.sizes, *data, train, labelled(VALIDATION), weights)
    return Preparation(graph, targets, space, encoded, scale, problem)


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
    return prepared.model(prepared.train(runtime))
