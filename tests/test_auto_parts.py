"""AutoLabeler's parts, each against an independent calculation."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel

from labelgap import hide_labels
from labelgap.algorithms.arrays import dense
from labelgap.algorithms.auto.blend import estimate_noise, fit_blend
from labelgap.algorithms.auto.boosting import Cuts, _best_trees
from labelgap.algorithms.auto.channel import Channel, estimate_marked_share
from labelgap.algorithms.auto.context import fit_context
from labelgap.algorithms.auto.dual import LogisticLoss, Loss, solve_dual
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.forest import grow_groves
from labelgap.algorithms.auto.members import EFFORTS, try_boosting, try_recipe
from labelgap.algorithms.auto.prototypes import choose_prototypes
from labelgap.algorithms.auto.scaling import choose_scaling
from labelgap.algorithms.auto.spaces import KernelSpace

NAN = np.nan


def rng():
    return np.random.default_rng(0)


def linear_kernel(X):
    return (X @ X.T).astype(np.float32).__matmul__


@pytest.mark.parametrize(
    ("make_loss", "peer"),
    [(Loss, Ridge(alpha=2)), (LogisticLoss, LogisticRegression(C=0.5, tol=1e-8))],
)
def test_the_dual_solver_agrees_with_scikit_learn(make_loss, peer):
    X, Y, _ = linear_problem()
    scores = solve_dual(linear_kernel(X), make_loss(Y), 0.5, tol=1e-3, max_iter=100).scores
    for label, known in enumerate(~np.isnan(Y.T)):
        peer.fit(X[known], Y[known, label])
        assert_allclose(scores[:, label], X @ peer.coef_.ravel() + peer.intercept_, atol=0.01)


def test_the_noisy_loss_ends_at_a_stationary_point():
    X, Y, _ = linear_problem()
    fit = solve_dual(linear_kernel(X), LogisticLoss(Y, 0.1), 0.5, tol=1e-3, max_iter=200)

    def objective(weights):
        seen = 0.1 + 0.8 * expit(X @ weights + fit.intercept)
        return np.sum(weights**2) - np.nansum(Y * np.log(seen) + (1 - Y) * np.log(1 - seen))

    weights = X.T @ fit.weights
    for step in 1e-4 * rng().normal(size=(5, *weights.shape)):
        assert abs(objective(weights + step) - objective(weights - step)) < 1e-5
    assert objective(weights) < objective(0 * weights) - 10


@pytest.mark.parametrize("make_loss", [Loss, LogisticLoss, partial(LogisticLoss, noise=0.2)])
def test_columns_that_are_solved_early_keep_weights_that_give_their_scores(make_loss):
    for seed in range(12):
        draw = np.random.default_rng(seed)
        X = draw.normal(size=(400, 30)).astype(np.float32)
        Y = hide_labels(draw.random((400, 100)) < 0.25 + 0.1 * X[:, :1], 0.4, random_state=draw)
        # Most columns have a kernel of rank one or two, and must wait for the first five.
        prior = (draw.random((30, 100)) < 0.04) * draw.choice([1e-3, 0.1, 1], 100)
        prior[:, :5] = 1

        def kernel(weights, X=X, prior=prior):
            return X @ (prior * (X.T @ weights)).astype(np.float32)

        weights, intercept, scores = solve_dual(kernel, make_loss(Y), 10.0 ** (seed % 4 - 1))
        assert_allclose(expit(kernel(weights) + intercept), expit(scores), atol=0.01)


def test_landmarks_reproduce_the_kernel():
    X = rng().normal(size=(200, 2))
    space, weights = KernelSpace(X, 0.5, np.arange(100)), rng().normal(size=(200, 3))
    maps, exact = space.for_columns(None, None), rbf_kernel(X, gamma=0.5 / X.var(axis=0).sum())
    product = maps.to_scores(maps.to_coefficients(weights.astype(np.float32)))
    expected = exact @ weights / (1 - exact[:, :100].mean())
    assert np.linalg.norm(product - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("recipe", [*EFFORTS[3].recipes, None], ids=lambda one: one and one.name)
def test_held_out_scores_have_not_seen_their_labels(recipe, monkeypatch):
    X, Y, _ = linear_problem()
    monkeypatch.setattr(Folds, "choose_C", lambda *_: 1.0)
    of_row = np.arange(80) % 4

    def held_out(labels):
        folds = Folds(labels.astype(np.float32), of_row)
        if recipe is None:
            return grow_groves(X, 0, folds, 8, rng())[1]
        return try_recipe(recipe, X, folds, np.arange(80), 0.0).held_out

    changed = np.abs(held_out(Y) - held_out(np.where(of_row[:, None] == 0, 1 - Y, Y)))
    # Columns stop together, so one fold's labels can cost or save the others a last small step.
    assert changed[of_row == 0].mean() < 0.05 * changed[of_row != 0].mean()


def test_the_best_trees_equal_a_search_of_every_cut_at_every_node():
    draw = rng()
    answers = np.vstack([np.ones((1, 200), bool), draw.random((15, 200)) < 0.5])
    derivatives = np.stack([draw.normal(size=(3, 200)), draw.random((3, 200))]).astype(np.float32)
    _, _, steps, leaves = _best_trees(answers, derivatives)

    def search(rows, pulls, curvatures, depth):
        def step(part):
            return pulls[part].sum() / (curvatures[part].sum() + 5)

        if not depth:
            return rows * step(rows)
        splits = [(rows & cut, rows & ~cut) for cut in answers]
        best = max(splits, key=lambda parts: sum(step(p) * pulls[p].sum() for p in parts))
        return sum(search(part, pulls, curvatures, depth - 1) for part in best)

    for label in range(3):
        expected = search(np.ones(200, bool), *derivatives[:, label], 3)
        assert_allclose(steps[leaves[label], label], expected, atol=1e-4)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_boosted_trees_score_new_rows_as_they_scored_them_in_training(storage):
    X, Y, _ = linear_problem(n_labels=14)
    scaling = choose_scaling(X, by_rank=True)
    view, folds = storage(scaling.apply(X)), Folds.cut(Y, 3, 0)
    tried = try_boosting(view, Cuts(*scaling.cuts()), folds, 0.0, rng(), lambda *_: True)
    scores, unknown = tried.finish(Y).model.scores(view), np.isnan(Y)
    assert scores.std(axis=0).min() > 0.1
    assert_allclose(scores[unknown], tried.best[unknown], atol=1e-4)


def test_boosting_finds_no_skill_out_of_fold_in_random_labels():
    X, Y = rng().normal(size=(600, 20)), (np.random.default_rng(1).random((600, 6)) < 0.5) * 1.0
    scaling, folds = choose_scaling(X, by_rank=True), Folds.cut(Y, 5, 0)
    tried = try_boosting(scaling.apply(X), Cuts(*scaling.cuts()), folds, 0.0, rng(), None)
    assert abs(np.corrcoef(tried.held_out.ravel(), Y.ravel())[0, 1]) < 0.05


@given(st.integers(0, 79), st.integers(0, 3))
def test_a_cell_has_no_say_in_its_own_estimate(context, row, label):
    model, base, Y = context
    variants = np.tile(Y[row], (3, 1))
    variants[:, label] = [0, 1, NAN]
    scores = model.scores(np.tile(base[row], (3, 1)), variants)
    assert_allclose(scores[:, label], scores[0, label], atol=1e-3)
    assert np.ptp(scores, axis=0).max() > 0.01


@pytest.fixture(scope="module")
def context():
    _, Y, _ = linear_problem()
    base, folds = rng().normal(size=Y.shape).astype(np.float32), Folds.cut(Y, 3, 0)
    return fit_context(base, folds, Channel(), 50, rng())[0], base, Y


def test_links_find_no_skill_among_independent_labels():
    draw, weights = rng(), []
    for _ in range(30):
        Y = hide_labels(draw.random((700, 8)) < 0.3, 0.4, random_state=draw)
        base = np.full(Y.shape, -0.85, np.float32)
        model, _ = fit_context(base, Folds.cut(Y, 5, 0), Channel(), 0, draw)
        weights.append(model.blend.weights[1])
    assert np.mean(weights) < 0.2


def test_the_prototypes_vote_equals_a_loop_over_rows():
    Y = linear_problem(20)[1].astype(np.float32)
    chances = rng().uniform(0.1, 0.9, Y.shape).astype(np.float32)
    prototypes, rows = choose_prototypes(chances, Y, 20, rng())
    votes, known = prototypes.chances(chances, Y, rows), ~np.isnan(Y)
    on = 0.9 * np.where(known, Y, chances) + 0.1 * Loss(Y).rates
    for row, label in np.ndindex(Y.shape):
        others = known[row] & (np.arange(4) != label)
        weights = np.where(Y[row] == 1, on, 1 - on)[:, others].prod(axis=1)
        weights *= np.exp(-7 * ((np.sqrt(chances) - np.sqrt(chances[row])) ** 2).sum(axis=1))
        weights[row] = 0
        weights /= weights.sum()
        yes, cast = weights @ (Y[:, label] == 1), weights @ known[:, label]
        vote = (yes + 0.05 * chances[row, label]) / (cast + 0.05)
        assert votes[row, label] == pytest.approx((vote + 0.02) / 1.04, abs=1e-4)


def drawn_cells(channel):
    generator = rng()
    good, useless = generator.normal(size=(2, 5000, 4))
    truth = 4 * good - 2
    Y = (generator.random(truth.shape) < channel.recorded(truth)).astype(float)
    return Y, truth, [good, useless, -good]


@pytest.mark.parametrize("channel", [Channel(), Channel(0.1, 0.9), Channel(0, 0.5)])
def test_the_blend_recovers_the_true_chances_through_any_channel(channel):
    Y, truth, inputs = drawn_cells(channel)
    blend = fit_blend(Y, inputs, np.full(3, 1 / 3), channel)
    assert blend.weights.min() >= 0
    assert np.abs(expit(blend.scores(inputs)) - expit(truth)).mean() < 0.015


@pytest.mark.parametrize("noise", [0, 0.05, 0.2])
def test_the_share_of_flips_is_recovered(noise):
    Y, _, inputs = drawn_cells(Channel(noise, 1 - noise))
    estimate = estimate_noise(Y, inputs[:1], np.ones(1))
    assert estimate == pytest.approx(noise, abs=0.015 if noise else 0)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_the_marked_share_is_recovered(share):
    Y, truth, _ = drawn_cells(Channel(0, share))
    assert estimate_marked_share(Y, truth) == pytest.approx(share, abs=0.04)


def test_bayes_rule_for_a_record():
    Y, even = np.array([1, 0, NAN]), np.zeros(3)
    assert_array_equal(Channel().true(even, Y), [1, 0, 0.5])
    assert_allclose(Channel(0.1, 0.9).true(even, Y), [0.9, 0.1, 0.5])
    assert_allclose(Channel(0, 0.5).true(even, Y), [1, 1 / 3, 0.5])


CELLS = st.sampled_from([0.0, 1.0, NAN]) | st.floats(allow_nan=False, allow_infinity=False)


@given(
    arrays(float, st.tuples(st.integers(1, 9), st.integers(1, 3)), elements=CELLS), st.booleans()
)
def test_any_table_scales_to_finite_values_in_the_same_order(X, by_rank):
    scaling = choose_scaling(X, by_rank=by_rank)
    scaled = scaling.apply(X)
    assert np.abs(scaled).max() < 100
    assert_array_equal(scaled, choose_scaling(sparse.csr_array(X), by_rank=by_rank).apply(X))
    for before, after in zip(X.T[scaling.measurements], scaled.T, strict=False):
        filled = ~np.isnan(before)
        assert (np.diff(after[filled][np.argsort(before[filled])]) >= -1e-9).all()


def test_words_stay_sparse_and_measurements_do_not_swamp_them():
    words = rng().random((300, 400)) < 0.03
    price = np.where(np.arange(300) % 2, 1e6 * rng().random(300), 0)
    age = np.where(np.arange(300) % 5, 40 + rng().normal(size=300), NAN)
    X = np.column_stack([price, words, age])
    scaling = choose_scaling(X, by_rank=False)
    scaled = scaling.apply(sparse.csr_array(X))
    assert sparse.issparse(scaled)
    assert_array_equal(dense(scaled), dense(scaling.apply(X)))
    assert_array_equal(scaling.measurements, [0, 401])
    assert_allclose(np.linalg.norm(dense(scaled)[:, :400], axis=1), 1)
    assert_array_equal(dense(scaled)[:, -1] > 0, np.isnan(age))
    assert np.abs(scaled).max() < 2


def test_a_sample_of_many_cells_gives_the_blend_of_all(monkeypatch):
    Y, _, inputs = drawn_cells(Channel())
    whole = fit_blend(Y, inputs[:2], np.array([3.0, 0.0]), Channel())
    monkeypatch.setattr("labelgap.algorithms.auto.blend._MOST_CELLS", 6000)
    sampled = fit_blend(Y, inputs[:2], np.array([3.0, 0.0]), Channel())
    gaps = np.abs(expit(whole.scores(inputs[:2])) - expit(sampled.scores(inputs[:2])))
    assert 0 < gaps.mean() < 0.01


def test_the_sample_of_cells_is_unrelated_to_flips_drawn_with_a_usual_seed(monkeypatch):
    monkeypatch.setattr("labelgap.algorithms.auto.blend._MOST_CELLS", 6000)
    scores = 4 * np.random.default_rng(9).normal(size=(5000, 4))
    noisy = hide_labels(scores > 0, 0.1, "flip", random_state=0)
    assert estimate_noise(noisy, [scores], np.ones(1)) == pytest.approx(0.1, abs=0.015)
