"""Rank-SVM: a large margin between each row's present and absent labels."""

from labelgap.algorithms.learners.ranking_machine import RankingMachine
from labelgap.algorithms.solvers.ranking.losses import MeanHinge


class RankSVM(RankingMachine):
    """A support vector machine that ranks labels, with a learned threshold for each row.

    After Elisseeff and Weston, "A kernel method for multi-labelled classification", NIPS 2001.
    With P_i and N_i the present and absent labels of row i, and f_k(x) = ⟨w_k, φ(x)⟩ + b_k, it
    minimises::

        ½ Σ_k ‖w_k‖² + Σ_i C / (|P_i| |N_i|) Σ_{k∈P_i, l∈N_i} max(0, 1 − f_k(x_i) + f_l(x_i))

    It then finds the cut with the fewest errors in each training row, and regresses those cuts on
    the rows' scores, which gives t(x). `decision_function` is f_k(x) − t(x): each row's ranking is
    that of f, and a label is predicted above 0. `complete` squashes it, without calibration.

    An unknown cell is in neither P_i nor N_i, and counts in no cut's errors. So w learns only from
    rows with both a known present and a known absent label. Labels that are nested, each
    implying the next, are ranked by the biases alone: all rows then get the same prediction.

    Departures from the paper:

    - The solver is ADMM, run to a duality gap, in place of Frank-Wolfe with a linear programme
      per step. The biases are among its variables, so they need no recovery from the dual.
    - The regression for t has a slight ridge, as the scores are collinear. It also learns from
      fully known rows with no label or with all of them, which have no pair.
    - A lone label is ranked against its own negation, which makes an ordinary SVM. The fitted
      attributes then have a second entry, for the negation.

    Memory and the time of a step follow q times the number of present cells. The linear kernel
    adds square matrices of side about min(n, d). The others add four of side n, which a sweep
    reserves only through the method's `memory_gb`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        Larger values follow the training rows more closely. "auto" is 16 over a ridge penalty: for
        the linear kernel the best by leave-one-out least squares, and else twice the rows'
        variance under the kernel. So it does not depend on the features' unit.
    kernel : {"linear", "polynomial", "rbf"}, default="linear"
        x·z, (gamma x·z + coef0)^degree or exp(−gamma ‖x − z‖²).
    gamma : float or "scale", default="scale"
        "scale" is one over the rows' mean squared distance from their centre ("rbf") or from the
        origin ("polynomial").
    degree : int, default=3
    coef0 : float, default=1.0
    fit_intercept : bool, default=True
        Whether there are biases b.
    tol : float, default=1e-3
        Stop once a duality gap proves that no weights, with any biases within 0.1 of these, lower
        the objective by more than this share of it.
    max_iter : int, default=2000
        Reaching it gives a `ConvergenceWarning`.
    threshold : float, str or None, default=None
        How `predict` turns scores into 0 and 1; see `labelgap.algorithms.thresholds`.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.

    Attributes
    ----------
    coef_ : array of shape (n_labels, n_features)
        w, for the linear kernel only.
    intercept_ : array of shape (n_labels,)
    cut_coef_ : array of shape (n_labels,)
    cut_intercept_ : float
        t(x) is f(x) · cut_coef_ + cut_intercept_.
    C_ : float
    objective_ : float
    duality_gap_ : float
        As a share of the objective.
    n_iter_ : int

    Examples
    --------
    >>> from numpy import nan
    >>> X, Y = [[0], [1], [6], [7]], [[1, 0, 0], [1, nan, 0], [0, 1, 1], [0, 1, nan]]
    >>> RankSVM().fit(X, Y).predict([[0.5], [6.5]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    _loss = MeanHinge
