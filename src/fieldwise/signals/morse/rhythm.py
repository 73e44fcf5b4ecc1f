"""The lengths that marks and spaces are expected to have: of any operator at first, then of the one just heard."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.trellis import Marks, Timing

SHORTEST_UNIT, LONGEST_UNIT = 0.012, 0.4
_SHORTEST, _LONGEST = 0.007, 3.0
_N_SPEEDS = 32

# Each hump is a share, a length in units, and a spread of the log length.
_ANY_MARK = np.array([[0.52, 1, 0.16], [0.38, 3, 0.14], [0.08, 4.5, 0.4], [0.02, 2, 0.9]])
_ANY_SPACE = np.array([[0.58, 1, 0.18], [0.22, 3, 0.18], [0.07, 7, 0.2], [0.11, 7, 0.8], [0.02, 1.5, 0.6]])
_UNHEARD = 5.0  # any operator's habits count as this many durations beside the ones heard
_PRECISION = 0.2  # an edge is placed to within about this share of a unit


def any_timing(frame: float) -> Timing:
    """Loose timing at every speed from 3 to 100 words a minute, for frames of this many seconds."""
    return _timing(np.geomspace(SHORTEST_UNIT, LONGEST_UNIT, _N_SPEEDS) / frame, frame, _ANY_MARK, _ANY_SPACE, 0.07)


def heard_timing(heard: Marks, frame: float) -> Timing:
    """The timing of these marks, at speeds near theirs."""
    starts, ends, units = heard
    speeds = np.geomspace(
        units.min() / 1.15, units.max() * 1.15, _N_SPEEDS // 2 if np.ptp(np.log(units)) < 0.3 else _N_SPEEDS
    )
    marks = _humps((ends - starts) / units, _ANY_MARK)
    spaces = _humps(np.maximum(starts[1:] - ends[:-1], 1) / units[1:], _ANY_SPACE)
    return _timing(speeds, frame, marks, spaces, 0.04)


def _humps(lengths: Array, prior: Array) -> Array:
    """A kernel density of the lengths, beside a little of the prior."""
    logs, counts = np.unique(np.round(np.log(lengths) / 0.02) * 0.02, return_counts=True)
    humps = np.r_[np.c_[counts, np.exp(logs), np.maximum(0.07 / np.exp(logs), 0.035)], prior * [_UNHEARD, 1, 1]]
    return humps / [humps[:, 0].sum(), 1, 1]


def _timing(units: Array, frame: float, marks: Array, spaces: Array, resolution: float) -> Timing:
    shortest = max(_SHORTEST / frame, 0.3 * units[0], 1)
    lengths = np.unique(np.round(np.exp(np.arange(np.log(shortest), np.log(_LONGEST / frame), resolution))))
    relative = np.log(lengths[:, None] / units)
    grid = np.arange(relative.min(), relative.max() + 0.01, 0.01)

    def table(humps: Array) -> Array:
        shares, centres, spreads = humps.T
        density = (shares / spreads * np.exp(-0.5 * ((grid[:, None] - np.log(centres)) / spreads) ** 2)).sum(axis=1)
        return np.interp(relative, grid, np.log(_PRECISION * 0.4 * density + 1e-12) - 0.5 * np.maximum(grid, 0))

    log_step = -25 * float(np.log(units[1] / units[0]))
    return Timing(units, lengths.astype(np.intp), table(marks), table(spaces), log_step, -11.0)
