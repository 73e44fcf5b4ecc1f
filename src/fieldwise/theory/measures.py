"""The measures, for any number of classes. Equation numbers are Levine and Khuon's."""

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.aliases import LabelsLike, SharesLike, TableLike
from fieldwise.core.inputs.labels import class_codes, read_labels
from fieldwise.errors import InputError
from fieldwise.theory.problem import Problem
from fieldwise.theory.results import Overlap, Performance, jackknife_error
from fieldwise.theory.sources import ScoredRows, sampled_rates

_TIE = 1e-9  # posteriors this close, relatively, differ only by rounding


def overlap(problem: Problem) -> Overlap:
    """The overlap matrix rho (equation 6): the integral of two classes' densities over the density of all rows.

    >>> from scipy.stats import norm
    >>> print(overlap(Problem.from_distributions([norm(0, 1), norm(2, 1)])))
    rho       0       1
    0    1.5504  0.4496
    1    0.4496  1.5504
    """
    rho = _matching(problem, problem.priors) / problem.priors
    return Overlap(problem.classes, rho[0], jackknife_error(rho[1:]))


def training_set_measure(problem: Problem, mix: SharesLike | None = None) -> Performance:
    """The published measure of a system that maps its training rows exactly, over all training sets of this mix.

    `joint` is equation 5 and `conditional` equation 8. Unless the mix equals the priors, this is not what a
    nearest-neighbour rule does, and the rows of `joint` do not sum to the priors: use `nearest_neighbour_limit`
    to predict a real system.

    >>> from scipy.stats import uniform
    >>> problem = Problem.from_distributions([uniform(0, 1), uniform(0.5, 1)])
    >>> round(training_set_measure(problem, mix=[20, 80]).false_alarm, 3)
    0.571
    """
    rho = _matching(problem, problem.priors) / problem.priors
    return _performance(problem, rho * problem.read_mix(mix))


def training_sample_measure(problem: Problem, X: TableLike | None = None, y: LabelsLike | None = None) -> Performance:
    """The published measure for one training set (equation 4), whose mean over training sets is equation 5.

    A problem made from labelled rows needs no `X` and `y`: its own rows are the training set.
    """
    if X is not None:
        posteriors = problem.posteriors(X)
        labels, known = read_labels(y, None, len(posteriors))
        posteriors, members = posteriors[known], one_hot(class_codes(labels, problem.classes), len(problem.classes))
        if not (len(members) and members.any(axis=1).all()):
            raise InputError(f"The labels must be among the problem's classes, {problem.classes.tolist()}.")
    elif isinstance(problem.source, ScoredRows) and problem.source.labelled:
        posteriors, members = normalise(problem.source.held_out * problem.priors), problem.source.members
    else:
        raise InputError("Pass the training set's rows X and their labels y.")
    joints = sampled_rates(posteriors, members).transpose(0, 2, 1) * members.mean(axis=0)
    return Performance(problem.classes, problem.priors, joints[0], joints[1:])


def nearest_neighbour_limit(problem: Problem, mix: SharesLike | None = None) -> Performance:
    """What the nearest-neighbour rule does on large training sets of this mix.

    The nearest row's label is a draw from the posterior under the training mix, so the priors play no part in
    `conditional`. It equals the published measure when the mix equals the priors.

    >>> from scipy.stats import uniform
    >>> problem = Problem.from_distributions([uniform(0, 1), uniform(0.5, 1)])
    >>> round(nearest_neighbour_limit(problem, mix=[20, 80]).false_alarm, 3)
    0.4
    """
    return _performance(problem, _matching(problem, problem.read_mix(mix)))


def stochastic_net(problem: Problem) -> Performance:
    """A net that draws its decision from the posterior (MAP1, equation 12). It errs more than the MAP test."""
    return nearest_neighbour_limit(problem)


def map_test(problem: Problem) -> Performance:
    """Decide for the most probable class, and split ties evenly (MAP2, equations 13 and 19 to 22).

    No rule errs less, so its `error` is the Bayes error.

    >>> from scipy.stats import norm
    >>> print(map_test(Problem.from_distributions([norm(0, 1), norm(2, 1)])))
    true \\ decided       0       1
    0               0.8413  0.1587
    1               0.1587  0.8413
    error 0.1587
    """

    def most_probable(likelihoods: Array) -> Array:
        scores = likelihoods * problem.priors
        return normalise((scores >= (1 - _TIE) * scores.max(axis=1, keepdims=True)).astype(np.float64))

    return _performance(problem, problem.source.rates(most_probable))


def _matching(problem: Problem, shares: Array) -> Array:
    """The rates of the rule that draws its decision from the posterior under these shares, then their replicates."""
    return problem.source.rates(lambda likelihoods: normalise((likelihoods + 1e-200) * shares))


def _performance(problem: Problem, rates: Array) -> Performance:
    joints = problem.priors[:, None] * rates
    return Performance(problem.classes, problem.priors, joints[0], joints[1:])
