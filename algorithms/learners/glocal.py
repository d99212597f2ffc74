"""GLOCAL: multi-label learning with global and local label correlation."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.learners.linear import LinearLearner
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.glocal import Factors, Weights, group_rows
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet


class GLOCAL(LinearLearner):
    """Low-rank labels whose global and local correlations are learned as Laplacians.

    Zhu, Kwok and Zhou, IEEE TKDE 30(6), 2018. Labels are ±1, J = 1 on known cells, and unknown
    cells play no part. k-means splits the n rows into g groups, of n_m rows each. With F = XPUᵀ,
    and F_m its rows in group m, it descends over U, V, P, b and matrices Z_m with unit rows::

        ‖J ∘ (VUᵀ + b − Y)‖² + a‖V − XP‖² + a_V‖V‖² + a_U‖U‖² + a_P‖P‖²
          + Σ_m (a_g (n_m/n) ‖F Z_m‖² + a_l ‖F_m Z_m‖²)

    Z_m Z_mᵀ is group m's label Laplacian. Scores are F + b, and positive above 0. As in the
    authors' code, with o known cells, d features, q labels and rank k, the weights are::

        a = λ o/(nk)    a_V = λ_V o/(nk)    a_U = λ_U o/(qk)    a_P = λ_P o/(dk)
        a_g = λ_g o/n²    a_l = λ_l o g²/n²

    The first half of the rounds leave out the Laplacians. The number of rounds is part of the
    method, and the result depends a little on the random start.

    Departures from the authors' code:

    - They take steepest-descent steps, some with a line search on another norm. Here V is solved
      exactly, U and P by conjugate gradients and Z_m by projected gradient, so that every step
      lowers the objective above. There is no early stop.
    - They have no intercept b, and so fail on centred features.
    - Their demo's threshold comes from the test scores.
    - Their λ = 1 and λ_P = 0.125 were set for one dataset, and overfit on small training sets.

    To reproduce their results, scale the rows of X to length 1 and use
    `GLOCAL(lambda_mapping=1, lambda_p=0.125, fit_intercept=False, rescale=False)`.

    Parameters
    ----------
    rank : int, default=20
        k, the number of latent labels. Raise it for a hundred labels or more.
    n_groups : int, default=3
        g. Groups that k-means leaves empty are dropped.
    lambda_mapping : float, default=4
        λ: how closely the latent labels V stay to their linear model XP.
    lambda_v, lambda_u : float, default=0.125
    lambda_p : float, default=2
        Ridge penalties on V, U and P. Tune `lambda_p` first: its weight grows with the number
        of rows per feature, so tall data wants less.
    lambda_global : float, default=1e-3
    lambda_local : float, default=1e-5
        How strongly the scores of all rows, and of each group's rows, follow its Laplacian.
    laplacian_rank : int, default=20
        The number of columns of each Z_m.
    max_iter : int, default=30
        The number of rounds.
    fit_intercept : bool, default=True
        Centre the features and give each label an unpenalised intercept.
    rescale : bool, default=True
        Multiply X by the one number that gives its rows, once centred, a mean squared length of 1.
        The penalties then mean the same in any unit. `coef_` always applies to X as given.
    threshold : float, str or None, default=None
        How `predict` turns scores into 0 and 1; see `labelgap.algorithms.thresholds`.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.
    random_state : int or None, default=0
        Seeds k-means and the start.

    Attributes
    ----------
    coef_ : array of shape (n_labels, n_features)
    intercept_ : array of shape (n_labels,)
    groups_ : array of shape (n_rows,)
        Each training row's group.
    label_factors_ : array of shape (n_labels, rank)
        U.
    laplacian_factors_ : array of shape (n_groups, n_labels, laplacian_rank)
        The Z_m. Labels that go together in a group have a negative entry in its Z_m Z_mᵀ.
    objective_ : float
    n_iter_ : int

    Examples
    --------
    >>> X = [[0.0], [1.0], [6.0], [7.0]]
    >>> Y = [[1, 0], [1, float("nan")], [float("nan"), 1], [0, 1]]
    >>> GLOCAL().fit(X, Y).predict([[0.5], [6.5]])
    array([[1, 0],
           [0, 1]])
    """

    correlation_order = "high"

    def __init__(
        self,
        rank: int = 20,
        n_groups: int = 3,
        lambda_mapping: float = 4.0,
        lambda_v: float = 0.125,
        lambda_u: float = 0.125,
        lambda_p: float = 2.0,
        lambda_global: float = 1e-3,
        lambda_local: float = 1e-5,
        laplacian_rank: int = 20,
        max_iter: int = 30,
        *,
        fit_intercept: bool = True,
        rescale: bool = True,
        threshold: Threshold = None,
        unknown: str = "ignore",
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.n_groups = n_groups
        self.lambda_mapping = lambda_mapping
        self.lambda_v = lambda_v
        self.lambda_u = lambda_u
        self.lambda_p = lambda_p
        self.lambda_global = lambda_global
        self.lambda_local = lambda_local
        self.laplacian_rank = laplacian_rank
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.rescale = rescale
        self.threshold = threshold
        self.unknown = unknown
        self.random_state = random_state

    def check_params(self) -> None:
        super().check_params()
        for name in ("rank", "n_groups", "laplacian_rank", "max_iter"):
            check_count(name, getattr(self, name))
        for name in ("lambda_mapping", "lambda_u", "lambda_p"):
            check_number(name, getattr(self, name), positive=True)
        for name in ("lambda_v", "lambda_global", "lambda_local"):
            check_number(name, getattr(self, name))
        if self.random_state is not None:
            check_count("random_state", self.random_state, minimum=0)

    def _fit(self, training: TrainingSet) -> None:
        X, Y = training.X, training.Y
        (n_rows, n_labels), rank = Y.shape, self.rank
        per_group = rank * (2 * n_rows + rank) + n_labels * self.laplacian_rank
        design = self._design(
            training, 4 * n_labels * rank**2 + min(self.n_groups, n_rows) * per_group
        )
        rng = np.random.default_rng(self.random_state)
        seed = int(rng.integers(2**31))
        groups = training.shared(
            "k-means", (self.n_groups, seed), lambda: group_rows(X, self.n_groups, seed)
        )
        weights = self._weights(Y, X.shape[1], int(groups.max()) + 1)
        factors = Factors(design, Y, groups, weights, (rank, self.laplacian_rank), rng)
        factors.descend(self.max_iter)
        self.groups_, self.label_factors_ = groups.copy(), factors.U
        self.laplacian_factors_ = factors.Z
        self.objective_, self.n_iter_ = factors.objective(), self.max_iter
        self._keep(training, design, factors.U @ factors.P, factors.b)

    def _weights(self, Y: Array, n_features: int, n_groups: int) -> Weights:
        n_rows, n_labels = Y.shape
        n_known = max(int(np.count_nonzero(~np.isnan(Y))), 1)
        per_factor = n_known / self.rank
        return Weights(
            mapping=self.lambda_mapping * per_factor / n_rows,
            ridge_v=self.lambda_v * per_factor / n_rows,
            ridge_u=self.lambda_u * per_factor / n_labels,
            ridge_p=self.lambda_p * per_factor / n_features,
            overall=self.lambda_global * n_known / n_rows**2,
            local=self.lambda_local * n_known * (n_groups / n_rows) ** 2,
        )

    def _confidence(self, scores: Array) -> Array:
        return super()._confidence((scores + 1) / 2)

    def _own_threshold(self) -> float:
        return 0.0
