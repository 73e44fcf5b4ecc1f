"""A row's class given its own priors, or given the rows around it in a Markov chain."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.kernels.compiled import kernel

_PRIOR_STEPS = 10.0  # a prior pseudo-count of transitions from each class, which steadies the rarer ones
_BALANCING_ROUNDS = 20
LEAST = 1e-9


def under_priors(proba: Array, shares: Array, priors: Array) -> Array:
    """Bayes' rule. A class whose prior is zero is ruled out, however sure the model was."""
    weighed = normalise((proba + LEAST) * priors / np.maximum(shares, LEAST))
    return np.where(np.isnan(priors[:, :1]), proba, weighed)


def smoothed(proba: Array, transitions: Array, shares: Array) -> Array:
    """Each row's probabilities given all the rows, by the forward-backward algorithm."""
    filtered = _forward(proba / np.maximum(shares, LEAST), transitions, shares)
    return _backward(filtered, filtered[:-1] @ transitions, transitions)


def transitions_from(steps: Array, shares: Array) -> Array:
    """Transition probabilities from the `steps` between neighbouring rows, with `shares` as stationary distribution.

    This understates the order, on purpose. Where the columns change slowly, so do the errors, and Baum-Welch takes
    them for long runs of one class: on daily weather it lost ten points.
    """
    seen = normalise(steps.sum(axis=0) + shares)
    by_chance = normalise(steps.sum(axis=1)) @ seen
    stay = max(np.trace(steps) - by_chance * steps.sum(), 0) / ((1 - by_chance) * steps.sum() + _PRIOR_STEPS)
    transitions = steps + _PRIOR_STEPS * (stay * np.eye(len(shares)) + (1 - stay) * seen) + LEAST
    for _ in range(_BALANCING_ROUNDS):
        transitions = normalise(transitions * (shares + LEAST) / (shares @ transitions))
    return transitions


@dataclass
class Chain:
    """The order of a stream's classes, for rows that must be decided before the next arrives."""

    learns: bool
    transitions: Array
    steps: Array
    last: Array
    last_alone: Array
    """The latest row's probabilities, with and without the rows before it."""

    @classmethod
    def start(cls, transitions: Array | None, shares: Array) -> "Chain":
        steps = np.zeros((len(shares), len(shares)))
        known = transitions_from(steps, shares) if transitions is None else transitions
        return cls(transitions is None, known, steps, shares, np.zeros(len(shares)))

    def follow(self, proba: Array, shares: Array) -> Array:
        """Weigh each of these next rows with all before it."""
        filtered = _forward(proba / np.maximum(shares, LEAST), self.transitions, self.last)
        self.steps = self.steps + np.vstack([self.last_alone, proba[:-1]]).T @ proba
        self.last, self.last_alone = filtered[-1].copy(), proba[-1].copy()
        return filtered

    def relearn(self, shares: Array, kept: float) -> None:
        if self.learns:
            self.transitions = transitions_from(self.steps, shares)
        self.steps = kept * self.steps


@kernel
def _forward(likelihoods: Array, transitions: Array, before: Array) -> Array:
    """Each row's probabilities given the rows up to it."""
    filtered = np.zeros_like(likelihoods)
    for row in range(len(likelihoods)):
        for a in range(len(before)):
            for b in range(len(before)):
                filtered[row, b] += before[a] * transitions[a, b] * likelihoods[row, b]
        total = filtered[row].sum()
        for b in range(len(before)):
            filtered[row, b] /= total
        before = filtered[row]
    return filtered


@kernel
def _backward(filtered: Array, foreseen: Array, transitions: Array) -> Array:
    """Each row's probabilities given all the rows. `foreseen` are those of the next row, given the rows up to this."""
    smoothed = filtered.copy()
    for row in range(len(foreseen) - 1, -1, -1):
        for a in range(len(transitions)):
            support = 0.0
            for b in range(len(transitions)):
                support += transitions[a, b] * smoothed[row + 1, b] / foreseen[row, b]
            smoothed[row, a] *= support
    return smoothed
