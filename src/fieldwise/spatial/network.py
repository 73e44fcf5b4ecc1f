"""A network in the place of a scene's classifier. Smoothing needs every pixel's probabilities, so it gives them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.network import TESTED, Network, accuracy_lost, distil

Proba = Callable[[Array], Array]
"""From features by pixels to classes by pixels."""

_WIDTHS = (32, 96)  # as they are tried
_MOST_LOSS = 0.003  # of accuracy, by the classifier's own probabilities


@dataclass(frozen=True)
class Imitation:
    """Out-of-distribution pixels, beyond the range that the network learned from, go to the `teacher`."""

    teacher: Proba
    network: Network
    low: Array
    high: Array

    def __call__(self, layers: Array) -> Array:
        proba = self.network(layers)
        if (strange := ((layers < self.low) | (layers > self.high)).any(axis=0)).any():
            proba[:, strange] = self.teacher(layers[:, strange])
        return proba


def faster(teacher: Proba, sample: Array, labelled: Array, seed: int) -> Proba:
    """A network, if it decides sampled pixels that it has not seen about as well as the teacher. Otherwise that.

    The labelled pixels show it classes that are too rare for the sample.
    """
    if len(sample) < 2 * TESTED:
        return teacher
    values = np.vstack([sample, labelled])
    low, high = (extreme(values[TESTED:], axis=0)[:, None].astype(np.float32) for extreme in (np.min, np.max))

    def accept(network: Network, held_out: Array, expected: Array) -> Proba | None:
        imitation = Imitation(teacher, network, low, high)
        decided = imitation(held_out.T.astype(np.float32)).argmax(axis=0)
        return imitation if accuracy_lost(expected, decided).mean() <= _MOST_LOSS else None

    return distil(values, teacher(values.T).T, _WIDTHS, seed, accept) or teacher
