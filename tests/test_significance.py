import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from labelgap.algorithms import significance
from labelgap.algorithms.label_statistics import label_dependence, mean_imbalance


def test_friedman_on_a_worked_example():
    # Rank sums 5, 8 and 11 give 12 / (4·3·4) · 210 − 3·4·4 = 4.5, and p = exp(−4.5 / 2).
    scores = np.array([[9, 5, 1], [9, 5, 1], [9, 1, 5], [5, 9, 1]]) / 10
    assert list(significance.average_ranks(scores)) == [1.25, 2, 2.75]
    assert significance.friedman(scores) == approx((4.5, np.exp(-2.25)))
    for too_little in (scores[:1], scores[:, :2], np.ones((5, 3))):
        assert significance.friedman(too_little) is None


def test_rounding_decides_no_rank():
    assert list(significance.average_ranks(np.array([[0.1 + 0.2, 0.3]]))) == [1.5, 1.5]


@pytest.mark.parametrize(("n_methods", "q"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_the_critical_difference_has_demsars_values(n_methods, q):
    expected = q * np.sqrt(n_methods * (n_methods + 1) / (6 * 14))
    assert significance.critical_difference(14, n_methods) == approx(expected, rel=1e-3)


def test_signed_ranks_need_six_datasets():
    assert significance.over_datasets(np.arange(1.0, 6)) == 2 / 32
    assert significance.over_datasets(np.arange(0.0, 7)) == 2 / 64
    assert significance.over_datasets(np.zeros(8)) == 1


def test_the_corrected_t_test_shrinks_the_plain_statistic():
    leads = np.array([0.02, 0.01, 0.03, -0.005, 0.015])
    t = stats.ttest_1samp(leads, 0).statistic / np.sqrt(1 + 5 * 0.2 / 0.8)
    assert significance.over_splits(leads, 0.2) == approx(2 * stats.t.sf(t, 4))
    assert significance.over_splits(np.zeros(3), 0.2) == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.5))
def test_holm_rejects_what_its_steps_reject(p_values, level):
    n_rejected = 0
    for step, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - step) > level:
            break
        n_rejected += 1
    rejected = np.array(p_values)[significance.holm(np.array(p_values)) <= level]
    assert sorted(rejected) == sorted(p_values)[:n_rejected]


def test_label_dependence_uses_the_rows_where_both_labels_are_known():
    rng = np.random.default_rng(0)
    Y = (rng.random((400, 4)) < [0.4, 0.1, 0.5, 0.002]).astype(float)
    Y[:, 1] = np.maximum(Y[:, 1], Y[:, 0])
    Y[rng.random(Y.shape) < 0.3] = np.nan
    sizes, dependent = [], []
    for pair in ([0, 1], [0, 2], [1, 2]):
        first, second = Y[~np.isnan(Y[:, pair]).any(axis=1)][:, pair].T
        table = stats.contingency.crosstab(first, second).count
        sizes.append(abs(stats.pearsonr(first, second).statistic))
        dependent.append(stats.chi2_contingency(table, correction=False).pvalue < 0.01)
    assert label_dependence(Y) == approx((3, np.mean(sizes), np.mean(dependent)))
    assert label_dependence(Y[:, :1]).n_pairs == 0


def test_mean_imbalance():
    Y = np.array([[1, 1, 0], [1, 0, 0], [np.nan, 0, 0], [1, 0, np.nan]])
    assert mean_imbalance(Y) == (1 + 4) / 2
