"""The labelled rows and the earlier batches as one set of rows to learn from, with a group for each source."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwise.core.arrays import Array, normalise, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.keys import row_keys
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training
from fieldwise.sources.history import Batch
from fieldwise.sources.relevance import likeness, relevance
from fieldwise.teaching.answers import ANSWER_WEIGHT

_COMPARED_ROWS = 1000


class _Part(NamedTuple):
    values: Array
    codes: Array
    weights: Array
    groups: Array


def pooled(training: Training, batches: tuple[Batch, ...], encoding: Encoding, field: Array) -> Training:
    """Each source counts as far as the latest batch bears it out, and more if the field is like it.

    The batches' groups are numbered on from the labelled rows', from the latest back.
    """
    classes = np.unique(np.concatenate([training.classes, *(batch.answers.labels for batch in batches)]))
    rows, first = training.rows, class_codes(training.classes, classes)
    groups = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups
    parts = [_lessons(batch, classes, groups.max() + age) for age, batch in enumerate(batches[::-1], 1)]
    parts.append(_Part(rows.values, first[rows.codes], rows.weights, groups))
    samples = [(encoding.points(part.values[:_COMPARED_ROWS]), part.codes[:_COMPARED_ROWS]) for part in parts]
    trusts = [np.ones(len(classes)), *(relevance(*older, *samples[0], len(classes)) for older in samples[1:])]
    sizes = np.array([part.weights.sum() for part in parts])
    factors = likeness([points for points, _ in samples], sizes, encoding.points(field[:_COMPARED_ROWS]))
    values, codes, weights, groups = map(np.concatenate, zip(*parts, strict=True))
    weights *= np.concatenate([f * trust[part.codes] for f, trust, part in zip(factors, trusts, parts, strict=True)])
    rows = Labelled.gather(values, codes, weights, groups, len(classes), training.seed)
    return replace(training, classes=classes, rows=rows, priors=_priors(training.priors, first, rows.shares))


def _lessons(batch: Batch, classes: Array, group: int) -> _Part:
    """The sampled rows, which count for less the less sure their classes are, and then the answers."""
    answers, imputed = batch.answers, class_codes(batch.imputed, classes)
    others = ~np.isin(row_keys(batch.values), answers.keys) & (imputed >= 0)
    values = np.vstack([batch.values[others], answers.values])
    weights = np.repeat([batch.accuracy**4, ANSWER_WEIGHT], [others.sum(), len(answers)])
    codes = np.r_[imputed[others], class_codes(answers.labels, classes)]
    return _Part(values, codes, weights, np.full(len(values), group))


def _priors(given: Array | None, first: Array, shares: Array) -> Array | None:
    """A class that the given shares do not name has the share that it has had so far."""
    if given is None:
        return None
    new = ~np.isin(np.arange(len(shares)), first)
    return normalise(widened(given, first, len(shares)) * (1 - shares @ new) + shares * new)
