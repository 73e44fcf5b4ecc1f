"""Decoders that cut durations at thresholds: fixed ones, and the running ones of Gold's MAUDE (1959)."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.code import DASH, DOT, GAP, LETTER_GAP, STANDARD

WINDOW = 6
RATE = 0.05
_OPENING = 60
_MOST_MISS = 0.6
_FIRST_SPREAD = 0.2
_VARIANCE_RATE = 0.02
_MOST_RATIO = 1.3
_LOG_STANDARD = np.log(STANDARD)
_WORD_THRESHOLD = np.log(1.7)


def fixed_roles(durations: Array) -> Array:
    """Cut at √3 and √21 units, midway between the standard lengths, with the unit that the opening shows."""
    units = durations / opening_unit(durations)
    roles = np.where(units > np.sqrt(3), DASH, DOT)
    roles[1::2] = GAP + np.searchsorted(np.sqrt([3, 21]), units[1::2])
    return roles


def maude_roles(durations: Array, adaptive_variance: bool = False) -> Array:
    """Cut between running averages of the short and the long marks, and of the short and the long spaces.

    A letter or digit has at most five marks, so the longest of six spaces in a row is a long one, and the
    shortest very likely a short one. Those two are settled by that rule, and left out of the averages, which
    keeps pauses and key bounce out of them. (An extreme that falls between the two averages shows that they have
    lost the operator, and does count.) Any other space goes by the threshold, and a long one ends a word if it is
    1.7 times the average long one.

    With `adaptive_variance`, Gold's proposed improvement, each threshold lies equally many standard deviations
    from the averages on either side of it.
    """
    logs = np.log(durations)
    standard = np.log(opening_unit(durations)) + _LOG_STANDARD
    marks, spaces = logs[:_OPENING:2], logs[1:_OPENING:2]
    first_means = [*_two_kinds(marks, standard[[DOT, DASH]]), *_two_kinds(spaces, standard[[GAP, LETTER_GAP]])]
    averages = _Averages(first_means, [_FIRST_SPREAD**2] * len(first_means))
    roles = np.empty(len(logs), dtype=np.intp)
    for position, value in enumerate(logs.tolist()):
        if position % 2 == 0:
            role = DOT + averages.is_longer(value, DOT, adaptive_variance)
            averages.learn(role, value)
        else:
            first = max(1, min(position - WINDOW, len(logs) - 2 * WINDOW) | 1)
            window = logs[first : first + 2 * WINDOW : 2].tolist()
            longest, shortest = _extremes(value, window)
            role = GAP + (longest or (not shortest and averages.is_longer(value, GAP, adaptive_variance)))
            ends_word = role == LETTER_GAP and value > averages.means[role] + _WORD_THRESHOLD
            outside = value > averages.means[role] if longest else shortest and value < averages.means[role]
            if not (ends_word and outside):
                averages.learn(role, value, is_extreme=outside)
            role += ends_word
        roles[position] = role
    return roles


def _two_kinds(logs: Array, otherwise: Array) -> list[float]:
    """The medians of the short and the long durations, if there seem to be both."""
    if len(logs) < WINDOW:
        return otherwise.tolist()
    low, high = np.quantile(logs, [0.15, 0.85])
    if high - low < 0.7:
        return otherwise.tolist()
    is_long = logs > (low + high) / 2
    return [float(np.median(logs[~is_long])), float(np.median(logs[is_long]))]


def _extremes(value: float, window: list[float]) -> tuple[bool, bool]:
    if len(window) < WINDOW or max(window) < 0.4 + min(window):
        return False, False
    return value == max(window), value == min(window)


def opening_unit(durations: Array) -> float:
    """The unit at which standard timing fits the first durations best."""
    logs = np.log(durations[:_OPENING])
    units = (logs[:, None] - _LOG_STANDARD[[DOT, DASH]]).T.ravel()
    misfit = np.minimum((logs[:, None, None] - units[:, None] - _LOG_STANDARD) ** 2, 0.3)
    total = misfit[::2, :, :GAP].min(axis=2).sum(axis=0) + misfit[1::2, :, GAP:].min(axis=2).sum(axis=0)
    return float(np.exp(units[total.argmin()]))


@dataclass
class _Averages:
    """The running mean and variance of each role's log duration."""

    means: list[float]
    variances: list[float]

    def is_longer(self, value: float, role: int, by_variance: bool) -> bool:
        """Whether `value` lies above the threshold between `role` and the next longer one."""
        short, long = self.means[role : role + 2]
        # Unbounded, a role that has grown wide takes in its neighbour's durations, and grows wider still.
        ratio = (self.variances[role + 1] / self.variances[role]) ** 0.5 if by_variance else 1.0
        return value > short + (long - short) / (1 + max(1 / _MOST_RATIO, min(ratio, _MOST_RATIO)))

    def learn(self, role: int, value: float, is_extreme: bool = False) -> None:
        """Extremes count towards the variance, which would be too small without them, but not towards the mean."""
        miss = max(-_MOST_MISS, min(value - self.means[role], _MOST_MISS))
        self.variances[role] += _VARIANCE_RATE * (miss**2 + 1e-4 - self.variances[role])
        if not is_extreme:
            self.means[role] += RATE * miss
