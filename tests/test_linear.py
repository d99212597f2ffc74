"""What LSML, LLSF, GLOCAL and Maxide share, and their authors' figures."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from reference import reference_scores, reference_split
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MinMaxScaler, normalize

from labelgap import GLOCAL, LLSF, LSML, Maxide, metrics
from labelgap.algorithms.arrays import dense
from labelgap.algorithms.solvers.krylov import symmetric_norm
from labelgap.algorithms.solvers.least_squares import Design, known_intercepts, known_ridge

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")
every_learner = pytest.mark.parametrize("Learner", [LSML, LLSF, GLOCAL, Maxide])

PLAIN = {"fit_intercept": False, "rescale": False}
AUTHORS_LSML = LSML(unknown="negative", **PLAIN)
AUTHORS_LLSF = LLSF(beta=2**-3, gamma=0.1, max_iter=100, unknown="negative", **PLAIN)
AUTHORS = {
    "LSML": AUTHORS_LSML,
    "LSML ridge 8": clone(AUTHORS_LSML).set_params(ridge=8),
    "LLSF": AUTHORS_LLSF,
    "LLSF + bias": AUTHORS_LLSF,
    "LLSF alpha 1/8": clone(AUTHORS_LLSF).set_params(alpha=2**-3),
    "GLOCAL": GLOCAL(lambda_mapping=1, lambda_p=0.125, **PLAIN),
    "GLOCAL + bias": GLOCAL(lambda_mapping=1, lambda_p=0.125, **PLAIN),
    "Maxide": Maxide(4, max_iter=100, **PLAIN),
    "Maxide + bias": Maxide(4, max_iter=100, **PLAIN),
}
# From the authors' MATLAB code: Hamming loss (LSML's at its own threshold), one-error, coverage,
# ranking loss and average precision.
FIGURES = {
    ("LSML", "enron", 0): (0.0527, 0.2142, 13.6857, 0.0877, 0.7063),
    ("LSML", "enron", 0.4): (0.0486, 0.2418, 16.2297, 0.1126, 0.6623),
    ("LSML", "medical", 0): (0.0117, 0.1628, 1.5318, 0.0235, 0.8795),
    ("LSML", "medical", 0.4): (0.0144, 0.2109, 2.4450, 0.0399, 0.8372),
    ("LSML", "yeast", 0): (0.2120, 0.2410, 6.5692, 0.1783, 0.7542),
    ("LSML", "yeast", 0.4): (0.2194, 0.2519, 6.9738, 0.1941, 0.7351),
    ("LSML ridge 8", "enron", 0): (0.0468, 0.2193, 11.6718, 0.0770, 0.6963),
    ("LSML ridge 8", "enron", 0.4): (0.0468, 0.2090, 12.6908, 0.0842, 0.6922),
    ("LSML ridge 8", "yeast", 0): (0.2147, 0.2388, 6.4351, 0.1732, 0.7552),
    ("LSML ridge 8", "yeast", 0.4): (0.2095, 0.2356, 6.6783, 0.1808, 0.7475),
    ("LLSF", "enron", 0): (0.0489, 0.2832, 15.7409, 0.1117, 0.6569),
    ("LLSF", "enron", 0.4): (0.0548, 0.3247, 21.6131, 0.1680, 0.5966),
    ("LLSF", "medical", 0): (0.0109, 0.1535, 1.9194, 0.0337, 0.8879),
    ("LLSF", "medical", 0.4): (0.0176, 0.2217, 2.5271, 0.0473, 0.8320),
    ("LLSF", "yeast", 0): (0.2962, 0.3828, 8.8997, 0.3642, 0.5960),
    ("LLSF", "yeast", 0.4): (0.3036, 0.3860, 9.5573, 0.3765, 0.5853),
    ("LLSF + bias", "yeast", 0): (0.2021, 0.2334, 6.6140, 0.1802, 0.7536),
    ("LLSF + bias", "yeast", 0.4): (0.2644, 0.2552, 7.0174, 0.1974, 0.7304),
    ("LLSF alpha 1/8", "medical", 0): (0.0110, 0.1798, 2.4605, 0.0446, 0.8647),
    ("LLSF alpha 1/8", "medical", 0.4): (0.0170, 0.2481, 3.9581, 0.0717, 0.8017),
    ("GLOCAL", "enron", 0): (0.0574, 0.2763, 16.4059, 0.1189, 0.6495),
    ("GLOCAL", "enron", 0.4): (0.0571, 0.2867, 17.6546, 0.1307, 0.6267),
    ("GLOCAL", "medical", 0): (0.0133, 0.1860, 2.2620, 0.0381, 0.8537),
    ("GLOCAL", "medical", 0.4): (0.0166, 0.2698, 3.2822, 0.0553, 0.7869),
    ("GLOCAL", "yeast", 0): (0.4230, 0.3871, 8.8233, 0.3634, 0.5951),
    ("GLOCAL", "yeast", 0.4): (0.4273, 0.4013, 8.9019, 0.3671, 0.5901),
    ("GLOCAL + bias", "yeast", 0): (0.1982, 0.2410, 6.5256, 0.1768, 0.7541),
    ("GLOCAL + bias", "yeast", 0.4): (0.2017, 0.2388, 6.5660, 0.1772, 0.7549),
    ("Maxide", "enron", 0): (0.0465, 0.2314, 13.4249, 0.0931, 0.6936),
    ("Maxide", "enron", 0.4): (0.0467, 0.2332, 13.6667, 0.0962, 0.6878),
    ("Maxide", "medical", 0): (0.0194, 0.2961, 2.7566, 0.0477, 0.7570),
    ("Maxide", "medical", 0.4): (0.0210, 0.3767, 4.1535, 0.0742, 0.6803),
    ("Maxide + bias", "yeast", 0): (0.1986, 0.2432, 6.5256, 0.1772, 0.7541),
    ("Maxide + bias", "yeast", 0.4): (0.2035, 0.2399, 6.5812, 0.1781, 0.7529),
    ("Maxide", "emotions", 0): (0.2153, 0.3317, 1.9851, 0.1900, 0.7757),
    ("Maxide", "emotions", 0.4): (0.2302, 0.3465, 2.0248, 0.1929, 0.7674),
}
load_split = cache(reference_split)


def authors_features(method, name, X_train, X_test):
    X = np.vstack([dense(X_train), dense(X_test)])
    if name == "emotions":
        X = MinMaxScaler().fit(X[: X_train.shape[0]]).transform(X)
    elif method.startswith("LSML") or (method, name) == ("LLSF", "enron"):
        X = X + 2**-52
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    else:
        X = normalize(X)
    if method.startswith("LSML") or method.endswith("bias"):
        X = np.column_stack([X, np.ones(len(X))])
    return np.split(X, [X_train.shape[0]])


@pytest.mark.filterwarnings("ignore:Maxide stopped at max_iter=100")
@pytest.mark.parametrize(("method", "name", "rate"), FIGURES)
def test_the_authors_figures(real_data, method, name, rate):
    X_train, Y_train, X_test, Y_test = load_split(real_data, name, rate)
    X_train, X_test = authors_features(method, name, X_train, X_test)
    model = clone(AUTHORS[method]).fit(X_train, Y_train)
    found = reference_scores(Y_test, X_test @ model.coef_.T, model.predict(X_test))
    units = np.array([1, 1, Y_test.shape[1], 1, 1])
    tolerance = 0.015 if method.startswith("GLOCAL") else 0.002
    assert_allclose(found / units, FIGURES[method, name, rate] / units, rtol=0, atol=tolerance)


@settings(max_examples=30)
@given(
    st.integers(0, 1000),
    st.sampled_from([5, 90]),
    st.sampled_from([0, 0.4]),
    st.booleans(),
    st.booleans(),
)
def test_the_start_is_each_labels_ridge_regression(seed, n_features, hidden, centre, is_sparse):
    X, Y, _ = linear_problem(40, n_features, 2, hidden, seed)
    if is_sparse and n_features > 5:
        X *= X > 2
    design = Design(sparse.csr_array(X) if is_sparse else X, centre, rescale=False)
    W, used = known_ridge(design, Y, 3.0), X[:, design.features.columns]
    scores = design.features.times(W.T) + known_intercepts(design, Y, W)
    for label, known in enumerate(~np.isnan(Y.T)):
        ridge = Ridge(3.0, fit_intercept=centre).fit(used[known], Y[known, label])
        assert_allclose(scores[:, label], ridge.predict(used), atol=0.01)


@given(st.integers(1, 100), st.integers(0, 1000))
def test_the_norm_of_an_indefinite_matrix(side, seed):
    A = np.random.default_rng(seed).random((side, side))
    A = np.eye(side) - A - A.T
    assert symmetric_norm(A.__matmul__, side) == pytest.approx(np.linalg.norm(A, 2), rel=1e-3)


@every_learner
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_origin_and_constant_columns_do_not_matter(Learner, unit):
    X, Y, _ = linear_problem()
    X[:, 0] = 0
    moved = unit * (X + 1000)
    expected = Learner().fit(X, Y).decision_function(X)
    assert_allclose(Learner().fit(moved, Y).decision_function(moved), expected, atol=1e-3)


@every_learner
def test_wide_sparse_features_give_the_dense_fit(Learner):
    X, Y, _ = linear_problem(60, 400)
    X *= X > 2.1
    expected = Learner().fit(X, Y).decision_function(X)
    assert_allclose(Learner().fit(sparse.csr_array(X), Y).decision_function(X), expected, atol=5e-3)


@every_learner
def test_hidden_cells_do_not_pull_the_estimates_down(Learner):
    X, Y, truth = linear_problem(300, hidden=0.6)
    ours, naive = (Learner(unknown=way).fit(X, Y).complete(X, Y) for way in ("ignore", "negative"))
    hidden = np.isnan(Y)
    assert ours[hidden].mean() == pytest.approx(truth[hidden].mean(), abs=0.05)
    assert metrics.micro_f1(truth, ours > 0.5) > 0.15 + metrics.micro_f1(truth, naive > 0.5)


@every_learner
def test_the_authors_model_has_no_intercept(Learner):
    X, Y, _ = linear_problem()
    model = Learner(fit_intercept=False).fit(X + 1, Y)
    assert model.coef_.any()
    assert_array_equal(model.intercept_, 0)


@pytest.mark.parametrize("Learner", [LSML, LLSF, GLOCAL])
def test_a_system_too_large_for_memory_is_refused(Learner):
    X = sparse.eye_array(500_000, format="csr")
    with pytest.raises(MemoryError, match=r"500,000 features.* [\d,]+ GB.*BinaryRelevance"):
        Learner().fit(X, np.ones((500_000, 1)))


@pytest.mark.parametrize(
    ("Learner", "name", "value"),
    [
        (LSML, "ridge", 0),
        (LSML, "lambda4", -1),
        (LLSF, "beta", np.nan),
        (LLSF, "rescale", "yes"),
        (GLOCAL, "rank", 2.5),
        (GLOCAL, "lambda_p", 0),
        (Maxide, "penalty", "best"),
        (Maxide, "max_iter", 0),
    ],
)
def test_bad_parameters_are_named(Learner, name, value):
    with pytest.raises(ValueError, match=f"{name}.* must be"):
        Learner(**{name: value}).fit([[0], [1]], [[0], [1]])
