"""Draw the random sample of an audit, and pool the inclusion probabilities of several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import (
    Label,
)
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.parts import joined

_EVENLY = 1 / 3  # of an audit goes to every decision alike, so no row is under 2/3 as likely as in a plain draw
_UNLUCKY, _NEARLY = 1e-3, 0.9


class AuditRow(NamedTuple):
    """An answered row that was sampled from the rows `first` to `last`, with the inclusion probability `chance`."""

    row: int
    label: Label | None
    chance: float
    round: int
    first: int
    last: int


def draw_audit(
    decided: Array, n: int, rng: np.random.Generator, exclude: ArrayLike | None = None, proba: Array | None = None
) -> tuple[Array, Array]:
    """Draw a systematic random sample, stratified by decision, with more of the rare decisions than their share.

    Parameters
    ----------
    decided : each row's decision, as a class position.
    n : the size of the sample.
    exclude : the positions, or a mask, of rows that already have a label.
    proba : each row's class probabilities. With them, half of the sample goes to every class alike, wherever its rows
        may be. That suits a metric in which a rare class counts as much as the others.

    Returns
    -------
    The rows' positions and their inclusion probabilities. The order is random, so any first part is still an audit.

    Examples
    --------
    >>> decided = np.repeat([0, 1], [990, 10])
    >>> rows, inclusion = draw_audit(decided, 30, np.random.default_rng(0))
    >>> np.bincount(decided[rows]), np.unique(inclusion).round(3)
    (array([25,  5]), array([0.025, 0.52 ]))
    """
    allowed = np.ones(len(decided), dtype=bool)
    if exclude is not None and np.size(exclude):
        allowed[np.asarray(exclude)] = False
    rows = rng.permutation(np.flatnonzero(allowed))
    if n <= 0 or n >= len(rows):
        return rows[: max(n, 0)], np.ones(len(rows))[: max(n, 0)]
    _, strata, sizes = np.unique(decided[rows], return_inverse=True, return_counts=True)
    wanted = audit_effort(sizes / len(rows))[strata]
    if proba is not None:
        wanted = wanted + (proba[rows] / (proba[rows].mean(axis=0) + 1 / len(rows))).mean(axis=1)
    order = np.lexsort([wanted, strata])
    rows, wanted = rows[order], wanted[order]
    inclusion = n * wanted / wanted.sum()
    while (inclusion > 1).any():
        whole = inclusion >= 1
        inclusion = np.where(whole, 1, wanted * (n - whole.sum()) / wanted[~whole].sum())
    # Lay the probabilities end to end and take the rows under n evenly spaced marks: each stratum is right within one.
    drawn = rng.permutation(np.searchsorted(np.cumsum(inclusion)[:-1], rng.random() + np.arange(n), "right"))
    return rows[drawn], inclusion[drawn]


def audit_effort(shares: Array) -> Array:
    """How densely decisions with these shares are sampled, beside a simple random sample."""
    return 1 - _EVENLY + _EVENLY / (len(shares) * shares)


def pool_rounds(chances: Array, rounds: Array) -> Array:
    """Pool audits of the same field, whichever decisions they were spread over. Each counts by its number of answers.

    Parameters
    ----------
    chances : each audited row's inclusion probability in the round that drew it.
    rounds : each row's round.

    Returns
    -------
    The rows' inclusion probabilities in all the rounds together.

    Examples
    --------
    >>> pool_rounds(np.array([0.01, 0.03, 0.03, 0.03]), np.array([1, 2, 2, 2])).round(2)
    array([0.04, 0.04, 0.04, 0.04])
    """
    others = 1 / chances - 1
    _, round_of = np.unique(rounds, return_inverse=True)
    totals, answers = np.bincount(round_of, others), np.bincount(round_of, others > 0)
    if not answers.any():
        return chances
    return 1 / (1 + others * (totals.max() * answers / answers.sum() / np.maximum(totals, 1e-300))[round_of])


def probabilities_in_field(inclusion: Array, sampled: int, size: int) -> Array:
    """The inclusion probabilities of rows that were drawn from a uniform sample of a field, as if from all of it."""
    return inclusion * sampled / size


def audit_by_row(rows: Array, audits: Sequence[AuditRow]) -> tuple[Array, Array, Array]:
    """For each of these sorted `rows`: whether an audit could have drawn it, its label, and its inclusion probability.

    Audits of the same rows are pooled. Where audits of different rows overlap, the probabilities add up.
    """
    labels, density, beyond_even = np.full(len(rows), None), np.zeros(len(rows)), np.zeros(len(rows))
    for first, last in {(audit.first, audit.last) for audit in audits}:
        drawn = [audit for audit in audits if (audit.first, audit.last) == (first, last)]
        positions, inside = np.searchsorted(rows, [audit.row for audit in drawn]), (rows >= first) & (rows <= last)
        others = 1 / pool_rounds(*np.array([(audit.chance, audit.round) for audit in drawn]).T) - 1
        unseen = max(inside.sum() - len(drawn), 0)
        if others.any() or not unseen:  # rows that were certain to be drawn say nothing of the rest
            even = len(drawn) / (len(drawn) + unseen)
            labels[positions] = [audit.label for audit in drawn]
            density[inside] += even
            beyond_even[positions] = 1 / (1 + others * unseen / (others.sum() or 1)) - even
    return density > 0, labels, np.clip(density + beyond_even, 1e-12, 1)


def could_span(inclusion: Array, reach: float, size: int | None) -> bool:
    """Whether an audit that does not say what it was drawn from looks like one of a whole field.

    Its rows must `reach` about as far down the field as chance would have it, and stand for nearly `size` rows.
    """
    return reach ** len(inclusion) >= _UNLUCKY and (size is None or (1 / inclusion).sum() >= _NEARLY * size)


def with_unaudited(audited: Forecast, rest: Forecast) -> Forecast:
    """One forecast for audited rows and the `rest`. It certifies nothing, so it counts no audit rows.

    The rest may be as poor as the audit found its own rows to be, whatever their label-free forecast says.
    """
    both = joined([audited, rest])
    (low, high), (cheap, dear) = both.interval, both.cost_interval
    lower = min(low, audited.interval[0])
    return replace(
        both,
        draws=both.draws.stretched((low, both.accuracy, high), (lower, both.accuracy, high)),
        interval=(lower, high),
        cost_interval=(cheap, max(dear, audited.cost_interval[1])),
        swaps=rest.swaps,
        assumes=f"An audit speaks for {audited.rows:,} rows, and the others are forecast without it. {rest.assumes}",
    )
