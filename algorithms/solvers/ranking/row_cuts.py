"""Elisseeff and Weston's threshold function: a cut for each row, predicted from its scores."""

import numpy as np
from scipy import linalg

from labelgap.algorithms.arrays import Array

# How far beyond a row's scores its cut lies when all its labels fall on one side.
_CLEARANCE = 0.1
# A row's scores sum to a constant, and rare labels' scores barely vary. Scores are in units of the
# margin, so one small penalty tames both on any data.
_RIDGE = 0.1


def best_cuts(scores: Array, Y: Array) -> Array:
    """Return each row's lowest cut with the fewest errors on its known cells, which it must have.

    A cut lies midway between two adjacent scores, or just outside them all.
    """
    scores = np.where(np.isnan(Y), np.nan, scores)
    order = np.argsort(scores, axis=1)
    scores, Y = np.take_along_axis(scores, order, axis=1), np.take_along_axis(Y, order, axis=1)
    edges = np.pad(scores, ((0, 0), (1, 1)), constant_values=np.nan)
    below, above = edges[:, :-1], edges[:, 1:]
    # As a rising cut passes a present label it makes an error; at an absent one it mends one.
    errors = np.pad(np.nancumsum(2 * Y - 1, axis=1), ((0, 0), (1, 0)))
    errors[below == above] = np.inf
    best = np.arange(len(Y)), errors.argmin(axis=1)
    below, above = below[best], above[best]
    outside = np.where(np.isnan(below), above - _CLEARANCE, below + _CLEARANCE)
    return np.asarray(np.where(np.isnan(below + above), outside, (below + above) / 2))


def fit_cut_function(scores: Array, Y: Array) -> tuple[Array, float]:
    """Return the weights and the intercept that predict the rows' best cuts from their scores."""
    if not len(Y):
        return np.zeros(Y.shape[1]), 0.0
    cuts, means = best_cuts(scores, Y), scores.mean(axis=0)
    centred = scores - means
    system = centred.T @ centred + _RIDGE * np.eye(len(means))
    weights = linalg.cho_solve(linalg.cho_factor(system), centred.T @ cuts)
    return weights, float(cuts.mean() - means @ weights)
