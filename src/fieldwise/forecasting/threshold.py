"""A threshold on any score that keeps false alarms under a cap, with a stated confidence."""

import math
from typing import Any

import numpy as np
import scipy

from fieldwise.errors import InputError

_SLACK_SPENT = 0.5  # the rest covers scores whose density rises between two neighbours


def rows_for_threshold(cap: float, confidence: float = 0.9) -> int:
    """The fewest scores from which any threshold can be vouched for without a model of them.

    >>> rows_for_threshold(0.05, confidence=0.95)
    59
    """
    check_fractions(cap=cap, confidence=confidence)
    return math.ceil(math.log1p(-confidence) / math.log1p(-cap) - 1e-9)


def false_alarm_threshold(scores: Any, cap: float, confidence: float = 0.9) -> float:
    """The threshold that at most `cap` of future quiet rows will exceed, with this confidence.

    `scores` are those of rows that should raise no alarm, from a model that did not train on them. Raise an alarm
    when a score is above the threshold. Log odds suit it better than probabilities, which pile up near one.

    The lowest score whose rank alone gives the confidence is the order-statistic threshold. Ranks are whole, so it
    gives more confidence than was asked for. Unless scores are tied, half of that surplus is spent on moving toward
    the next score down, which detects more. That step assumes that scores do not crowd against the upper of the two.

    >>> round(false_alarm_threshold(range(1, 101), cap=0.1), 2)
    94.64
    """
    ordered = np.sort(np.asarray(scores, dtype=np.float64))
    if ordered.ndim != 1 or np.isnan(ordered).any():
        raise InputError("The scores must be one number a row, with no gaps.")
    n, least = len(ordered), rows_for_threshold(cap, confidence)
    if n < least:
        raise InputError(f"A cap of {cap:g} at confidence {confidence:g} needs {least:,} scores, and there are {n:,}.")
    risks = scipy.stats.binom.sf(np.arange(n), n, 1 - cap)  # the chance that each score, as a threshold, breaks the cap
    rank = min(int((risks > 1 - confidence).sum()), n - 1)
    top = ordered[max(rank - 2, 0) :]
    if rank == 0 or not np.isfinite(top).all() or not np.diff(top).all():
        return float(ordered[rank])
    surplus = max(1 - confidence - risks[rank], 0) / (risks[rank - 1] - risks[rank])
    return float(ordered[rank] - _SLACK_SPENT * surplus * (ordered[rank] - ordered[rank - 1]))


def check_fractions(**values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, float | int | np.number) and 0 < value < 1):
            raise InputError(
                f"The {name.replace('_', ' ')} must lie between 0 and 1, as 0.05 does for 5%, not {value}."
            )
