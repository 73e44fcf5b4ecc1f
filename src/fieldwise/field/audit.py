"""Draw the random sample of an audit, and pool the inclusion probabilities of several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.parts import joined

_EVENLY = 1 / 3  # of an audit goes to every decision alike, so no row's chance falls below 2/3 of a plain draw's
_UNLUCKY, _NEARLY = 1e-3, 0.9


class AuditRow(NamedTuple):
    """An answered row that was drawn by lot from the rows `first` to `last`."""

    row: int
    label: Any
    chance: float
    round: int
    first: int
    last: int


def draw_audit(decided: Array, n: int, rng: np.random.Generator, exclude: Array | None = None) -> tuple[Array, Array]:
    """Draw `n` rows by lot, more of the rare decisions than their share. Return their positions and their chances.

    `exclude` holds positions, or a mask, of rows that already have a label. The order of the result is random, so an
    audit that is labelled only part of the way down is still an audit.

    >>> decided = np.repeat([0, 1], [990, 10])
    >>> rows, chances = draw_audit(decided, 30, np.random.default_rng(0))
    >>> np.bincount(decided[rows]), np.unique(chances).round(3)
    (array([25,  5]), array([0.025, 0.52 ]))
    """
    allowed = np.ones(len(decided), dtype=bool)
    if exclude is not None and len(exclude):
        allowed[exclude] = False
    rows = rng.permutation(np.flatnonzero(allowed))
    if n <= 0 or n >= len(rows):
        return rows[: max(n, 0)], np.ones(len(rows))[: max(n, 0)]
    rows = rows[np.argsort(decided[rows], kind="stable")]
    sizes = np.unique(decided[rows], return_counts=True)[1]
    wanted = audit_effort(sizes / len(rows)) / len(rows)
    by_decision = n * wanted
    while (by_decision > 1).any():
        whole = by_decision >= 1
        by_decision = np.where(whole, 1, wanted * (n - sizes[whole].sum()) / (wanted @ (sizes * ~whole)))
    chances = np.repeat(by_decision, sizes)
    # Lay the chances end to end and take the rows under n evenly spaced marks: each decision gets its due, within one.
    drawn = rng.permutation(np.searchsorted(np.cumsum(chances)[:-1], rng.random() + np.arange(n), "right"))
    return rows[drawn], chances[drawn]


def audit_effort(shares: Array) -> Array:
    """How densely decisions with these shares are sampled, beside a draw that gives all rows the same chance."""
    return 1 - _EVENLY + _EVENLY / (len(shares) * shares)


def pool_rounds(chances: Array, rounds: Array) -> Array:
    """Chances for the audited rows of several rounds together, from each row's chance in the round that drew it.

    Every round is a fair audit of the same field on its own, whichever decisions it was spread over. Pooling lets
    each count by its number of answers.

    >>> pool_rounds(np.array([0.01, 0.03, 0.03, 0.03]), np.array([1, 2, 2, 2])).round(2)
    array([0.04, 0.04, 0.04, 0.04])
    """
    others = 1 / chances - 1
    _, round_of = np.unique(rounds, return_inverse=True)
    totals, answers = np.bincount(round_of, others), np.bincount(round_of, others > 0)
    if not answers.any():
        return chances
    return 1 / (1 + others * (totals.max() * answers / answers.sum() / np.maximum(totals, 1e-300))[round_of])


def chances_in_field(chances: Array, sampled: int, size: int) -> Array:
    """The chances of rows that were drawn from a uniform sample of a field, as if from all of it."""
    return chances * sampled / size


def audit_by_row(rows: Array, audits: Sequence[AuditRow]) -> tuple[Array, Array, Array]:
    """For each of these sorted `rows`: whether an audit could have drawn it, its label if one did, and its chance.

    Audits of the same rows are pooled. A row that audits of different rows could have drawn has the sum of its chances.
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


def could_span(chances: Array, reach: float, size: int | None) -> bool:
    """Whether an audit that does not say what it was drawn from looks like one of a whole field.

    Its rows must `reach` about as far down the field as chance would have it, and stand for nearly `size` rows.
    """
    return reach ** len(chances) >= _UNLUCKY and (size is None or (1 / chances).sum() >= _NEARLY * size)


def with_unaudited(audited: Forecast, rest: Forecast) -> Forecast:
    """One forecast for audited rows and the `rest`. It certifies nothing, so it counts no audit rows.

    The rest may be as poor as the audit found its own rows to be, whatever their label-free forecast says.
    """
    both = joined([audited, rest])
    (low, high), (cheap, dear) = both.interval, both.cost_interval
    return replace(
        both,
        interval=(min(low, audited.interval[0]), high),
        cost_interval=(cheap, max(dear, audited.cost_interval[1])),
        swaps=rest.swaps,
        assumes=f"An audit speaks for {audited.rows:,} rows, and the others are forecast without it. {rest.assumes}",
    )
