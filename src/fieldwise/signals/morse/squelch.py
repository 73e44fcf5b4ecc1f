"""Throw out what the search took for Morse, but is a steady carrier or luck in the noise."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.trellis import Channel, Marks

_CARRIER_SECONDS = 2.7
_BURST_GAP = 9.0  # in units
# A search through pure noise finds marks with about this much energy over the noise, and little more.
_LUCKY_ENERGY = 8.0
_LEAST_IN_A_BURST, _LEAST_IN_ALL = 7.0, 22.0


def squelch(marks: Marks, channel: Channel, frame: float) -> Marks:
    """The marks that belong to a burst of keying which stands clear of the noise."""
    if not len(marks.starts):
        return marks
    sums, precisions = channel.running_sums()

    def amplitude(starts: Array, ends: Array) -> Array:
        return np.abs(sums[ends] - sums[starts]) / (precisions[ends] - precisions[starts])

    starts, ends, units = marks
    levels = amplitude(starts, ends)
    surplus = levels**2 * (precisions[ends] - precisions[starts]) - _LUCKY_ENERGY

    # A carrier comes back as one very long mark, or as long ones with a tone in the spaces between them.
    seconds = (ends - starts) * frame
    unbroken = amplitude(ends[:-1], starts[1:]) > 0.7 * np.minimum(levels[:-1], levels[1:])
    held = _groups(~unbroken | (seconds[:-1] + seconds[1:] < 0.4 * _CARRIER_SECONDS))
    keyed = np.bincount(held, seconds)[held] < _CARRIER_SECONDS

    slower, faster = np.maximum(units[:-1], units[1:]), np.minimum(units[:-1], units[1:])
    bursts = _groups((starts[1:] - ends[:-1] > _BURST_GAP * faster) | (slower > 2 * faster))
    kept = keyed & (np.bincount(bursts, surplus * keyed)[bursts] > _LEAST_IN_A_BURST)
    kept &= surplus[kept].sum() > _LEAST_IN_ALL
    return Marks(starts[kept], ends[kept], units[kept])


def _groups(breaks: Array) -> Array:
    return np.r_[0, np.cumsum(breaks)]
