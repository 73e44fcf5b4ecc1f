"""The labelled rows and the earlier batches as one set of rows to learn from, with a group for each source."""

from dataclasses import replace

import numpy as np

from fieldwise.core.arrays import Array, normalise, widened
from fieldwise.core.keys import row_keys
from fieldwise.core.labels import class_codes
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training
from fieldwise.sources.history import Batch

_ANSWER_WEIGHT = 3.0  # in labelled rows


def pooled(training: Training, batches: tuple[Batch, ...]) -> Training:
    """The batches' groups are numbered -1, -2 and so on, from the latest back."""
    if not batches:
        return training
    rows, classes = training.rows, known_classes(training, batches)
    first = class_codes(training.classes, classes)
    parts = [
        (rows.values, first[rows.codes], rows.weights, np.zeros(len(rows), int) if rows.groups is None else rows.groups)
    ]
    for age, batch in enumerate(batches[::-1], 1):
        values, labels, weights = _lessons(batch)
        parts.append((values, class_codes(labels, classes), weights, np.full(len(values), -age)))
    values, codes, weights, groups = map(np.concatenate, zip(*parts, strict=True))
    rows = Labelled.gather(values, codes, weights * (codes >= 0), groups, len(classes), training.seed)
    return replace(training, classes=classes, rows=rows, priors=_priors(training.priors, first, rows.shares))


def known_classes(training: Training, batches: tuple[Batch, ...]) -> Array:
    return np.unique(np.concatenate([training.classes, *(batch.answers.labels for batch in batches)]))


def _lessons(batch: Batch) -> tuple[Array, Array, Array]:
    """The answers, and the other sampled rows with their decisions."""
    answers, others = batch.answers, ~np.isin(row_keys(batch.values), batch.answers.keys)
    return (
        np.vstack([answers.values, batch.values[others]]),
        np.r_[answers.labels, batch.decisions[others]],
        np.r_[np.full(len(answers), _ANSWER_WEIGHT), batch.confidence[others] ** 2],
    )


def _priors(given: Array | None, first: Array, shares: Array) -> Array | None:
    """A class that the given shares do not name has the share that it has had so far."""
    if given is None:
        return None
    new = ~np.isin(np.arange(len(shares)), first)
    return normalise(widened(given, first, len(shares)) * (1 - shares @ new) + shares * new)
