"""Calibrate a model's scores on its held-out rows."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.core.shares import likeliest_shares

_FLOORS = (1e-2, 1e-5)  # a forest's zero means "rare", while a net's small scores still differ
_BLOCK_CELLS = 2**16


def calibrate(scores: Scores, rows: Array, seen: Array) -> tuple[Array, Array]:
    """Probabilities of the `seen` classes, for these held-out `rows` and for the field.

    Bias-corrected temperature scaling, drawn toward leaving the scores as they are. Exported decisions get a weight
    too, since they may rest on more than the scores.
    """

    def inputs(proba: Array, own: Array | None) -> Array:
        logs = [np.log(normalise(proba[:, seen]) + floor) for floor in _FLOORS]
        return np.array(logs if own is None else [*logs, one_hot(own, len(seen))[:, seen]])

    own = scores.own_held_out
    informative = own is not None and (own != scores.held_out.argmax(axis=1)).any()
    held_out = inputs(scores.held_out[rows], own[rows] if own is not None and informative else None)
    members, n = one_hot(scores.codes[rows], len(seen))[:, seen], len(held_out)
    neutral, pulls = np.eye(n + seen.sum())[0], np.r_[np.full(n, 0.3), np.full(seen.sum(), 2.0)]

    def loss(fit: Array) -> tuple[float, Array]:
        log_proba, away = log_softmax(np.tensordot(fit[:n], held_out, 1) + fit[n:], axis=1), fit - neutral
        surplus = np.exp(log_proba) - members
        slope = np.r_[np.tensordot(held_out, surplus, 2), surplus.sum(axis=0)]
        return -(members * log_proba).sum() + pulls @ away**2, slope + 2 * pulls * away

    fit = minimize(loss, neutral, jac=True, bounds=[(0, None)] * n + [(None, None)] * seen.sum()).x

    def calibrated(side: Array) -> Array:
        return softmax(np.tensordot(fit[:n], side, 1) + fit[n:], axis=1)

    def in_field(block: slice) -> Array:
        return calibrated(inputs(scores.field[block], scores.own[block] if informative else None))

    return calibrated(held_out), np.concatenate(map_blocks(in_field, len(scores.field), _BLOCK_CELLS // len(seen)))


def implied_costs(scores: Scores) -> Array | None:
    """The costs under which the model's cut is Bayes' decision (Elkan, 2001). The cheaper error costs one.

    A threshold on a probability states them. On any other scale, the held-out rows show the probability at the cut.
    """
    if (cut := scores.cut) is None:
        return None
    if not scores.are_probabilities:
        at_cut = replace(scores, field=np.array([[1 - cut, cut]]), own_held_out=None)
        cut = calibrate(at_cut, np.arange(len(scores.codes)), np.ones(2, bool))[1][0, 1]
    cut = np.clip(cut, 1e-6, 1 - 1e-6)
    return np.array([[0, cut], [1 - cut, 0]]) / min(cut, 1 - cut)


def unseen_proba(scores: Scores, seen: Array, priors: Array | None) -> Array:
    """Each field row's probabilities of the classes with no held-out row, which nothing can calibrate.

    They are the model's own, under the field's shares. The odds that it assumed for such a class are the mean odds
    that it gives it on the other classes' rows.
    """
    held_out, field = (np.c_[side[:, seen].sum(axis=1), side[:, ~seen]] for side in (scores.held_out, scores.field))
    assumed = normalise(np.mean(held_out / np.maximum(held_out[:, :1], 0.01), axis=0) + 1 / len(held_out))
    shares = likeliest_shares(field, assumed, 1) if priors is None else np.r_[priors[seen].sum(), priors[~seen]]
    return normalise(field * shares / assumed)[:, 1:]
