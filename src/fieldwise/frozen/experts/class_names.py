"""The names of the classes as weak labels: a text that is like a name is more likely to be of that class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
from scipy.special import expit, logit, softmax

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import directions
from fieldwise.core.inputs.cells import category_key
from fieldwise.features.kinds.text import Text
from fieldwise.features.vectors import Vector
from fieldwise.frozen.training import Training

_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_APT_SHARES = np.sin(np.pi / 2 * (np.arange(10) + 0.5) / 10) ** 2  # even steps of Jeffreys' prior


def class_texts(classes: Sequence[Any], descriptions: Mapping[Any, str]) -> list[str]:
    """Each class in words: its name, unless that is a code, and its description.

    >>> class_texts(["lateDelivery", "C7", "C8"], {"C8": "wants a refund"})
    ['late Delivery', '', 'wants a refund']
    """
    described = {category_key(name): text for name, text in descriptions.items()}
    names = [_BETWEEN_WORDS.sub(" ", name).strip() if isinstance(name, str) else "" for name in classes]
    names = [name if any(word.isalpha() for word in name.split()) else "" for name in names]
    pairs = zip(names, map(described.get, map(category_key, classes)), strict=True)
    return [": ".join(filter(None, pair)) for pair in pairs]


def name_directions(training: Training, vector: Vector) -> Array | None:
    """Classes by values: how each name differs from the others. None unless they are words, beside a text."""
    columns = training.columns
    kinds = [columns.kind_of(name) for name, span in columns.vectors.items() if span == vector.span]
    names = class_texts(training.classes.tolist(), training.descriptions)
    worded = np.array(list(map(bool, names)))
    if not (kinds and isinstance(kinds[0], Text) and worded.sum() > 1):
        return None
    encoded = np.nan_to_num(replace(kinds[0], languages=None).encode(names))  # a word or two show no language
    return directions(encoded - encoded[worded].mean(axis=0)) * worded[:, None]


def aptness(likeness: Array, members: Array) -> Array:
    """For each class, the chance that its name describes it, from each labelled row's `likeness` to each name.

    An apt name's likeness has some positive correlation with its class, and another's has none. The share of apt names
    is unknown, so the classes vouch for each other.
    """
    n_rows, own = len(members), (members > 0).astype(np.float64)
    correlations = np.sum(directions((likeness - likeness.mean(axis=0)).T) * directions((own - own.mean(axis=0)).T), 1)
    z = correlations * np.sqrt(n_rows - 1)
    log_factors = z**2 / 2 + scipy.special.log_ndtr(z) + np.log(2 * np.pi / n_rows) / 2
    odds = logit(_APT_SHARES)[:, None] + log_factors
    return softmax((np.log(1 - _APT_SHARES)[:, None] + np.logaddexp(0, odds)).sum(axis=1)) @ expit(odds)
