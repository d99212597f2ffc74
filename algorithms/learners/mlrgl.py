"""MLR-GL: multi-label ranking with a group lasso, for labels that were left unassigned."""

from labelgap.algorithms.learners.ranking_machine import RankingMachine
from labelgap.algorithms.solvers.ranking.losses import GroupHinge


class MLRGL(RankingMachine):
    """A ranking machine that lets a few absent labels outrank the present ones cheaply.

    After Bucak, Jin and Jain, "Multi-label learning with incomplete class assignments", CVPR 2011.
    The objective is reconstructed: it was checked against neither the paper nor the authors' code.
    With P_i and N_i the present and absent labels of row i, and f_k(x) = ⟨w_k, φ(x)⟩ + b_k, it
    minimises::

        ½ Σ_k ‖w_k‖² + C Σ_i Σ_{l∈N_i} √( Σ_{k∈P_i} max(0, 1 − f_k(x_i) + f_l(x_i))² )

    The root is a group lasso with a group for each absent label. One that is present in truth, and
    so scores as high as all of P_i, costs √|P_i| and not |P_i|.

    An unknown cell is in neither P_i nor N_i. The paper knows only assigned and unassigned labels:
    `unknown="negative"` with `fit_intercept=False` is its model.

    Departures from the paper:

    - It has no biases b. Without them, centred features cannot tell common labels from rare ones.
    - It only ranks. Here `RankSVM`'s threshold function t(x) is learned from the known cells,
      `decision_function` is f_k(x) − t(x), and a label is predicted above 0.
    - The solver is ADMM, run to a duality gap, in place of block coordinate descent.
    - A lone label is ranked against its own negation, as in `RankSVM`.

    The other parameters, the attributes and the cost are those of `RankSVM`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The loss is summed over a row's absent labels, so useful values are far below `RankSVM`'s.
        "auto" is that learner's, divided by the mean of |N_i| √|P_i| over the rows with pairs.

    Examples
    --------
    >>> from numpy import nan
    >>> X, Y = [[0], [1], [6], [7]], [[1, 0, 0], [1, nan, 0], [0, 1, 1], [0, 1, nan]]
    >>> MLRGL().fit(X, Y).predict([[0.5], [6.5]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    _loss = GroupHinge
