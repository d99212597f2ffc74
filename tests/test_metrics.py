from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import metrics as reference

from labelgap import metrics

NAN = np.nan
approx = partial(pytest.approx, nan_ok=True)


@st.composite
def problems(draw):
    """Truth with gaps, scores with ties, and predictions."""
    shape = draw(array_shapes(min_dims=2, max_dims=2, max_side=7))
    choices = ([0.0, 1.0, NAN], [-1.0, 0.0, 0.25, 0.5, 2.0], [0.0, 1.0])
    return [
        draw(arrays(float, shape, elements=st.sampled_from(values), fill=st.nothing()))
        for values in choices
    ]


def random_problem(n_rows, n_labels, share=0.3, hidden=0.0):
    rng = np.random.default_rng(0)
    Y = (rng.random((n_rows, n_labels)) < share).astype(float)
    scores = np.round(Y + rng.normal(size=Y.shape), 1)
    Y[rng.random(Y.shape) < hidden] = NAN
    return Y, scores, (scores > 0.8).astype(int)


def one_by_one(Y, scores, predictions, k=3):
    options = {"precision_at_k": {"k": k}, "ndcg_at_k": {"k": k}}
    return {
        name: getattr(metrics, name)(
            Y, scores if metric.takes_scores else predictions, **options.get(name, {})
        )
        for name, metric in metrics.METRICS.items()
    }


def brute_force(Y, scores, predictions, k):
    def average(measure, lines):
        values = [measure(*line) for line in lines]
        return np.mean(values) if values else NAN

    def known(truths, outputs):
        lines = [(y[y >= 0] == 1, out[y >= 0]) for y, out in zip(truths, outputs, strict=True)]
        return [(y, out) for y, out in lines if len(y)]

    def mixed(lines):
        return [(y, s) for y, s in lines if y.any() and not y.all()]

    def auc(y, s):
        return np.mean([np.mean(value > s[~y]) for value in s[y]])

    def best(y, s):
        return y[np.lexsort((y, -s))][:k]

    def gain(y):
        return sum(hit / np.log2(rank + 2) for rank, hit in enumerate(y))

    def ratio(above, below):
        return above / below if below else 0

    rows = known(Y, scores)
    expected = {
        "one_error": average(lambda y, s: s[~y].max() >= s[y].max(), mixed(rows)),
        "coverage": average(
            lambda y, s: (s >= s[y].min()).sum() - 1, [row for row in rows if row[0].any()]
        ),
        "ranking_loss": 1 - average(auc, mixed(rows)),
        "average_precision": average(
            lambda y, s: np.mean([y[s >= value].mean() for value in s[y]]), mixed(rows)
        ),
        "micro_auc": average(auc, mixed(known([Y.ravel()], [scores.ravel()]))),
        "macro_auc": average(auc, mixed(known(Y.T, scores.T))),
        "precision_at_k": average(lambda y, s: best(y, s).mean(), mixed(rows)),
        "ndcg_at_k": average(lambda y, s: gain(best(y, s)) / gain(best(y, 1.0 * y)), mixed(rows)),
    }
    P = predictions == 1
    groups = {
        "example": known(Y, P),
        "micro": known([Y.ravel()], [P.ravel()]),
        "macro": known(Y.T, P.T),
    }
    measures = {
        "accuracy": lambda y, p: (y == p).mean(),
        "precision": lambda y, p: ratio((y & p).sum(), p.sum()),
        "recall": lambda y, p: ratio((y & p).sum(), y.sum()),
        "f1": lambda y, p: ratio(2 * (y & p).sum(), y.sum() + p.sum()),
    }
    for prefix, lines in groups.items():
        expected |= {f"{prefix}_{name}": average(f, lines) for name, f in measures.items()}
    return expected | {
        "example_accuracy": average(
            lambda y, p: ratio((y & p).sum(), (y | p).sum()), groups["example"]
        ),
        "subset_accuracy": average(lambda y, p: (y == p).all(), groups["example"]),
        "hamming_loss": average(lambda y, p: (y != p).mean(), groups["micro"]),
    }


