"""MNECM: kernel ridge regression on labels completed by their conditional entropies."""

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import Learner
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_choice, check_flag, check_number
from labelgap.algorithms.solvers.kernel_ridge import kernel_ridge, logistic_link
from labelgap.algorithms.solvers.kernels import KernelExpansion, check_kernel, choose_kernel
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet


class MNECM(Learner):
    """Kernel ridge regression on signed labels, mixed through a matrix of label confidences.

    After Cheng, Qian, Wang and Zhao, "Missing multi-label learning with non-equilibrium based on
    classification margin", Applied Soft Computing 86, 2020. It has a closed form::

        scores = K(x, X) (K(X, X) + I / C)⁻¹ D Confᵀ,    K(x, z) = exp(−gamma ‖x − z‖²)

    D is a little above 1 at positives, a little below −1 at negatives, and 0 at unknown cells.
    Conf has a unit diagonal. Its other entries come from the inverse conditional entropies of each
    pair of labels, with "unknown" as a third state. Where the paper and the authors' code differ
    (the margins in D, the class shares, the transpose), this follows the code, which gave the
    published figures.

    Departures, each with the setting that undoes it:

    - The code cuts at half the range of the test scores. Here a logistic curve is fitted to the
      leave-one-out scores of the known cells in up to 1,000 training rows. It gives `complete` its
      estimates, and a label is predicted where it passes 0.5 (`threshold=0` cuts at 0).
    - The kernel's width follows the data (`gamma=1`).
    - Each column of D is centred on its known cells and divided by their share, or by 1/3 if that
      is more (`fit_intercept=False`). An unknown cell then counts as its label's mean. Halfway
      between the classes, it would drown a rare label in noise.
    - The entropies with the unknown state are the paper's (`entropy="code"`).

    A fit costs O(nq² + n²d + n³) and holds an n×n matrix.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the ridge penalty.
    gamma : float or "scale", default="scale"
        The paper's 1/σ. "scale" is one over the rows' mean squared distance from their centre.
    smoothing : float, default=1.0
        The count added to every tally of label pairs.
    entropy : {"paper", "code"}, default="paper"
        The code conditions on a label's number of unknown cells, where the paper has its number of
        positives or negatives. That ratio is no probability: when few cells are unknown, or more
        in some labels than in others, it can make weights negative or infinite.
    fit_intercept : bool, default=True
    threshold : float, str or None, default=None
        How `predict` decides.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.

    Attributes
    ----------
    label_confidence_ : array of shape (n_labels, n_labels)
        Conf.
    intercept_ : array of shape (n_labels,)

    Examples
    --------
    >>> from numpy import nan
    >>> X = [[0], [1], [2], [6], [7], [8]]
    >>> Y = [[1, 0], [1, nan], [1, 0], [0, 1], [nan, 1], [0, 1]]
    >>> MNECM().fit(X, Y).predict([[0.5], [6.5]]).tolist()
    [[1, 0], [0, 1]]
    """

    correlation_order = "second"

    def __init__(
        self,
        C: float = 1.0,
        gamma: float | str = "scale",
        *,
        smoothing: float = 1.0,
        entropy: str = "paper",
        fit_intercept: bool = True,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.smoothing = smoothing
        self.entropy = entropy
        self.fit_intercept = fit_intercept
        self.threshold = threshold
        self.unknown = unknown

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        return n_rows

    def check_params(self) -> None:
        super().check_params()
        check_number("C", self.C, positive=True)
        check_kernel("rbf", self.gamma)
        check_number("smoothing", self.smoothing, positive=True)
        check_choice("entropy", self.entropy, ("paper", "code"))
        check_flag("fit_intercept", self.fit_intercept)

    def _fit(self, training: TrainingSet) -> None:
        Y = training.Y
        n_rows, n_labels = Y.shape
        require_memory(
            8 * n_labels * (6 * n_labels + 6 * n_rows),
            f"MNECM on {n_rows:,} rows and {n_labels:,} labels",
            "Use fewer labels, or BinaryRelevance.",
        )
        kernel = choose_kernel(training, "rbf", self.gamma)
        # The regression is linear in its targets, so Conf can follow it.
        fit = training.shared(
            "kernel ridge",
            (kernel, self.C, self.fit_intercept),
            lambda: kernel_ridge(training, kernel, _margins(Y), 1 / self.C, self.fit_intercept),
        )
        self.label_confidence_ = training.shared(
            "label confidence",
            (self.smoothing, self.entropy),
            lambda: _label_confidence(Y, self.smoothing, self.entropy),
        )
        mixing = self.label_confidence_.T
        self._expansion = KernelExpansion(kernel, training.X, fit.weights @ mixing)
        self.intercept_ = fit.means @ mixing
        self._slope, self._cut = logistic_link(fit.left_out @ mixing, Y[fit.rows])

    def _scores(self, X: Matrix) -> Array:
        return np.asarray(self._expansion.scores(X) + self.intercept_)

    def _confidence(self, scores: Array) -> Array:
        return np.asarray(expit(self._slope * (scores - self._cut)))

    def _own_threshold(self) -> float:
        return self._cut


def _margins(Y: Array) -> Array:
    """Return D: each sign, widened by its row's share of all the cells with that sign, or NaN."""
    positive, negative = (
        cells * (1 + cells.sum(axis=1, keepdims=True) / max(cells.sum(), 1))
        for cells in (Y == 1, Y == 0)
    )
    return np.where(np.isnan(Y), np.nan, positive - negative)


def _label_confidence(Y: Array, smoothing: float, entropy: str) -> Array:
    n_rows, n_labels = Y.shape
    if n_labels == 1:
        return np.eye(1)
    positive, negative, unknown = (cells.astype(float) for cells in (Y == 1, Y == 0, np.isnan(Y)))

    def inverse_entropies(first: Array, second: Array) -> Array:
        given = unknown if second is unknown and entropy == "code" else first
        together = smoothing + first.T @ second
        conditional = together / (2 * smoothing + given.sum(axis=0)[:, None])
        weights = -(2 * smoothing + n_rows) / (together * np.log2(conditional))
        np.fill_diagonal(weights, 0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    n_positive, n_negative = positive.sum(), negative.sum()
    share = (1 + n_positive) / (2 + n_positive + n_negative)
    with np.errstate(divide="ignore", invalid="ignore"):
        from_absent = inverse_entropies(negative, positive) + inverse_entropies(negative, unknown)
        from_present = inverse_entropies(positive, negative) + inverse_entropies(positive, unknown)
        confidence: Array = share * from_absent - (1 - share) * from_present
    np.fill_diagonal(confidence, 1)
    if not np.isfinite(confidence).all():
        label = np.argwhere(~np.isfinite(confidence))[0, 0]
        advice = 'Use entropy="paper"' if entropy == "code" else "Raise smoothing"
        raise ValueError(f"An entropy of label {label} is 0, so its weight is infinite. {advice}.")
    return confidence
