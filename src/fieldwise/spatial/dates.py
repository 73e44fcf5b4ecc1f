"""Bring another date of the same place to the labelled scene's levels: relative radiometric normalisation.

Each band gets the gain and offset that give the unchanged pixels the same mean and spread on both dates. They are found
by concentration steps on the Mahalanobis distance of the difference, as in the minimum covariance determinant.
"""

import numpy as np

from fieldwise.adaptation.diagnosis import Step
from fieldwise.core.arrays import Array

MATCH = "match the bands to the labelled date"
_FEWEST = 500  # pixels
_ALIKE = 0.5  # the correlation of the middle band, below which the ground is not what the two dates show
_CHANGED = 10.0  # times the median squared distance
_ROUNDS = 8


def match_dates(labelled: Array, field: Array) -> tuple[Array, Array, tuple[Step, ...]]:
    """Gains and offsets for the field's bands, from the same pixels on both dates, by bands. None may be NaN."""
    as_they_are = np.ones(field.shape[1]), np.zeros(field.shape[1])
    if len(field) < _FEWEST:
        return *as_they_are, ()
    same = np.ones(len(field), bool)
    for limit in [1.0] * _ROUNDS + [_CHANGED] * 2:
        differences = _scores(labelled, same) - _scores(field, same)
        spread = np.atleast_2d(np.cov(differences[same].T)) + 1e-4 * np.eye(field.shape[1])
        distances = (differences @ np.linalg.inv(spread) * differences).sum(axis=1)
        same = distances <= limit * np.median(distances)
    alike = float(np.median((_scores(labelled, same) * _scores(field, same))[same].mean(axis=0)))
    if alike < _ALIKE:
        reason = f"The two cover the same ground, but hardly look alike: a correlation of {alike:.2f}. Look for clouds."
        return *as_they_are, (Step(MATCH, False, reason),)
    gains = _spread(labelled[same]) / _spread(field[same])
    reason = (
        f"Where the two overlap, {same.mean():.0%} of the pixels look unchanged, with a correlation of {alike:.2f}."
    )
    return gains, labelled[same].mean(axis=0) - gains * field[same].mean(axis=0), (Step(MATCH, True, reason),)


def _scores(values: Array, same: Array) -> Array:
    return (values - values[same].mean(axis=0)) / _spread(values[same])


def _spread(values: Array) -> Array:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
