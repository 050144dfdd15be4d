import numpy as np

from musigain_labels import Labels, combined_labels
from musigain_labels.ranks import percentile, rank


def test_near_ties_share_a_rank_within_each_group():
    values = np.array([3, 1, 3 + 1e-12, 2, 9, -1, 0, 0])
    groups = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    assert rank(values, groups).tolist() == [1, 4, 1, 3, 1, 4, 2, 2]
    assert (8 * percentile(values, groups)).tolist() == [6, 1, 6, 3, 7, 1, 4, 4]


def test_no_tie_spans_more_than_the_tolerance():
    values = 1 + 3e-10 * np.arange(200)
    ranks = rank(values)
    assert ranks[::-1].tolist() == [1 + 4 * (place // 4) for place in range(200)]
    assert np.allclose(percentile(values), 1 - (ranks + 1) / 200)


def test_without_a_tolerance_only_equal_values_tie():
    values = 1.7e12 + np.array([0, 1, 1, 2])
    assert rank(values, tolerance=0).tolist() == [4, 2, 2, 1]
    assert rank(-values, tolerance=0).tolist() == [1, 2, 2, 4]


def test_combined_is_a_weighted_mean_of_percentiles():
    rising = Labels(np.array([1.0, 2.0]), np.zeros(2), "")
    falling = Labels(np.array([5.0, 4.0]), np.array([0, 0.1]), "")
    combined = combined_labels({"a": rising, "b": falling}, {"a": 3, "b": 1}, np.zeros(2, int))
    assert combined.label.tolist() == [0.375, 0.625]
    assert np.isnan(combined.stderr).all()
