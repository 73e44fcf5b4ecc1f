"""An operator's fist: the speed and habits of their sending, as a Kalman filter over five log durations.

The filter's state is the typical dot, dash, gap, letter gap and word gap. Speed moves all five together, so every
mark and space tells something about the others. How much each role scatters is learnt too.
"""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel

FIST = np.dtype(
    [
        ("means", "f8", (5,)),
        ("covariance", "f8", (5, 5)),
        ("scatter", "f8", (5,)),  # the variance of one log duration about its mean
        ("seen", "f8", (5,)),  # how many durations that variance rests on
        ("drift", "f8"),  # the variance that the speed gains with each duration
        ("log_jump", "f8"),  # the log probability of a sudden change of speed at a letter
        ("faults", "f8"),  # the share of durations that are faulty
        ("log_prior", "f8"),
    ]
)

_DEGREES = 6.0  # Student's t, since a hand slips far more often than a Gaussian would
_LOG_T_PEAK = -0.9604
_MEMORY = 40.0
_LEAST_SCATTER = 0.04**2
_HABIT_DRIFT = 0.1  # as a share of the speed's
_WEIGHTING = np.array([-1.0, -0.33, 1.0, 0.33, 0.14])  # a light key shortens the marks and lengthens the spaces
_SPACING = np.array([0.0, 0.0, 0.0, 1.0, 1.0])


def _style(
    share: float,
    lengths: list[float],
    own: list[float],
    weighting: float,
    spacing: float,
    scatter: list[float],
    drift: float,
    jump: float,
    faults: float,
) -> tuple[Any, ...]:
    """One prior fist at a unit of 1. `own`, `weighting` and `spacing` say how far operators of this style differ."""
    covariance = np.diag(np.square(own))
    covariance += weighting**2 * np.outer(_WEIGHTING, _WEIGHTING) + spacing**2 * np.outer(_SPACING, _SPACING)
    return np.log(lengths), covariance, np.square(scatter), [5.0] * 5, drift**2, np.log(jump), faults, np.log(share)


_MACHINE = _style(
    share=0.35,
    lengths=[1, 3, 1, 3, 7],
    own=[0.03, 0.03, 0.03, 0.04, 0.1],
    weighting=0.15,
    spacing=0.03,
    scatter=[0.06] * 5,
    drift=0.003,
    jump=0.002,
    faults=1e-8,
)
# Exact marks and free spacing, Farnsworth's included.
_KEYER = _style(
    share=0.25,
    lengths=[1, 3, 1, 5, 11.5],
    own=[0.04, 0.04, 0.04, 0.1, 0.2],
    weighting=0.15,
    spacing=0.8,
    scatter=[0.07, 0.05, 0.08, 0.18, 0.22],
    drift=0.003,
    jump=0.002,
    faults=1e-6,
)
_STRAIGHT_KEY = _style(
    share=0.25,
    lengths=[1, 3.2, 1, 3.4, 8],
    own=[0.1, 0.17, 0.15, 0.15, 0.2],
    weighting=0.18,
    spacing=0.22,
    scatter=[0.17, 0.15, 0.2, 0.22, 0.25],
    drift=0.012,
    jump=0.005,
    faults=1e-3,
)
# Long dashes, and long and uneven spaces. A semi-automatic key sounds much the same.
_BEGINNER = _style(
    share=0.15,
    lengths=[1, 5, 1.4, 6, 15],
    own=[0.2, 0.3, 0.3, 0.2, 0.25],
    weighting=0.2,
    spacing=0.4,
    scatter=[0.25, 0.22, 0.3, 0.33, 0.33],
    drift=0.025,
    jump=0.02,
    faults=1e-3,
)
STYLES: Array = np.array([_MACHINE, _KEYER, _STRAIGHT_KEY, _BEGINNER], dtype=FIST)


@kernel
def log_density(miss: float, variance: float) -> float:
    """The log density of a log duration that lies `miss` from where it was expected."""
    spread = 1 + miss * miss / (_DEGREES * variance)
    return _LOG_T_PEAK - 0.5 * np.log(variance * spread**7)


@kernel
def observe(fist: Any, role: int, value: float) -> None:
    """Learn from one log duration in a known role. An outlier counts for less."""
    miss = value - fist.means[role]
    variance, scatter = fist.covariance[role, role], fist.scatter[role]
    trust = (_DEGREES + 1) / (_DEGREES + miss * miss / (variance + scatter))
    total = variance + scatter / min(trust, 1.0)
    c = fist.covariance
    column = (c[0, role], c[1, role], c[2, role], c[3, role], c[4, role])
    for i in range(5):
        fist.means[i] += column[i] * miss / total
        for j in range(5):
            c[i, j] += fist.drift - column[i] * column[j] / total
        c[i, i] += _HABIT_DRIFT * fist.drift
    unexplained = 1 - variance / total
    fist.seen[role] = min(fist.seen[role] + 1, _MEMORY)
    sample = trust * ((miss * unexplained) ** 2 + variance * unexplained)
    fist.scatter[role] = max(scatter + (sample - scatter) / fist.seen[role], _LEAST_SCATTER)


@kernel
def change_speed(fist: Any, shift: float, spread: float) -> None:
    """Move the log speed by `shift`, give or take `spread`."""
    for i in range(5):
        fist.means[i] += shift
        for j in range(5):
            fist.covariance[i, j] += spread * spread
