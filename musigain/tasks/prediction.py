"""From a graph and a task to predictions, embeddings and metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from musigain.config.options import validated
from musigain.config.presets import TASK_ENCODER, preset_settings
from musigain.config.settings import Settings
from musigain.errors import InputError
from musigain.features.space import FeatureSpace
from musigain.graph import Graph, Names, Types, as_tuple
from musigain.output.plots import Plot, scatter
from musigain.partition.assignment import default_parts, partition
from musigain.partition.shards import PartitionedGraph
from musigain.readers.objects import as_sheet
from musigain.scoring.layers import LayerHook, score_nodes
from musigain.storage.metadata import describe
from musigain.tasks import edges, graphs, links, nodes
from musigain.tasks.dataset import TaskDataset, TaskInputs
from musigain.training.checkpoint import History
from musigain.training.loop import Fit, fit, fit_once, new_network
from musigain.training.problem import Problem, View
from musigain.training.splits import SPLITS, TEST, VALIDATION
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array

MOST_POINTS, PERPLEXITY = 1500, 30  # of t-SNE

# The function that makes each task's dataset, and the fields of `TaskInputs` that it reads.
TASKS = {
    "node-classification": (nodes.make_dataset, {"labels", "target"}),
    "link-prediction": (links.make_dataset, {"pairs"}),
    "edge-classification": (edges.make_dataset, {"labels"}),
    "graph-regression": (graphs.make_dataset, {"labels", "target", "values"}),
}


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    predictions: pa.Table
    embeddings: pa.Table  # of nodes or, in graph regression, of graphs
    metrics: dict[str, Any]
    _points: Array
    _colours: list[str] | Array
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
        return scatter(caption, flat.fit_transform(self._points), self._colours, self._legend)


@validated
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
    dataset = make_dataset(graph, task_inputs(task, labels, target, pairs, values), settings)
    return fit_predict(dataset, settings, runtime or Runtime())


def task_inputs(
    task: str, labels: Any = None, target: Names = (), pairs: Any = None, values: Names = ()
) -> TaskInputs:
    """Refuses an input that the task would ignore."""
    given: dict[str, Any] = {
        "labels": None if labels is None else as_sheet(labels, "the labels"),
        "target": as_tuple(target),
        "pairs": None if pairs is None else as_sheet(pairs, "the pairs"),
        "values": as_tuple(values),
    }
    for name, value in given.items():
        if value not in (None, ()) and name not in TASKS[task][1]:
            raise InputError(f"{task} has no use for `{name}`. Leave it out.")
    return TaskInputs(task, **given)


def make_dataset(graph: Graph, inputs: TaskInputs, settings: Settings) -> TaskDataset:
    return TASKS[inputs.task][0](graph, inputs, settings)


def fit_predict(
    dataset: TaskDataset,
    settings: Settings,
    runtime: Runtime,
    key: str | None = None,
    fit: Fit = fit,
    parts: int | None = None,
) -> Prediction:
    """`key` is `dataset.key(settings)`, for a caller that has already computed it."""
    problem, task = as_problem(dataset, settings, runtime, parts), dataset.task
    history = fit_once(problem, key or dataset.key(settings), runtime, fit)
    network = new_network(problem, history.best_weights)
    partitioned = PartitionedGraph.of(
        settings.network, *problem.view(None), problem.part, task.is_target
    )
    workers = runtime.workers.for_torch()
    z = score_nodes(network, partitioned, None, LayerHook(), workers, runtime.progress)
    z = z.astype(np.float32)  # [nodes, width]
    output = task.predict(network.cpu(), torch.from_numpy(z), np.arange(len(task.split)))

    split = pa.array(SPLITS).take(pa.array(task.split, mask=task.split < 0))
    table = pa.table(dataset.identity | task.columns(output.astype(np.float64)) | {"split": split})
    metrics = _metrics(dataset, output, history)
    return Prediction(describe(table), _embeddings(dataset, z), metrics, *_plot_sample(dataset, z))


def as_problem(
    dataset: TaskDataset, settings: Settings, runtime: Runtime, parts: int | None = None
) -> Problem:
    graph = dataset.graph
    space = FeatureSpace.unfitted(graph, settings.features, settings.seed)
    space, (inputs, messages, _) = space.fit(graph, runtime)
    if dataset.member_of is not None:
        inputs = inputs._replace(graph=dataset.member_of)
    folds = [View(*space.encode(fold, space.survey(fold, runtime))[:2]) for fold in dataset.folds]
    part = partition(
        graph, parts or default_parts(graph, runtime.workers, settings.network), runtime
    )
    return Problem(settings, space.sizes, inputs, messages, part, dataset.task, folds)


def _metrics(dataset: TaskDataset, output: Array, history: History) -> dict[str, Any]:
    task = dataset.task
    metrics: dict[str, Any] = {
        "metric": task.metric,
        "examples": {name: len(task.rows_in(split)) for split, name in enumerate(SPLITS)},
    }
    for split in (VALIDATION, TEST):
        if len(rows := task.rows_in(split)):
            metrics[SPLITS[split]] = task.metrics(output[rows], task.label[rows])
    return metrics | {"training": history.summary()}


def _embeddings(dataset: TaskDataset, z: Array) -> pa.Table:
    if dataset.member_of is None:
        identity = dataset.graph.identify(np.arange(len(z)))
    else:
        identity, z = dataset.identity, dataset.task.sets.means(z).astype(np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(z.ravel(), z.shape[1])
    return describe(pa.table(identity | {"embedding": vectors}))


def _plot_sample(dataset: TaskDataset, z: Array) -> tuple[Array, list[str] | Array, str]:
    sets, colours, legend = dataset.plot_points
    rows = np.random.default_rng(0).permutation(len(sets.sizes))[:MOST_POINTS]
    shown = (
        [colours.names[k] for k in colours.codes[rows]]
        if isinstance(colours, Types)
        else colours[rows]
    )
    return sets.take(rows).means(z), shown, legend
