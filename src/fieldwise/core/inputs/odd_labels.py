"""Tell a label column of classes from one of lists, of joined labels or of measurements."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key

COLLECTIONS = list, tuple, set, frozenset, dict, np.ndarray
MANY_NUMBERS = 20  # fewer different whole numbers are always classes


def unlisted(cell: Any) -> Any:
    """The item of a list of one, and None for an empty list. Any other cell stays as it is.

    >>> unlisted(["cat"]), unlisted([]), unlisted(["cat", "dog"])
    ('cat', None, ['cat', 'dog'])
    """
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    return next(iter(cell), None) if isinstance(cell, list | tuple | set | frozenset) and len(cell) < 2 else cell


def first_joined(labels: Collection[Any], classes: Iterable[Any] = ()) -> str | None:
    """The first label that is not one of `classes`, and is made of several that also occur alone.

    >>> first_joined(["a", "b", "x, y", "b; a"])
    'b; a'
    """
    settled = set(map(category_key, classes))
    alone = settled | set(map(category_key, labels))
    for label in labels:
        parts = re.split(r"[;,|#]", str(label))
        if len(parts) > 1 and category_key(label) not in settled and alone.issuperset(map(category_key, parts)):
            return str(label)
    return None


def are_measurements(numbers: Array, counts: Array) -> bool:
    """Whether these different numbers, with so many rows each, look measured or counted, and not like class codes.

    Codes are either scattered, with several rows each, or number the classes from about zero. In such a numbering,
    neighbours have unrelated counts, unless it ranks the classes by size.
    """
    if len(numbers) <= MANY_NUMBERS or not np.isfinite(numbers).all():
        return False
    if (numbers % 1).any() or np.abs(numbers).max() > 2**53:
        return bool((numbers % 1).any())
    counts, numbers = counts[np.argsort(numbers)], np.sort(numbers).astype(np.int64)
    step = max(np.gcd.reduce(np.diff(numbers)), 1)
    filled = len(numbers) / (np.ptp(numbers) / step + 1)
    if filled < 0.4:
        return bool(np.mean(counts == 1) > 0.3)
    if not -1 <= numbers[0] <= numbers[-1] / 10:
        return True
    sizes = np.log(counts) - np.log(counts).mean()
    autocorrelated = sizes[1:] @ sizes[:-1] * np.sqrt(len(sizes)) > 3.5 * (sizes @ sizes) + 1e-9
    is_ranking = filled > 0.9 and counts.argmax() < len(counts) / 10
    return bool(autocorrelated and not is_ranking)
