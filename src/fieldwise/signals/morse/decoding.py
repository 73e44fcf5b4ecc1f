"""From durations to text."""

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_choice
from fieldwise.errors import InputError
from fieldwise.signals.language import Language, english
from fieldwise.signals.morse.beam import likeliest_roles
from fieldwise.signals.morse.code import spell
from fieldwise.signals.morse.maude import fixed_roles, maude_roles

METHODS = ("hmm", "maude", "maude-variance", "fixed")
_LONGEST_MS = 1e10


def decode(durations: ArrayLike, method: str = "hmm", language: Language | bool = True) -> str:
    """The text of a message, from the milliseconds that its marks and spaces last, a mark first.

    Parameters
    ----------
    method : "hmm", Gold's "maude", its form with adaptive variances "maude-variance", or "fixed" thresholds.
        The hidden Markov model follows the operator's speed and habits, and allows for missing and extra marks.
    language : True for English, another `Language`, or False for none. It counts only in words that look like it.

    References
    ----------
    Gold (1959), Machine recognition of hand-sent Morse code.

    Examples
    --------
    >>> decode([70, 55, 62, 70, 58, 210, 260, 66, 240, 59, 275, 190, 64, 61, 50, 72, 66])
    'SOS'

    Spaces may be written as negative numbers. Then the signs say which is which, and need not alternate.

    >>> decode([-900, 60, -60, 180, -100, -80, 180])
    'AT'
    """
    require_choice("method", method, METHODS)
    durations = _alternating(durations)
    if not len(durations):
        return ""
    # Only ratios carry the text, so durations in seconds, dots or microseconds are brought to a usual speed.
    if not 8 <= (typical := np.median(durations[::2])) <= 2500:
        durations *= 100 / typical
    if method == "hmm":
        return spell(likeliest_roles(durations, english() if language is True else language or None))
    return spell(fixed_roles(durations) if method == "fixed" else maude_roles(durations, method == "maude-variance"))


def _alternating(durations: ArrayLike) -> Array:
    """Positive durations that alternate from the first mark to the last. A zero joins its neighbours."""
    try:
        values = np.asarray(durations, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("The durations must be numbers, in milliseconds.") from None
    if values.ndim != 1:
        raise InputError("Give the durations as one flat sequence: mark, space, mark, and so on.")
    if len(values) > 8 and np.all(np.diff(values) > 0):
        raise InputError("The numbers only rise, like clock times. Give the length of each mark and space instead.")
    if (bad := np.flatnonzero(~(np.abs(values) < _LONGEST_MS))).size:
        found = "missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g}"
        raise InputError(f"Duration number {bad[0] + 1} is {found}. Give every mark and space in milliseconds.")
    is_mark = np.arange(len(values)) % 2 == 0
    if (negative := np.flatnonzero(values < 0)).size:
        if 4 * len(negative) < len(values) - 1:
            raise InputError(
                f"Duration number {negative[0] + 1} is negative. Make every space negative, or none of them."
            )
        is_mark = values > 0
    is_mark, values = is_mark[values != 0], np.abs(values[values != 0])
    if not is_mark.any():
        return np.empty(0)
    first, last = np.flatnonzero(is_mark)[[0, -1]]
    changes = np.flatnonzero(np.diff(is_mark[first : last + 1], prepend=False))
    return np.add.reduceat(values[first : last + 1], changes)
