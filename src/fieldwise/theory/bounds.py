"""Neyman-Pearson bounds: how much of a training set may be H1 under a cap on false alarms."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.theory.measures import nearest_neighbour_limit, training_set_measure
from fieldwise.theory.problem import Problem
from fieldwise.theory.results import Performance, jackknife_error

_EDGE = 1e-9  # the limit needs some rows of each class


@dataclass(frozen=True)
class MixBounds:
    """The largest share of H1 in training, and the joint probability P(H1 true, H1 decided) that it brings."""

    mix: float
    detection: float
    mix_error: float
    """The standard error, which is zero unless the problem was sampled."""
    detection_error: float


def training_set_bounds(problem: Problem, cap: float) -> MixBounds:
    """The paper's bounds, when the joint probability P(H0 true, H1 decided) must stay under `cap`.

    They bound equation 5, and a real nearest-neighbour rule can break them: see `nearest_neighbour_bounds`.
    The bound on detection has p0 in its denominator, where the paper misprints p1.

    >>> from scipy.stats import uniform
    >>> problem = Problem.from_distributions([uniform(0, 1), uniform(0.5, 1)], priors=[0.7, 0.3])
    >>> bounds = training_set_bounds(problem, cap=0.05)
    >>> round(bounds.mix, 4), round(bounds.detection, 4)
    (0.1429, 0.0929)
    """
    _check(problem, cap)
    alarms, detections = _decided_h1(training_set_measure(problem, mix=1))
    mixes = cap / np.maximum(alarms, cap)
    return _bounds(mixes, mixes * detections)


def nearest_neighbour_bounds(problem: Problem, cap: float) -> MixBounds:
    """The same bounds, for what the nearest-neighbour rule really does on large training sets."""
    _check(problem, cap)

    def at(mix: float) -> Array:
        return _decided_h1(nearest_neighbour_limit(problem, mix))

    if at(1 - _EDGE)[0, 0] <= cap:
        return _bounds(np.ones(1), at(1 - _EDGE)[1])
    if at(_EDGE)[0, 0] >= cap:
        return _bounds(np.zeros(1), np.zeros(1))
    mix = brentq(lambda mix: at(mix)[0, 0] - cap, _EDGE, 1 - _EDGE, xtol=1e-9)
    step = 1e-3 * min(mix, 1 - mix)
    alarms, detections = here = at(mix)
    alarm_slope, detection_slope = (at(mix + step) - here)[:, 0] / step
    moves = (alarms[0] - alarms) / alarm_slope  # one Newton step solves each replicate
    return _bounds(mix + moves, detections + detection_slope * moves)


def _check(problem: Problem, cap: float) -> None:
    if len(problem.classes) != 2:
        raise InputError(f"These bounds need two classes, and there are {len(problem.classes)}.")
    if not 0 < cap < 1:
        raise InputError(f"The cap must be a probability between 0 and 1, not {cap}.")


def _decided_h1(performance: Performance) -> Array:
    """The joint false-alarm and detection probabilities, each followed by its replicates."""
    return np.r_[performance.joint[None], performance.replicates][:, :, 1].T


def _bounds(mixes: Array, detections: Array) -> MixBounds:
    errors = (float(jackknife_error(values[1:])) for values in (mixes, detections))
    return MixBounds(float(mixes[0]), float(detections[0]), *errors)
