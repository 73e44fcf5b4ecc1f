"""The labelled rows and the earlier batches as one set of rows to learn from, with a group for each source."""

from dataclasses import replace

import numpy as np

from fieldwise.core.arrays import Array, normalise, widened
from fieldwise.core.keys import row_keys
from fieldwise.core.labels import class_codes
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training
from fieldwise.sources.history import Batch
from fieldwise.sources.relevance import relevance

_ANSWER_WEIGHT = 3.0  # in labelled rows


def pooled(training: Training, batches: tuple[Batch, ...], encoding: Encoding) -> Training:
    """The batches' groups are numbered -1, -2 and so on, from the latest back."""
    if not batches:
        return training
    classes = np.unique(np.concatenate([training.classes, *(batch.answers.labels for batch in batches)]))
    rows, first = training.rows, class_codes(training.classes, classes)
    groups = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups
    latest, *older = (_lessons(batch, classes, -age) for age, batch in enumerate(batches[::-1], 1))
    parts, judges = [latest], (encoding.points(latest[0]), latest[1])
    for values, codes, weights, group in (*older, (rows.values, first[rows.codes], rows.weights, groups)):
        parts.append(
            (values, codes, weights * relevance(encoding.points(values), codes, *judges, len(classes))[codes], group)
        )
    values, codes, weights, groups = map(np.concatenate, zip(*parts, strict=True))
    rows = Labelled.gather(values, codes, weights, groups, len(classes), training.seed)
    return replace(training, classes=classes, rows=rows, priors=_priors(training.priors, first, rows.shares))


def _lessons(batch: Batch, classes: Array, group: int) -> tuple[Array, Array, Array, Array]:
    """The values, class codes, weights and groups of the answers, and of the other sampled rows."""
    answers, imputed = batch.answers, class_codes(batch.imputed, classes)
    others = ~np.isin(row_keys(batch.values), answers.keys) & (imputed >= 0)
    values = np.vstack([answers.values, batch.values[others]])
    weights = np.repeat([_ANSWER_WEIGHT, batch.accuracy**4], [len(answers), others.sum()])
    return values, np.r_[class_codes(answers.labels, classes), imputed[others]], weights, np.full(len(values), group)


def _priors(given: Array | None, first: Array, shares: Array) -> Array | None:
    """A class that the given shares do not name has the share that it has had so far."""
    if given is None:
        return None
    new = ~np.isin(np.arange(len(shares)), first)
    return normalise(widened(given, first, len(shares)) * (1 - shares @ new) + shares * new)
