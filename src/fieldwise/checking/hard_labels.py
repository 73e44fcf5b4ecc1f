"""Audit labels that come with no scores: their accuracy, and the true class shares by prediction-powered inference."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.estimation.label_model import Estimates

_DRAWS = 20_000
_PSEUDO_HITS = np.array([0.25, 0.75])  # of one row, for each end: halfway from Jeffreys to Clopper and Pearson


@dataclass(frozen=True)
class LabelAudit:
    """Every figure is of all the rows, and not only of those that were audited."""

    rows: int
    audited: int
    level: float
    accuracy: Estimates
    decided: Array
    """Each class's share by the labels as they stand."""
    shares: Estimates
    precision: Estimates
    recall: Estimates


def audit_hard_labels(decided: Array, truth: Array, n_classes: int, level: float = 0.9, seed: int = 0) -> LabelAudit:
    """Estimate each class's share as that of its labels, rectified by their errors on a simple random sample.

    This is prediction-powered inference (Angelopoulos and others, 2023), with a rectifier for each label, which is
    post-stratification. Normal intervals are too short for a class that the sample seldom meets. So the unaudited rows
    of a class, among those with its label and among the others, are drawn from their beta-binomial posteriors. The
    prior is worth one row, and leans outward at each end.

    Parameters
    ----------
    decided : each row's label as a class position, or -1 if it has none, which counts as wrong.
    truth : the true class of the sampled rows, and -1 for the others.

    Examples
    --------
    >>> decided, truth = np.repeat([0, 1], 500), np.full(1000, -1)
    >>> truth[:50], truth[500:550] = 0, np.repeat([0, 1], [10, 40])
    >>> audit_hard_labels(decided, truth, 2).shares.value
    array([0.6, 0.4])
    """
    rng, n_rows, audited = np.random.default_rng(seed), len(decided), truth >= 0
    strata = decided % (n_classes + 1)  # the rows with no label come last
    sizes = np.bincount(strata, minlength=n_classes + 1)
    counts = one_hot(strata[audited], n_classes + 1).T @ one_hot(truth[audited], n_classes)
    seen, right = counts.sum(axis=1), np.diag(counts)

    def drawn(hits: Array, among: Array, size: Array) -> Array:
        """For the low end and for the high one."""
        prior = _PSEUDO_HITS.reshape(2, 1, *[1] * np.ndim(hits))
        rates = rng.beta(hits + prior, among - hits + 1 - prior, (2, _DRAWS, *np.shape(hits)))
        return hits + rng.binomial(np.int64(size - among), rates)

    def estimates(value: Array, draws: Array) -> Estimates:
        low, high = (np.quantile(np.nan_to_num(draws[at], nan=at), (1 - level) / 2 + at * level, 0) for at in (0, 1))
        return Estimates(value, np.fmin(low, value), np.fmax(high, value))

    # A label that the sample has missed is taken to be right as often as the others are.
    accuracy = right.sum() / seen.sum()
    usual = accuracy * np.eye(n_classes + 1, n_classes) + (1 - accuracy) * normalise(counts.sum(axis=0)) + 1e-12
    best = sizes[:, None] * normalise(np.where(seen[:, None] > 0, counts, usual))
    found = drawn(right, seen[:-1], sizes[:-1])
    missed = drawn(counts.sum(axis=0) - right, seen.sum() - seen[:-1], n_rows - sizes[:-1])
    with np.errstate(invalid="ignore"):
        return LabelAudit(
            n_rows,
            int(audited.sum()),
            level,
            estimates(accuracy, drawn(right.sum(), seen.sum(), np.array(n_rows)) / n_rows),
            sizes[:-1] / n_rows,
            estimates(best.sum(axis=0) / n_rows, (found + missed) / n_rows),
            estimates(np.diag(best) / sizes[:-1], found / sizes[:-1]),
            estimates(np.diag(best) / best.sum(axis=0), found / (found + missed[::-1])),
        )
