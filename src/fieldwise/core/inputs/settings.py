"""Check an estimator's constructor arguments, with messages that say what would do."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from fieldwise.errors import InputError


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_count(name: str, value: Any, least: int = 1, *, optional: bool = False) -> None:
    if not ((optional and value is None) or (isinstance(value, Integral) and int(value) >= least)):
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")


def require_number(name: str, value: Any, low: float = 0, high: float = math.inf, *, optional: bool = False) -> None:
    """Both ends are allowed, unless they are infinite."""
    if not (
        (optional and value is None)
        or (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high)
    ):
        span = f" from {low:g} to {high:g}" if high < math.inf else f", at least {low:g}" if low > -math.inf else ""
        raise InputError(f"{name} must be a number{span}, not {value!r}.")


def read_seed(random_state: Any) -> int:
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))
