"""ML-MG: labels spread over a graph of rows and a graph of labels, within a hierarchy."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.arrays import Array, Matrix, TableLike, for_products
from labelgap.algorithms.base import Learner
from labelgap.algorithms.hierarchy import LabelPairs, check_hierarchy
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.mixed_graph import (
    Solution,
    label_weights,
    minimise,
    normalised_laplacian,
    row_weights,
)
from labelgap.algorithms.solvers.ranked_neighbors import RankedNeighbors
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

_POSITIVE_REWARD = 100.0
# New rows are solved this much more tightly, so that a score does not depend on its batch.
_NEW_ROW_TOL_FACTOR = 1e-3
_WORK_ARRAYS = 12


class MLMG(Learner):
    """Fills the label matrix smoothly over similar rows and co-occurring labels.

    After Wu, Lyu and Ghanem, "ML-MG: Multi-label learning with missing labels using a mixed
    graph", ICCV 2015. With T = 100 at known positives, −1 at known negatives and 0 at unknown
    cells, it minimises::

        −2 ⟨T, Z⟩ + lambda_rows tr(Zᵀ L_x Z) + lambda_labels tr(Z L_c Zᵀ)
        over 0 ≤ Z ≤ 1, with Z[:, parent] ≥ Z[:, child] on each edge of the hierarchy

    Both L are normalised Laplacians. L_x joins each row to its nearest ones with weight
    exp(−δ²/σ²), where δ is the squared distance and σ is δ at the seventh neighbour. L_c joins each
    label to those that its known positives have most often. The ancestors of a known positive
    count as positive, whatever Y says of them.

    The paper's method is transductive. To use it so, give `fit` the test rows too, with NaN for
    all their labels, and read `transduction_`. Scoring new rows is our addition: each is joined to
    its nearest training rows, Z is held fixed, and its scores z minimise::

        lambda_rows ‖z − m‖² + lambda_labels z L_c zᵀ

    under the same constraints. m is the mean of the neighbours' rows of Z, each weighted by its
    edge over the root of its degree. `complete` adds −2 ⟨T, z⟩, so that a row's known cells inform
    its unknown ones.

    Other departures:

    - The solver runs to a tolerance, where the authors take a fixed number of shrinking steps.
    - Features are used as given. The authors scale them to [−1, 1] with the test rows included.
    - A label is predicted above 0.5. The authors' rule is `threshold="top_5"`.

    The graphs follow the authors' code, but that δ is squared there was not checked. A fit costs
    the neighbour search, O(n²d), and then O(nq (n_neighbors + n_label_neighbors)) a step.

    Parameters
    ----------
    lambda_rows : float, default=0.1
        Weight of smoothness over rows. From about 1 up, known negatives give way to it.
    lambda_labels : float, default=0.01
        Weight of smoothness over labels.
    n_neighbors, n_label_neighbors : int, default=20 and 10
        How many rows each row is joined to, and how many labels each label.
    hierarchy : list of (parent, child) label indices, or None, default=None
        As `load_dataset` gives it. A label may have several parents. No child scores above its
        parent, and `predict` adds the ancestors of each label that the threshold rule picks.
    tol : float, default=1e-4
        Stop once no cell of Z is moved further than this by a step or by a hierarchy edge.
    max_iter : int, default=2000
    threshold : float, str or None, default=None
        How `predict` decides.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown training cells as absent: the naive baseline.

    Attributes
    ----------
    transduction_ : array of shape (n_rows, n_labels)
        Z, the scores of the training rows.
    n_iter_ : int

    Examples
    --------
    Label 0 is never marked present, but it is the parent of label 1.

    >>> from numpy import nan
    >>> X, Y = [[0], [1], [6], [7]], [[nan, 1, 0], [nan, nan, 0], [0, 0, 1], [0, nan, nan]]
    >>> MLMG(n_neighbors=1, hierarchy=[(0, 1)]).fit(X, Y).predict([[0.8], [6.8]]).tolist()
    [[1, 1, 0], [0, 0, 1]]
    """

    correlation_order = "second"

    def __init__(
        self,
        lambda_rows: float = 0.1,
        lambda_labels: float = 0.01,
        *,
        n_neighbors: int = 20,
        n_label_neighbors: int = 10,
        hierarchy: LabelPairs = None,
        tol: float = 1e-4,
        max_iter: int = 2000,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.lambda_rows = lambda_rows
        self.lambda_labels = lambda_labels
        self.n_neighbors = n_neighbors
        self.n_label_neighbors = n_label_neighbors
        self.hierarchy = hierarchy
        self.tol = tol
        self.max_iter = max_iter
        self.threshold = threshold
        self.unknown = unknown

    def check_params(self) -> None:
        super().check_params()
        check_number("lambda_rows", self.lambda_rows, positive=True)
        check_number("lambda_labels", self.lambda_labels)
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_label_neighbors", self.n_label_neighbors)
        check_hierarchy(self.hierarchy)
        check_number("tol", self.tol, positive=True)
        check_count("max_iter", self.max_iter)

    def predict(self, X: TableLike) -> Array:
        """Return 0 or 1 for every row and label, by the `threshold` rule and the hierarchy."""
        chosen = super().predict(X)
        return self._hierarchy.raise_parents(chosen)

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with its unknown cells estimated in [0, 1], from X and from its known cells."""
        features = self._check_new_rows(X)
        labels = self._check_matching_labels(Y, features.shape[0])
        implied = self._hierarchy.implied_labels(labels)
        estimates = self._extend(features, implied) * self.has_positive_
        estimates = np.where(np.isnan(implied), estimates, implied)
        return np.where(np.isnan(labels), estimates, labels)

    def _labels_with_positives(self, Y: Array) -> Array:
        hierarchy = check_hierarchy(self.hierarchy, Y.shape[1])
        return hierarchy.raise_parents((Y == 1).any(axis=0, keepdims=True)).ravel()

    def _fit(self, training: TrainingSet) -> None:
        n_rows, n_labels = training.Y.shape
        self._hierarchy = hierarchy = check_hierarchy(self.hierarchy, n_labels)
        require_memory(
            8 * _WORK_ARRAYS * n_rows * (n_labels + len(hierarchy.edges)),
            f"MLMG on {n_rows:,} rows and {n_labels:,} labels",
            "Use fewer rows or labels, or MLkNN.",
        )
        # The points of a grid may differ in their hierarchy.
        self.has_positive_ = self._labels_with_positives(training.Y)
        targets = _targets(hierarchy.implied_positives(training.Y))
        self._ranked = training.shared("ranked neighbors", (), lambda: RankedNeighbors(training.X))
        rows, self._degree_roots = training.shared(
            "row graph",
            self.n_neighbors,
            lambda: normalised_laplacian(row_weights(self._ranked, self.n_neighbors)),
        )
        labels, _ = training.shared(
            "label graph",
            (self.n_label_neighbors, hierarchy),
            lambda: normalised_laplacian(label_weights(targets > 0, self.n_label_neighbors)),
        )
        rows = self.lambda_rows * rows
        self._label_term = for_products(self.lambda_labels * labels)
        solution = minimise(
            lambda Z: rows @ Z + Z @ self._label_term - targets,
            2 * (self.lambda_rows + self.lambda_labels),
            (targets > 0).astype(np.float64),
            hierarchy,
            self.tol,
            self.max_iter,
        )
        self._warn_if_short(solution)
        self.transduction_, self.n_iter_ = solution.Z, solution.n_iter

    def _scores(self, X: Matrix) -> Array:
        return self._extend(X, None)

    def _extend(self, X: Matrix, Y: Array | None) -> Array:
        n_labels = self.transduction_.shape[1]
        scores = np.empty((X.shape[0], n_labels))
        width = self.n_neighbors + _WORK_ARRAYS * n_labels
        for block in self._ranked.search.query_blocks(len(scores), width):
            weights = row_weights(self._ranked, self.n_neighbors, X[block]) / self._degree_roots
            means = weights @ self.transduction_ / weights.sum(axis=1)[:, None]
            scores[block] = self._solve_rows(means, 0.0 if Y is None else _targets(Y[block]))
        return scores

    def _solve_rows(self, means: Array, targets: Array | float) -> Array:
        pull = self.lambda_rows * means + targets
        solution = minimise(
            lambda Z: self.lambda_rows * Z + Z @ self._label_term - pull,
            self.lambda_rows + 2 * self.lambda_labels,
            means,
            self._hierarchy,
            _NEW_ROW_TOL_FACTOR * self.tol,
            self.max_iter,
        )
        self._warn_if_short(solution)
        return solution.Z

    def _warn_if_short(self, solution: Solution) -> None:
        if solution.residual > self.tol:
            warnings.warn(
                f"MLMG stopped at max_iter={self.max_iter} with a residual of "
                f"{solution.residual:.2g}, above tol={self.tol:g}. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=5,
            )


def _targets(Y: Array) -> Array:
    return np.asarray(_POSITIVE_REWARD * (Y == 1) - (Y == 0))
