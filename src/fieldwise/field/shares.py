"""Estimate the field's class shares from probabilities, and correct the probabilities for them."""

import numpy as np

from fieldwise.core.arrays import Array, normalise


def likeliest_shares(proba: Array, assumed: Array, pull: float) -> Array:
    """EM on the shares, with `pull` imagined rows that are mixed as `assumed`."""
    likelihood, shares = proba / np.maximum(assumed, 1e-12), assumed
    for _ in range(100):
        expected = shares * (likelihood.T @ (1 / (likelihood @ shares + 1e-300)))
        shares = normalise(expected + pull * assumed)
    return shares
