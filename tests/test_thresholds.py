import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from labelgap import metrics
from labelgap.algorithms.thresholds import parse_threshold

TUNED = ["subset_accuracy", "hamming_loss"] + [
    f"{prefix}_{name}" for prefix in ("example", "micro", "macro") for name in ("accuracy", "f1")
]


def problem(seed, n_rows=12, n_labels=4):
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, n_labels)) < 0.4).astype(float)
    scores = np.round(Y + rng.normal(size=Y.shape), 1)
    Y[rng.random(Y.shape) < 0.25] = np.nan
    return Y, scores


def predict(threshold, scores, allowed=None):
    """Apply a rule that must not ask for out-of-fold scores."""
    scores, rule = np.array(scores), parse_threshold(threshold)
    allowed = np.ones(scores.shape[1], dtype=bool) if allowed is None else np.array(allowed)
    cut = rule.cut(0.5, np.ones(scores.shape), lambda: pytest.fail("scores were asked for"))
    return rule.apply(scores, cut, allowed).tolist()


def tune(threshold, Y, scores):
    return parse_threshold(threshold).cut(0.5, np.array(Y, float), lambda: np.array(scores))


@pytest.mark.parametrize(
    ("threshold", "scores", "expected"),
    [
        (None, [0.3, 0.45, 0.1], [0, 0, 0]),
        ("default", [0.5, 0.51], [0, 1]),
        (0, [0.0, 0.1, -1], [0, 1, 0]),
        (-0.5, [-0.4, -0.6], [1, 0]),
        ("at_least_one", [0.3, 0.45, 0.1], [0, 1, 0]),
        ("at_least_one", [0.6, 0.7, 0.1], [1, 1, 0]),
        ("at_least_one", [0.2, 0.2], [1, 0]),
        ("top_2", [0.2, 0.7, 0.2, 0.1], [1, 1, 0, 0]),
        ("top_10", [0.2, 0.1], [1, 1]),
    ],
)
def test_untuned_rules(threshold, scores, expected):
    assert predict(threshold, [scores]) == [expected]


@pytest.mark.parametrize("threshold", [None, -1.0, "top_1", "top_2", "at_least_one"])
def test_a_label_that_is_not_allowed_gives_way(threshold):
    assert predict(threshold, [[0.9, 0.6]], [False, True]) == [[0, 1]]
    assert predict(threshold, [[0.9, 0.6]], [False, False]) == [[0, 0]]


@given(st.integers(0, 1000), st.integers(1, 6))
def test_top_k_equals_a_stable_sort(seed, k):
    scores = np.random.default_rng(seed).integers(3, size=(8, 6)) / 2
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    assert_array_equal(predict(f"top_{k}", scores), ranks < k)


@pytest.mark.parametrize("name", TUNED)
@pytest.mark.parametrize("seed", range(6))
def test_no_cut_beats_the_tuned_one(name, seed):
    Y, scores = problem(seed)
    Y[:, 0] *= seed % 2
    allowed, rule = (Y == 1).any(axis=0), parse_threshold(name)
    sign = 1 if metrics.METRICS[name].higher_is_better else -1

    def quality(cut):
        return sign * getattr(metrics, name)(Y, rule.apply(scores, cut, allowed))

    best = max(map(quality, [-np.inf, *np.unique(scores)]))
    assert quality(tune(name, Y, scores)) == pytest.approx(best)


@pytest.mark.parametrize("name", ["f1", "accuracy"])
def test_each_label_gets_its_best_cut_unless_it_has_few_positives(name):
    Y, scores = problem(0, n_rows=60)
    scores += np.arange(4)
    Y[:, 2:], Y[:2, 2] = 0, 1
    cuts, measure = tune(f"per_label_{name}", Y, scores), getattr(metrics, f"micro_{name}")
    for j in (0, 1):
        best = max(measure(Y[:, j], scores[:, j] > cut) for cut in [-np.inf, *scores[:, j]])
        assert measure(Y[:, j], scores[:, j] > cuts[j]) == pytest.approx(best)
    assert_array_equal(cuts[2:], tune(f"macro_{name}", Y, scores))


@pytest.mark.parametrize("name", [*TUNED, "per_label_f1"])
def test_scores_of_unknown_cells_do_not_move_the_cut(name):
    Y, scores = problem(1, n_rows=40)
    assert_array_equal(tune(name, Y, np.where(np.isnan(Y), 0.33, scores)), tune(name, Y, scores))


def test_the_cut_lies_midway_and_parts_adjacent_floats():
    assert tune("micro_f1", [[1], [0]], [[0.3], [0.1]]) == pytest.approx(0.2)
    low = np.nextafter(1.0, 2)
    assert tune("micro_f1", [[1], [0]], [[np.nextafter(low, 2)], [low]]) == low


def test_predicting_all_or_nothing_gives_a_finite_cut():
    assert 0 < tune("micro_f1", [[1], [1]], [[0.3], [0.1]]) < 0.1
    assert tune("hamming_loss", [[0], [0], [1]], [[0.9], [0.8], [0.1]]) == 0.9


def test_without_a_positive_the_own_cut_stays():
    assert tune("per_label_f1", [[0], [np.nan]], [[0.9], [0.1]]) == 0.5


@pytest.mark.parametrize(
    "value", ["top_0", "top_", "top_2x", "f1", "micro_recall", "0.5", True, np.nan, np.inf, [0.5]]
)
def test_bad_values_get_the_list_of_choices(value):
    with pytest.raises(ValueError, match=r"threshold must be.*'at_least_one'.*'per_label_f1'"):
        parse_threshold(value)
