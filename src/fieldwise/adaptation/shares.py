"""Estimate the field's class shares, and the chance that they have changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import within_classes
from fieldwise.core.shares import likeliest_shares, tilt
from fieldwise.meta.evidence import log_ratio

_BIAS_KEPT = 0.6  # the models behind held-out probabilities saw fewer rows, so their bias overstates the final one
_FEW_LABELS = 4  # a class. Below that, a model that lacks one of them favours other classes than the final one
_RARE = 0.25  # of an even share


@dataclass(frozen=True)
class ShareEstimate:
    shares: Array
    """If they have changed."""
    changed: float
    """The probability that they differ from the labelled rows' shares."""
    features: dict[str, Any]
    """For the meta-model."""


def class_bias(held_out: Array, members: Array) -> Array:
    """Weights that make held-out probabilities add up to their rows' true shares, as far as these rows can tell."""
    n_rows, n_classes = members.shape
    shares = normalise(members.sum(axis=0) + 1e-3)
    weighted = held_out if np.ptp(members.sum(axis=1)) == 0 else held_out[_resampled(members.sum(axis=1))]
    logs = np.log(tilt(weighted, shares))
    logs -= shares @ logs
    # The experts' floors overrate a rare class in every row. Were any of that left, EM would give it the whole field.
    # The fewer its rows, the less the held-out ones show of it, so it gets a margin too.
    rare, rows = shares < _RARE / n_classes, shares * n_rows
    kept = np.where(rare & (logs < 0), 1, _BIAS_KEPT * n_rows / (n_rows + 3 * n_classes))
    return np.exp(kept * logs) * np.where(rare, rows / (rows + 1), 1)


def estimate_shares(
    proba: Array, held_out: Array, members: Array, misfit: float, *, on_vectors: bool = False
) -> ShareEstimate:
    """Find the shares by EM (Saerens and others, 2002), and weigh them against "they are as they were".

    `misfit` is how far the field is from any mixture of the labelled classes, in units of sampling noise. Classes
    that have moved can pass for new shares, so the more misfit, the more evidence it takes.
    """
    (n_field, n_classes), assumed = proba.shape, normalise(members.sum(axis=0) + 1e-3)
    unbiased = normalise(proba * class_bias(held_out, members))
    likeliest = likeliest_shares(unbiased, assumed, 0.5 * n_classes * (1 + n_field / len(held_out)))
    # Equal counts were chosen by whoever labelled the rows, so they say less about the field than counts that fell.
    prior_odds = -1.0 if np.ptp(assumed) < 1e-9 else -2.5
    inflation = (1 + 4 * max(misfit, 0) ** 2) * (1 + on_vectors * (_FEW_LABELS * n_classes / len(held_out)) ** 2)
    odds, plain_odds = (evidence_of_change(proba, held_out, members, each) for each in (inflation, 1))
    shares = normalise(unbiased * likeliest / assumed).mean(axis=0)
    features = {
        "shares: by EM": log_ratio(shares, assumed),
        "shares: by EM alone": log_ratio(likeliest_shares(proba, assumed, 0.01 * n_field), assumed),
        "shares: by cautious EM": log_ratio(likeliest_shares(unbiased, assumed, 0.2 * n_field), assumed),
        "shares: change": np.abs(shares - assumed).sum() / 2,
        "shares: likelihood gained": np.arcsinh(50 * np.log(unbiased @ (likeliest / assumed)).mean()),
        "shares: Bayes factor": np.arcsinh(odds),
        "shares: Bayes factor without misfit": np.arcsinh(plain_odds),
    }
    return ShareEstimate(shares, float(expit(prior_odds + odds)), features)


def evidence_of_change(proba: Array, held_out: Array, members: Array, inflation: float) -> float:
    """The log Bayes factor, from how far the field's mean probabilities lie from those of the held-out rows."""
    (n_rows, n_classes), assumed = members.shape, normalise(members.sum(axis=0))
    means, scatter = within_classes(held_out, members, 0.2)
    centred = proba - proba.mean(axis=0)
    noise = scatter / max(n_rows - n_classes, 1) + (centred.T @ centred + scatter) / len(proba) ** 2
    noise = inflation * (noise + 1e-7 * np.eye(n_classes))
    other_shares = 2 / n_classes * means.T @ (np.diag(assumed) - np.outer(assumed, assumed)) @ means
    gap = proba.mean(axis=0) - assumed @ means

    def log_density(covariance: Array) -> float:
        return -0.5 * float(gap @ np.linalg.solve(covariance, gap) + np.linalg.slogdet(covariance)[1])

    return log_density(noise + other_shares) - log_density(noise)


def _resampled(weights: Array) -> Array:
    """Positions at even steps of the cumulative weight, so that each row comes up about as often as it weighs."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (np.arange(4 * len(weights)) + 0.5) * edges[-1] / (4 * len(weights)))
