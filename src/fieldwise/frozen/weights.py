"""Fit the weights with which the experts are pooled."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import log_softmax, softmax

from fieldwise.core.arrays import Array, one_hot
from fieldwise.frozen.labelled import Labelled

_PULL, _PRIOR_PULL = 4.0, 16.0


@dataclass(frozen=True)
class PoolWeights:
    experts: Array
    prior: float
    """Of the log of the labelled shares."""
    held_out: Array
    loss: float

    @classmethod
    def fit(cls, scores: Array, rows: Labelled, defaults: Array, prior: float = 0.0) -> "PoolWeights":
        """The weights with the least held-out log loss, drawn toward `defaults` while there are few rows.

        The labelled shares join several experts as one more, with the default weight `prior`. Without them, flattening
        the probabilities would raise every rare class toward a common one.
        """
        truth, n_experts = one_hot(rows.codes, rows.n_classes), len(defaults)
        # A row that is alone in its class was scored by experts that had never met the class.
        weights = (rows.weights * (truth.sum(axis=0)[rows.codes] > 1))[:, None]
        pull = np.full(n_experts, _PULL)
        if n_experts > 1 and (prior or rows.groups_go_with_classes):
            shares = np.broadcast_to(log_prior(rows.shares), (1, *truth.shape))
            scores, defaults = np.concatenate([scores, shares]), np.r_[defaults, prior]
            pull = np.r_[pull, _PULL if rows.groups_go_with_classes else _PRIOR_PULL]

        def loss(pool: Array) -> tuple[float, Array]:
            log_proba, away = log_softmax(np.tensordot(pool, scores, 1), axis=1), pool - defaults
            slope = np.tensordot(scores, weights * (np.exp(log_proba) - truth), 2)
            return -(weights * truth * log_proba).sum() + pull @ away**2, slope + 2 * pull * away

        bounds = [(0.01 if n_experts == 1 else 0, 5)] * len(defaults)
        best = scipy.optimize.minimize(loss, defaults, jac=True, bounds=bounds)
        held_out = softmax(np.tensordot(best.x, scores, 1), axis=1)
        return cls(best.x[:n_experts], float(best.x[n_experts:].sum()), held_out, best.fun)


def log_prior(shares: Array) -> Array:
    return np.log(shares + 1e-6)
