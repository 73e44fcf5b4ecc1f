"""Many learning curves that the pilot leaves possible, and the confusion that each would bring.

The separation rises by a `gain` over the first tenfold of labels, and levels off as a power of their number.
The pilot sets its level and, in part, its gain. The constants were chosen on the tuning sets of benchmarks/plan.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from fieldwise.core.arrays import Array
from fieldwise.frozen.labelled import FOLDS
from fieldwise.planning.gaussian import CLOSEST, FARTHEST, misses, separation_at
from fieldwise.planning.pilot import PROBE_SIZE, RESPONSE, Pilot

_RIVALS = 9  # a class is confused only with this many, its nearest
_OPTIMISM = 7.0  # over the rows: the separation that weighing the experts on the held-out rows adds to them
_USUAL_GAIN = 0.12  # times one plus the separation
_GAIN_SD = 0.6  # the standard deviation of its logarithm
_POWERS = 0.2, 0.8
_RESPONSE_SD = 0.15
_SCORE_NOISE = 0.7
_STRETCHES = np.linspace(-3, 3, 241)


@dataclass(frozen=True)
class Futures:
    """Arrays run over futures first. The first future is the best guess, and the others are drawn around it."""

    level: Array
    gain: Array
    power: Array
    response: Array
    training_noise: Array
    """Standard normal: how good a training set turns out."""
    trained: Array
    """The rows of each class on which `level` was reached."""
    rivals: Array
    """Classes by rivals: the positions of each class's nearest others."""
    distances: Array
    """Classes by rivals: the pilot's separation of each pair. Only their proportions count."""
    leans: Array
    """Classes by rivals: the side to which each boundary lies."""
    reached: Array
    """The overall separation that each of `_STRETCHES` gives to those distances."""
    pair_noise: Array
    tilts: Array
    """Standard normal, by classes: whom a trained model happens to favour."""

    @classmethod
    def draw(cls, pilot: Pilot) -> "Futures":
        n_classes, rng = len(pilot.counts), np.random.default_rng(0)
        n_futures = int(np.clip(10_000 // n_classes, 60, 1000))

        def normal(*shape: int) -> Array:
            return np.r_[np.zeros((1, *shape)), rng.normal(size=(n_futures, *shape))]

        error, rows = pilot.balanced_error(), n_classes**2 / (1 / pilot.independent).sum()
        errors = betaincinv(rows * error + 0.5, rows * (1 - error) + 0.5, ndtr(normal()))
        level = np.maximum(separation_at(errors, n_classes) - _OPTIMISM / max(len(pilot.codes), 20), CLOSEST)
        pair_errors = np.clip(pilot.pair_errors(), 1e-9, 0.5) - np.eye(n_classes)
        rivals = np.argsort(-pair_errors, axis=1, kind="stable")[:, : min(n_classes - 1, _RIVALS)]
        distances = -2 * ndtri(np.take_along_axis(pair_errors, rivals, axis=1))
        leans = np.take_along_axis(pilot.leans(), rivals, axis=1)
        stretched = misses(_stretch(distances, _STRETCHES[:, None, None]) / 2 + leans).sum(axis=2).mean(axis=1)
        class_noise = normal(n_classes) * np.sqrt(2.5 / pilot.independent) * (n_classes > 2)
        class_noise -= class_noise.mean(axis=1, keepdims=True)
        return cls(
            level,
            _gain(pilot, level) * np.exp(_GAIN_SD * normal()),
            np.interp(ndtr(normal()), [0, 1], _POWERS),
            RESPONSE + _RESPONSE_SD * normal(),
            normal(),
            pilot.counts * (FOLDS - 1) / FOLDS,
            rivals,
            distances,
            leans,
            separation_at(stretched, n_classes),
            class_noise[:, :, None] + class_noise[:, rivals],
            normal(n_classes),
        )

    def separation(self, growth: Array) -> Array:
        """Each future's separation when the labels have grown by these factors, which may be infinite or below one."""
        level, gain, power = (
            np.reshape(a, (-1,) + (1,) * np.ndim(growth)) for a in (self.level, self.gain, self.power)
        )
        headroom = gain / (1 - 10**-power)
        more = level + headroom * (1 - np.maximum(growth, 1) ** -power)
        fewer = level * np.minimum(growth, 1) ** np.minimum(headroom * power / level, 0.5)
        return np.where(growth >= 1, more, fewer)

    def limit(self, priors: Array) -> Array:
        """Each future's `missed` with no end of labels, for the rule that knows the priors."""
        separation = self.separation(np.full(self.rivals.shape, np.inf))
        return self._missed(separation, self._against(np.log(priors)), 0)

    def missed(self, counts: Array, priors: Array | None = None) -> Array:
        """Futures by classes by rivals: the share of a class that is taken for a rival, after training on `counts`.

        With `priors`, the model is told them and corrects for its training mix.
        """
        size = _harmonic(counts, self.rivals)
        separation = self.separation(size / _harmonic(self.trained, self.rivals))
        separation = separation + self.training_noise[:, None, None] * 0.6 / np.sqrt(size)
        odds = self.response[:, None] * np.log(counts) + (0 if priors is None else np.log(priors / counts))
        return self._missed(separation, self._against(odds), self._against(self.tilts * np.sqrt(0.005 + 0.6 / counts)))

    def rates(self, missed: Array) -> Array:
        """P(decided | true) in full, from one or more futures' `missed`."""
        rates = np.zeros((*missed.shape[:-1], len(self.rivals)))
        np.put_along_axis(rates, np.broadcast_to(self.rivals, missed.shape), missed, axis=-1)
        return rates + np.eye(len(self.rivals)) * (1 - missed.sum(axis=-1, keepdims=True))

    def _against(self, values: Array) -> Array:
        return values[..., None] - values[..., self.rivals]

    def _missed(self, separation: Array, odds: Array, tilt: Array | float) -> Array:
        distances = _stretch(self.distances, np.interp(separation, self.reached, _STRETCHES)) + self.pair_noise
        distances = np.clip(distances, CLOSEST, FARTHEST)
        # However close the classes are, a trained model's scores vary, and that limits what the odds can do.
        return misses(distances / 2 + self.leans + odds / np.hypot(distances, _SCORE_NOISE) + tilt)


def _gain(pilot: Pilot, level: Array) -> Array:
    """Half from the pilot's own slope and half from what is usual. A large pilot has less left to gain."""
    usual = _USUAL_GAIN * (1 + level)
    gain = usual if pilot.slope is None else (usual + max(pilot.slope, 0)) / 2
    return gain * (PROBE_SIZE * np.mean(1 / pilot.counts)) ** 0.25


def _stretch(distances: Array, by: Array) -> Array:
    return np.clip((1 + distances) * np.exp(by) - 1, CLOSEST, FARTHEST)


def _harmonic(counts: Array, rivals: Array) -> Array:
    """The balanced class size that is worth as much to each pair as these counts."""
    return 2 / (1 / counts[:, None] + 1 / counts[rivals])
