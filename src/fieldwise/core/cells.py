"""What a single cell means: a gap, a number or a category."""

import math
import unicodedata
from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array

# How people and spreadsheets write "no value" among numbers, in lower case.
GAP_WORDS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "null", "none", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


def is_gap(value: Any) -> bool:
    """Whether a cell is None, NaN, pandas' NA or blank."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_number(value: Any) -> float | None:
    """The cell as a number, NaN if it is a gap, or None if it is other text."""
    if is_gap(value) or (isinstance(value, str) and value.strip().casefold() in GAP_WORDS):
        return math.nan
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError):
        return None


def category_key(value: Any) -> str:
    """What the spellings of one category share: `Cat` and `cat `, or `1` and `1.0`."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split()).casefold()
    whole, point, decimals = text.partition(".")
    return whole if point and whole.lstrip("-").isdigit() and not decimals.strip("0") else text


def as_cells(values: Any) -> Array:
    """A list, array, series or one-column frame as an array, with no gap turned into text."""
    wrapped = nw.from_native(values, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame) and wrapped.shape[1] == 1:
        wrapped = wrapped[:, 0]
    if isinstance(wrapped, nw.Series):
        if wrapped.dtype.is_numeric() and not wrapped.null_count():
            return wrapped.to_numpy()
        return np.array(wrapped.to_list(), dtype=object)
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
