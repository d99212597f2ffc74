"""Classifier chains: each label's classifier also sees the labels before it."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix, TableLike, row_blocks
from labelgap.algorithms.label_links import LinkedLearner
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_count
from labelgap.algorithms.solvers.logistic import DEFAULT_MAX_ITER, DEFAULT_TOL
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Classifier

# What a label takes in each chain before it has a model, in Python objects.
_LEAST_LINK_BYTES = 200


class ClassifierChains(LinkedLearner):
    """One classifier chain, or an ensemble (Read, Pfahringer, Holmes and Frank, 2011).

    Each label gets the objective of `BinaryRelevance`, on the features and the 0/1 values of the
    labels before it in the chain. New rows go down the chain, and each decision is passed on. On
    complete labels one chain is scikit-learn's `ClassifierChain`. The default logistic regressions
    of a chain are solved all at once.

    The original method knows no unknown cells; their treatment is ours. A label is trained on the
    rows where it is known. As an input to later labels it is filled first, as in `LabelPowerset`.
    `complete` passes on a row's known cells in place of decisions.

    An ensemble predicts the labels that at least half of its chains do. Unlike in the paper, a
    score is the chains' mean probability, not their share of votes, and the chains differ only in
    their order: each is trained on all rows.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        Cloned for each label of each chain. It replaces the logistic regression, so `C`, `tol` and
        `max_iter` have no effect. If it has no probabilities, the logistic function of its margins
        stands in, and there is no `predict_proba`.
    n_chains : int, default=1
        Chains after the first have random orders.
    order : list of int or "random", default=None
        The first chain's labels, by position. By default it follows the columns.
    random_state : int, default=None
        Seeds the orders, and each part of `estimator` that has no seed of its own.
    C : float, default=1.0
        Inverse weight of the penalty. Larger values follow the training rows more closely.
    tol : float, default=0.05
        A label stops one step after its Newton decrement falls below this.
    max_iter : int, default=300
        Most iterations for one label. Reaching it gives a `ConvergenceWarning`.
    threshold : default=None
        The rule by which `predict` decides. Numbers and tuned cuts apply to the scores, and leave
        the decisions inside a chain as they are.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as 0.

    Attributes
    ----------
    orders_ : array of shape (n_chains, n_labels)
    n_iter_ : int
        The iterations of the slowest label. Set only without `estimator`.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]
    >>> ClassifierChains(order=[1, 0]).fit(X, Y).predict([[0], [7]]).tolist()
    [[1, 0], [0, 1]]
    """

    def __init__(
        self,
        estimator: Classifier = None,
        n_chains: int = 1,
        order: Sequence[int] | str | None = None,
        random_state: int | None = None,
        *,
        C: float = 1.0,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        super().__init__(
            estimator,
            C=C,
            tol=tol,
            max_iter=max_iter,
            threshold=threshold,
            unknown=unknown,
            random_state=random_state,
        )
        self.n_chains = n_chains
        self.order = order

    def check_params(self) -> None:
        super().check_params()
        check_count("n_chains", self.n_chains)
        if not _is_order(self.order):
            raise ValueError(
                "order must be None, 'random' or a list that holds each label's position once, "
                f"such as [2, 0, 1], but it is {self.order!r}."
            )

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with each unknown cell's probability, given the known cells before it."""
        features = self._check_new_rows(X)
        labels = self._check_matching_labels(Y, features.shape[0])
        chances, _ = self._follow_chains(features, labels)
        return np.where(np.isnan(labels), chances * self.has_positive_, labels)

    def _fit(self, training: TrainingSet) -> None:
        self.orders_ = self._choose_orders(training.Y.shape[1])
        graphs = [[order[:place] for place in np.argsort(order)] for order in self.orders_]
        self._chains = self._fit_links(training, graphs)

    def _choose_orders(self, n_labels: int) -> Array:
        require_memory(
            int(self.n_chains) * n_labels * _LEAST_LINK_BYTES,
            f"ClassifierChains with {self.n_chains:,} chains",
            "Lower n_chains.",
        )
        columns = np.tile(np.arange(n_labels), (self.n_chains, 1))
        orders = np.random.default_rng(self.random_state).permuted(columns, axis=1)
        if not isinstance(self.order, str):
            first = columns[0] if self.order is None else self.order
            if len(first) != n_labels:
                raise ValueError(f"order lists {len(first)} labels, but Y has {n_labels}.")
            orders[0] = first
        return orders

    def _scores(self, X: Matrix) -> Array:
        return self._follow_chains(X)[0]

    def _own_decisions(self, X: Matrix, scores: Array) -> Array:
        return self._follow_chains(X)[1] >= 0.5

    def _follow_chains(self, X: Matrix, known: Array | None = None) -> tuple[Array, Array]:
        """Return the chains' mean probabilities and mean decisions."""
        n_chains, n_labels = self.orders_.shape
        chances, votes = np.zeros((2, X.shape[0], n_labels))
        for rows in row_blocks(X.shape[0], 8 * n_labels):
            block = X[rows]
            for order, links in zip(self.orders_, self._chains, strict=True):
                link = links.log_odds(block)
                log_odds, values = np.zeros((2, n_labels, block.shape[0]))
                for label in order:
                    log_odds[label] = link(label, values)
                    values[label] = links.decide(block, label, values, log_odds[label])
                    if known is not None:
                        column = known[rows, label]
                        np.copyto(values[label], column, where=~np.isnan(column))
                chances[rows] += expit(log_odds).T
                votes[rows] += values.T
        return chances / n_chains, votes / n_chains


def _is_order(order: object) -> bool:
    if order is None or isinstance(order, str):
        return order in (None, "random")
    if not isinstance(order, Sequence | np.ndarray) or getattr(order, "ndim", 1) != 1:
        return False
    are_whole = all(isinstance(label, Integral) for label in order)
    return are_whole and sorted(order) == list(range(len(order)))