@given(problems(), st.integers(1, 8))
def test_small_inputs_agree_with_brute_force(problem, k):
    expected = approx(brute_force(*problem, k))
    assert metrics.evaluate(*problem, k=k) == expected
    assert one_by_one(*problem, k=k) == expected


@pytest.mark.parametrize(
    ("n_rows", "n_labels", "share"), [(700, 100, 0.05), (5, 900, 0.5), (600, 2, 0.6)]
)
def test_larger_inputs_agree_with_brute_force(n_rows, n_labels, share):
    problem = random_problem(n_rows, n_labels, share, hidden=0.2)
    expected = approx(brute_force(*problem, k=3))
    assert metrics.evaluate(*problem) == expected
    assert one_by_one(*problem) == expected


def test_agreement_with_scikit_learn():
    Y, scores, P = random_problem(60, 8)
    Y[:30, :2], Y[30:, :2] = (1, 0), (0, 1)
    ours = metrics.evaluate(Y, scores, P)
    expected = {
        "average_precision": reference.label_ranking_average_precision_score(Y, scores),
        "ranking_loss": reference.label_ranking_loss(Y, scores),
        "coverage": reference.coverage_error(Y, scores) - 1,
        "subset_accuracy": reference.accuracy_score(Y, P),
        "hamming_loss": reference.hamming_loss(Y, P),
        "example_accuracy": reference.jaccard_score(Y, P, average="samples"),
    }
    assert {name: ours[name] for name in expected} == approx(expected)
    for average in ("micro", "macro"):
        area = getattr(metrics, f"{average}_auc")(Y, scores, ties="half")
        assert area == approx(reference.roc_auc_score(Y, scores, average=average))
        assert ours[f"{average}_auc"] < area
    untied = scores + np.arange(8) / 1000
    assert metrics.ndcg_at_k(Y, untied, 4) == approx(reference.ndcg_score(Y, untied, k=4))


@pytest.mark.parametrize("zero_division", [0, 1, NAN])
@pytest.mark.parametrize("prefix", ["example", "micro", "macro"])
@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
def test_zero_division_agrees_with_scikit_learn(name, prefix, zero_division):
    Y, _, P = random_problem(20, 5)
    Y[:3] = Y[:, 0] = P[2:5] = P[:, :2] = 0
    expected = getattr(reference, f"{name}_score")(
        Y, P, average=prefix.replace("example", "samples"), zero_division=zero_division
    )
    measure = getattr(metrics, f"{prefix}_{name}")
    assert measure(Y, P, zero_division=zero_division) == approx(expected)


@given(problems(), st.randoms())
def test_column_order_and_outputs_at_unknown_cells_do_not_matter(problem, random):
    Y, scores, P = problem
    order = random.sample(range(Y.shape[1]), Y.shape[1])
    changed = (Y, np.where(np.isnan(Y), 9, scores), np.where(np.isnan(Y), 1 - P, P))
    shuffled = metrics.evaluate(*(cells[:, order] for cells in changed))
    assert shuffled == approx(metrics.evaluate(*problem))


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.float32, np.ndarray.tolist]
)
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_every_kind_of_table_gives_the_same_values(convert, hidden):
    problem = random_problem(20, 6, hidden=hidden)
    assert metrics.evaluate(*map(convert, problem)) == metrics.evaluate(*problem)
    assert one_by_one(*map(convert, problem)) == approx(metrics.evaluate(*problem))


def test_sparse_truth_and_predictions_are_never_made_dense():
    Y = sparse.eye_array(500_000, format="csr")
    assert metrics.macro_precision(Y, Y + sparse.eye_array(500_000, k=1)) == approx(0.500001)


def test_inputs_are_not_changed():
    problem = random_problem(20, 6, hidden=0.3)
    copies = [cells.copy() for cells in problem]
    metrics.evaluate(*problem)
    assert_array_equal(problem, copies)


def test_the_table_gives_the_order_and_direction_of_every_metric():
    Y, scores, P = random_problem(40, 6)
    perfect, noisy = metrics.evaluate(Y, Y, Y), metrics.evaluate(Y, scores, P)
    assert list(perfect) == list(metrics.METRICS)
    for name, metric in metrics.METRICS.items():
        assert (perfect[name] > noisy[name]) == metric.higher_is_better, name


