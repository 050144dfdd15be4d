"""Gradient-boosted trees on the network's own features, which see no neighbour's."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from musigain.ranking.task import Labelled, Ranking
from musigain.training.problem import Problem
from musigain_labels.execution.jit import Array


def tree_scores(problem: Problem, ranking: Ranking, nodes: Array) -> Array:
    """Like the network, they correct the prior, weigh the top most, and stop on the validation nodes."""
    inputs = problem.inputs

    def features(rows: Array) -> Array:
        return np.column_stack([inputs.features[rows], inputs.node_type[rows]]).astype(np.float32)

    def examples(some: Labelled) -> tuple[Array, Array, Array]:
        return features(some.nodes), some.truth.value - inputs.prior[some.nodes], some.truth.weight

    trees = HistGradientBoostingRegressor(
        "absolute_error",
        max_iter=500,
        max_leaf_nodes=15,
        min_samples_leaf=5,
        max_features=0.3,
        early_stopping=True,
        n_iter_no_change=50,
        random_state=problem.settings.seed % 2**32,
    )
    held = dict(
        zip(("X_val", "y_val", "sample_weight_val"), examples(ranking.validation), strict=True)
    )
    trees.fit(*examples(ranking.train), **held)
    return inputs.prior[nodes] + trees.predict(features(nodes))
