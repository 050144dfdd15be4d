import numpy as np
import pytest
from scipy.stats import spearmanr

from musigain.ranking.metrics import (
    bridges_found,
    evaluate,
    ndcg,
    rank_error_by_degree,
    spearman,
    top_accuracy,
)


def test_a_pick_counts_if_it_ties_with_the_last_of_the_top():
    label, order = np.array([9, 5, 5 + 1e-12, 1, 0.0]), np.arange(5)
    assert top_accuracy(np.array([5, 4, 0, 0, 0.0]), label, order, 0.4) == 1
    assert top_accuracy(np.array([5, 0, 0, 4, 0.0]), label, order, 0.4) == 0.5


def test_tied_scores_break_by_hash_and_not_by_row():
    label = np.arange(40.0)[::-1]
    measures = evaluate(np.zeros(40), label, np.arange(40)[::-1], np.ones(40))
    assert measures["top_5"] == 0
    assert measures["spearman"] is None


def test_ndcg_and_spearman():
    score, label = np.array([1, 2, 3, 3.0]), np.array([3, 0, 1, 1.0])
    expected = (1 + 1 / np.log2(3) + 3 / np.log2(5)) / (3 + 1 / np.log2(3) + 1 / 2)
    assert ndcg(score, label, np.arange(4)) == pytest.approx(expected)
    assert spearman(score, label) == pytest.approx(spearmanr(score, label).statistic)


def test_bridges_and_rank_error_by_degree():
    label, degree = np.arange(80.0), np.repeat([1, 2, 9, 2], [70, 7, 1, 2])
    score = label.copy()
    score[[0, 79]] = 79, 0
    assert bridges_found(score, label, np.arange(80), degree) == pytest.approx(2 / 3)
    errors = rank_error_by_degree(score, label, degree)
    assert errors[:4] == [pytest.approx(79 / 80 / 70), pytest.approx(79 / 80 / 9), None, 0]