def test_nothing_known_gives_nan():
    values = metrics.evaluate([[NAN, NAN]], [[0.1, 0.2]], [[0, 1]])
    assert np.isnan(list(values.values())).all()


def test_unknown_cells_are_skipped():
    Y, P = [[1, NAN], [0, 1]], [[1, 1], [1, 1]]
    assert metrics.hamming_loss(Y, P) == approx(1 / 3)
    assert metrics.micro_f1(Y, P) == approx(0.8)


def test_coverage_follows_the_papers():
    Y, scores = [[0, 1, 0, 1, NAN]], [[0.9, 0.8, 0.1, 0.3, 1]]
    assert metrics.coverage(Y, scores) == 2
    assert metrics.coverage(Y, scores, normalize=True) == 0.5


@pytest.mark.parametrize("Y", np.eye(4))
def test_constant_scores_earn_nothing(Y):
    values = metrics.evaluate([Y], np.full((1, 4), 0.2), [Y])
    assert values["average_precision"] == 0.25
    assert values["ranking_loss"] == values["one_error"] == 1
    assert values["micro_auc"] == values["precision_at_k"] == values["ndcg_at_k"] == 0


@pytest.mark.parametrize(("zero_division", "expected"), [(0, 0.5), (1, 1), (NAN, 1)])
def test_a_label_that_never_occurs(zero_division, expected):
    Y = [[1, 0], [1, 0]]
    assert metrics.macro_f1(Y, Y, zero_division=zero_division) == expected


def test_macro_auc_reports_the_labels_it_skips():
    Y, scores = [[1, 0], [0, 0]], [[0.8, 0.3], [0.1, 0.4]]
    area, skipped = metrics.macro_auc(Y, scores, return_skipped=True)
    assert (area, skipped.tolist()) == (1, [1])


def test_huge_scores_are_finite():
    assert metrics.average_precision([[1, 0]], [[1e308, -1e308]]) == 1


def test_recovery_pools_the_chosen_known_cells():
    Y, scores, _ = random_problem(50, 6, hidden=0.1)
    estimates, cells = scores.clip(0, 1), np.random.default_rng(1).random(Y.shape) < 0.4
    used = cells & ~np.isnan(Y)
    expected = {
        "recovery_auprc": reference.average_precision_score(Y[used], estimates[used]),
        "recovery_f1": reference.f1_score(Y[used], estimates[used] > 0.5),
    }
    assert metrics.recovery(Y, estimates, cells) == approx(expected)


@pytest.mark.parametrize("cells", [[[False, False]], [[False, True]]])
def test_recovery_without_a_positive_is_nan(cells):
    assert np.isnan(list(metrics.recovery([[1, 0]], [[0.9, 0.1]], cells).values())).all()


@pytest.mark.parametrize(
    ("metric", "output", "message"),
    [
        (metrics.coverage, [[0.1, 0.2, 0.3]], r"shape of Y_true, \(1, 2\).*\(1, 3\)"),
        (metrics.coverage, [[0.1, NAN]], r"finite, but scores\[0, 1\] is nan"),
        (metrics.micro_auc, [[-np.inf, 0]], r"scores\[0, 0\] is -inf"),
        (metrics.micro_f1, [[1, 0.7]], r"only 0 and 1, but predictions\[0, 1\] is 0.7"),
        (metrics.micro_f1, [[NAN, 1]], r"predictions\[0, 0\] is nan"),
        (metrics.micro_f1, [[1], [0]], "shape of Y_true"),
        (metrics.micro_f1, pd.DataFrame({"b": [0], "a": [1]}), "in their order"),
        (partial(metrics.micro_f1, zero_division="warn"), [[1, 0]], "zero_division must be"),
        (partial(metrics.ndcg_at_k, k=0), [[1, 0]], "k must be"),
        (partial(metrics.macro_auc, ties="mean"), [[1, 0]], "ties must be"),
    ],
)
def test_bad_input_is_explained(metric, output, message):
    with pytest.raises(ValueError, match=message):
        metric(pd.DataFrame({"a": [1], "b": [0]}), output)
