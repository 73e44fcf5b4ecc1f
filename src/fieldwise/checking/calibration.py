"""Calibrate a model's scores on its held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.core.shares import likeliest_shares

_FLOORS = (1e-2, 1e-5)  # a forest's zero means "rare", while a net's small scores still differ
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Calibrator:
    """Bias-corrected temperature scaling, drawn toward leaving the scores as they are.

    Exported decisions get a weight too, since they may rest on more than the scores.
    """

    rows: Array
    """The held-out rows that it was fitted to."""
    seen: Array
    """The mask of the classes that have any. It gives probabilities for these."""
    uses_decisions: bool
    fit: Array

    @classmethod
    def of(cls, scores: Scores, rows: Array) -> "Calibrator":
        own, seen = scores.own_held_out, np.bincount(scores.codes, minlength=len(scores.classes)) > 0
        unfitted = cls(rows, seen, own is not None and bool((own != scores.held_out.argmax(axis=1)).any()), np.empty(0))
        held_out = unfitted._inputs(scores.held_out, own, rows)
        members, n = one_hot(scores.codes[rows], len(seen))[:, seen].T.copy(), len(held_out)
        neutral, pulls = np.eye(n + seen.sum())[0], np.r_[np.full(n, 0.3), np.full(seen.sum(), 2.0)]

        def loss(fit: Array) -> tuple[float, Array]:
            log_proba, away = log_softmax(_logits(fit, held_out), axis=0), fit - neutral
            surplus = np.exp(log_proba) - members
            slope = np.r_[np.tensordot(held_out, surplus, 2), surplus.sum(axis=1)]
            return -(members * log_proba).sum() + pulls @ away**2, slope + 2 * pulls * away

        bounds = [(0, None)] * n + [(None, None)] * seen.sum()
        return replace(unfitted, fit=minimize(loss, neutral, jac=True, bounds=bounds).x)

    def held_out(self, scores: Scores) -> Array:
        return softmax(_logits(self.fit, self._inputs(scores.held_out, scores.own_held_out, self.rows)), axis=0).T

    def field(self, scores: Scores) -> Array:
        def calibrated(block: slice) -> Array:
            return softmax(_logits(self.fit, self._inputs(scores.field, scores.own, block)), axis=0).T

        return np.concatenate(map_blocks(calibrated, len(scores.field), _BLOCK_CELLS // len(self.seen)))

    def _inputs(self, proba: Array, own: Array | None, rows: Array | slice) -> Array:
        """Terms by classes by rows."""
        shares = (lifted := proba[rows].T[self.seen] + 1e-300) / lifted.sum(axis=0)
        logs = [np.log(shares + floor) for floor in _FLOORS]
        if own is not None and self.uses_decisions:
            logs.append(own[rows] == np.flatnonzero(self.seen)[:, None])
        return np.array(logs)


def _logits(fit: Array, inputs: Array) -> Array:
    return np.tensordot(fit[: len(inputs)], inputs, 1) + fit[len(inputs) :, None]


def implied_costs(scores: Scores) -> Array | None:
    """The costs under which the model's cut is Bayes' decision (Elkan, 2001). The cheaper error costs one.

    A threshold on a probability states them. On any other scale, the held-out rows show the probability at the cut.
    """
    if (cut := scores.cut) is None:
        return None
    if not scores.are_probabilities:
        at_cut = replace(scores, field=np.array([[1 - cut, cut]]), own_held_out=None)
        cut = Calibrator.of(at_cut, np.arange(len(scores.codes))).field(at_cut)[0, 1]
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
