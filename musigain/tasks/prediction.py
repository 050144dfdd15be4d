"""From a graph and a task to predictions, embeddings and measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from musigain.errors import InputError
from musigain.features.space import FeatureSpace
from musigain.graph import Graph, Names, Types, as_tuple, text_bytes
from musigain.labelling import describe
from musigain.plots import Plot, scatter
from musigain.presets import TASK_ENCODER, preset_settings
from musigain.readers.objects import as_sheet
from musigain.scoring.layers import Watch, score_nodes
from musigain.scoring.partition import default_parts, partition
from musigain.scoring.shards import Whole
from musigain.settings import Settings
from musigain.tasks import edges, graphs, links, nodes
from musigain.tasks.posing import Given, Posed
from musigain.training.checkpoint import Course
from musigain.training.loop import Fit, fit, fit_once, new_network
from musigain.training.problem import Problem, View
from musigain.training.splits import SPLITS, TEST, VALIDATION
from musigain_labels import Runtime
from musigain_labels.compiled import Array
from musigain_labels.tally import fingerprint

MOST_POINTS, PERPLEXITY = 1500, 30  # of t-SNE

# How each task is posed, and which fields of `Given` it reads.
TASKS = {
    "node-classification": (nodes.pose, {"labels", "target"}),
    "link-prediction": (links.pose, {"pairs"}),
    "edge-classification": (edges.pose, {"labels"}),
    "graph-regression": (graphs.pose, {"labels", "target", "values"}),
}


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    predictions: pa.Table
    embeddings: pa.Table  # of nodes or, in graph regression, of graphs
    metrics: dict[str, Any]
    _points: Array
    _kinds: list[str] | Array
    _legend: str

    def __repr__(self) -> str:
        return f"Prediction({len(self.predictions)} rows, test={self.metrics.get('test')})"

    def tsne(self) -> Plot:
        """The embeddings in two dimensions. Its `svg` is the picture."""
        from sklearn.manifold import TSNE

        perplexity = min(PERPLEXITY, (len(self._points) - 1) / 3)
        flat = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=0)
        caption = (
            f"t-SNE of {len(self._points):,} embeddings. An edge or a graph has its nodes' mean."
        )
        return scatter(caption, flat.fit_transform(self._points), self._kinds, self._legend)


def predict(
    graph: Graph,
    task: str,
    labels: Any = None,
    *,
    target: Names = (),
    pairs: Any = None,
    values: Names = (),
    encoder: str = TASK_ENCODER,
    runtime: Runtime | None = None,
    **options: Any,
) -> Prediction:
    """Train an encoder on one of `TASKS`, and predict for every example, labelled or not.

    The options change the task's `Settings`, as in `seed=1, training={"test": 0.4}`.
    """
    settings = preset_settings("default", encoder, task).updated(options)
    given = gather(task, labels, target, pairs, values)
    return solve(pose(graph, task, given, settings), settings, runtime or Runtime())


def gather(task: str, labels: Any, target: Names, pairs: Any, values: Names) -> Given:
    given = Given(
        None if labels is None else as_sheet(labels, "the labels"),
        as_tuple(target),
        None if pairs is None else as_sheet(pairs, "the pairs"),
        as_tuple(values),
    )
    for name, value in given._asdict().items():
        if value not in (None, ()) and name not in TASKS[task][1]:
            raise InputError(f"{task} has no use for `{name}`. Leave it out.")
    return given


def pose(graph: Graph, task: str, given: Given, settings: Settings) -> Posed:
    return TASKS[task][0](graph, given, settings)


def key_of(posed: Posed, settings: Settings) -> str:
    """Equal only where training and its predictions would be."""
    task, texts = posed.task, map(text_bytes, posed.identity.values())
    names = [getattr(task, name, None) for name in ("classes", "names", "is_directed")]
    about = repr((type(task).__name__, settings, names))
    arrays = *task.sets, task.answer, task.split, *(array for text in texts for array in text)
    return fingerprint(about, posed.graph.fingerprint, *arrays)


def solve(
    posed: Posed, settings: Settings, runtime: Runtime, fit: Fit = fit, parts: int | None = None
) -> Prediction:
    problem, task = as_problem(posed, settings, runtime, parts), posed.task
    course = fit_once(problem, key_of(posed, settings), runtime, fit)
    network = new_network(problem, course.best_weights)
    whole = Whole.of(settings.network, *problem.view(None), problem.part, task.is_target)
    workers = runtime.workers.for_torch()
    z = score_nodes(network, whole, None, Watch(), workers, runtime.progress).astype(np.float32)
    output = task.predict(network.cpu(), torch.from_numpy(z), np.arange(len(task.split)))

    split = pa.array(SPLITS).take(pa.array(task.split, mask=task.split < 0))
    table = pa.table(posed.identity | task.columns(output.astype(np.float64)) | {"split": split})
    metrics = _metrics(posed, output, course)
    return Prediction(describe(table), _embeddings(posed, z), metrics, *_sample(posed, z))


def as_problem(
    posed: Posed, settings: Settings, runtime: Runtime, parts: int | None = None
) -> Problem:
    graph = posed.graph
    space = FeatureSpace.unfitted(graph, settings.features, settings.seed)
    space, (inputs, messages, _) = space.fit(graph, runtime)
    if posed.member_of is not None:
        inputs = inputs._replace(graph=posed.member_of)
    folds = [View(*space.encode(fold, space.survey(fold, runtime))[:2]) for fold in posed.folds]
    part = partition(
        graph, parts or default_parts(graph, runtime.workers, settings.network), runtime
    )
    return Problem(settings, space.sizes, inputs, messages, part, posed.task, folds)


def _metrics(posed: Posed, output: Array, course: Course) -> dict[str, Any]:
    task = posed.task
    metrics: dict[str, Any] = {
        "metric": task.metric,
        "examples": {name: len(task.of(split)) for split, name in enumerate(SPLITS)},
    }
    for split in (VALIDATION, TEST):
        if len(rows := task.of(split)):
            metrics[SPLITS[split]] = task.measures(output[rows], task.answer[rows])
    return metrics | {"training": course.summary()}


def _embeddings(posed: Posed, z: Array) -> pa.Table:
    if posed.member_of is None:
        identity = posed.graph.identify(np.arange(len(z)))
    else:
        identity, z = posed.identity, posed.task.sets.means(z).astype(np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(z.ravel(), z.shape[1])
    return describe(pa.table(identity | {"embedding": vectors}))


def _sample(posed: Posed, z: Array) -> tuple[Array, list[str] | Array, str]:
    sets, kinds, legend = posed.marks
    rows = np.random.default_rng(0).permutation(len(sets.sizes))[:MOST_POINTS]
    shown = [kinds.names[k] for k in kinds.codes[rows]] if isinstance(kinds, Types) else kinds[rows]
    return sets.take(rows).means(z), shown, legend
