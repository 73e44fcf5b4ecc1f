"""Throw out what the search took for Morse, but is luck in the noise or a steady carrier."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.trellis import Channel, Marks

_CARRIER_SECONDS = 2.7
_BURST_GAP = 9.0  # in units
# A search through pure noise finds marks with about this much energy over the noise, and little more.
_LUCKY_ENERGY = 8.0
_LEAST_IN_A_BURST, _LEAST_IN_ALL = 7.0, 22.0
_BESIDE = (-100, -80, -60, 60, 80, 100)  # hertz from the tone
_DROOP = 0.8  # the share of the noise that the frames keep there


def without_noise(marks: Marks, channel: Channel, frame: float) -> Marks:
    """The marks that belong to a burst of keying which stands clear of the noise."""
    starts, ends, units = marks
    if not len(starts):
        return marks
    seconds = np.arange(len(channel.signal)) * frame

    def energy(hertz: float) -> Array:
        sums, precisions = channel._replace(signal=channel.signal * np.exp(2j * np.pi * hertz * seconds)).running_sums()
        return np.abs(sums[ends] - sums[starts]) ** 2 / (precisions[ends] - precisions[starts])

    slower, faster = np.maximum(units[:-1], units[1:]), np.minimum(units[:-1], units[1:])
    bursts = _groups((starts[1:] - ends[:-1] > _BURST_GAP * faster) | (slower > 2 * faster))
    # Noise that comes and goes, as when a transmitter mutes the receiver, is as loud beside the tone as on it.
    beside = np.median([np.bincount(bursts, energy(hertz)) for hertz in _BESIDE], axis=0) / np.bincount(bursts)
    surplus = energy(0) / np.maximum(beside / _DROOP, 1)[bursts] - _LUCKY_ENERGY
    kept = np.bincount(bursts, surplus)[bursts] > _LEAST_IN_A_BURST
    return _only(marks, kept & (surplus[kept].sum() > _LEAST_IN_ALL))


def without_carriers(marks: Marks, channel: Channel, frame: float) -> Marks:
    """A carrier comes back as one very long mark, or as long ones with the tone still there between them."""
    starts, ends, _ = marks
    if not len(starts):
        return marks
    sums = np.r_[0, np.cumsum(channel.signal)]
    levels = np.abs(sums[ends] - sums[starts]) / (ends - starts)
    between = np.abs(sums[starts[1:]] - sums[ends[:-1]]) / (starts[1:] - ends[:-1])
    seconds = (ends - starts) * frame
    unbroken = (between > 0.6 * np.minimum(levels[:-1], levels[1:])) | (starts[1:] - ends[:-1] < 0.02 / frame)
    held = _groups(~unbroken | (seconds[:-1] + seconds[1:] < 0.4 * _CARRIER_SECONDS))
    return _only(marks, np.bincount(held, seconds)[held] < _CARRIER_SECONDS)


def _groups(breaks: Array) -> Array:
    return np.r_[0, np.cumsum(breaks)]


def _only(marks: Marks, kept: Array) -> Marks:
    return Marks(*(values[kept] for values in marks))
