"""What answers do to a forecast, apart from teaching: their own rows are right, and they show how much is unknown."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincinv

from fieldwise.core.arrays import Array, normalise
from fieldwise.forecasting.forecast import Forecast

_CHOSEN_WORTH = 1 / 3  # of a row in a random sample
_CHOSEN_NOVELTY = 2.0  # a chosen row is taken to show a new class so many times as often as a random row does


def with_answers(model: Forecast, others: Array, costs: Array) -> Forecast:
    """The forecast once the audited rows have been given their labels, and further answered rows have joined them.

    `others` counts those of each class. Only the unanswered rows stay uncertain, so each interval shifts and narrows.
    """
    audited = np.zeros_like(costs, float) if model.audit_confusion is None else model.audit_confusion
    known, n_rows = audited.sum(axis=1) + others, model.rows + int(others.sum())
    n_open = n_rows - round(known.sum())
    unanswered = n_open * normalise(np.maximum(model.rows * model.confusion - audited, 0).ravel()).reshape(costs.shape)
    counts = unanswered + np.diag(known)

    def in_field(interval: Array | tuple[float, float], found: float, low: float, high: float, sure: float) -> Array:
        return (np.clip(model.rows * np.array(interval) - found, n_open * low, n_open * high) + sure) / n_rows

    def accuracy(interval: tuple[float, float]) -> tuple[float, float]:
        return tuple(in_field(interval, np.trace(audited), 0, 1, known.sum()).tolist())

    cost = in_field(model.cost_interval, (audited * costs).sum(), costs.min(), costs.max(), known @ np.diag(costs))
    open_share, rejects = n_open / n_rows, model.reject_rates
    errors = np.interp(rejects / max(open_share, 1e-12), rejects, model.accepted_errors)
    return replace(
        model,
        **_class_intervals(model, audited, known, unanswered),
        draws=model.draws.with_answers(audited, known, model.rows, n_rows),
        rows=n_rows,
        answered=n_rows - n_open,
        accuracy=float(np.trace(counts) / n_rows),
        interval=accuracy(model.interval),
        audit_interval=model.audit_interval and accuracy(model.audit_interval),
        audit_confusion=None,
        confusion=counts / n_rows,
        cost=float((counts * costs).sum() / n_rows),
        cost_interval=tuple(cost.tolist()),
        accepted_errors=errors * np.maximum(open_share - rejects, 0) / (1 - rejects),
        assumes=model.assumes if n_open else "Every row is answered. It assumes only that the answers are right.",
        swaps=model.swaps if 2 * n_open > n_rows else (),
    )


def _class_intervals(model: Forecast, audited: Array, known: Array, unanswered: Array) -> dict[str, Any]:
    """By way of each class's unanswered rows: how many there are, how many are missed, and how many wrongly named."""
    n_open, decided, own = unanswered.sum(), unanswered.sum(axis=0)[:, None], np.diag(audited)[:, None]
    totals, known = model.rows * model.share_intervals, known[:, None]
    members = np.clip(totals - audited.sum(axis=1, keepdims=True), 0, n_open)
    right = np.clip(model.precision_intervals * (decided + audited.sum(axis=0)[:, None]) - own, 0, decided)
    # Recall's ends are taken at both ends of the class's size, since they are not known to go together.
    missed = (1 - model.recall_intervals[:, :, None]) * totals[:, None] - (audited.sum(axis=1)[:, None] - own)[:, None]
    missed = np.clip(missed, 0, np.minimum(members, n_open - decided)[:, None])
    recall = 1 - missed / np.maximum(members + known, 1e-9)[:, None]
    with np.errstate(invalid="ignore"):
        best = ((np.diag(unanswered)[:, None] + known) / (unanswered.sum(axis=1, keepdims=True) + known))[:, 0]
        precision = np.where(decided + known > 0, (right + known) / (decided + known), [0, 1])
    ends = np.fmin(recall[:, 0].min(axis=1), best), np.fmax(recall[:, 1].max(axis=1), best)
    return {
        "share_intervals": (members + known) / (n_open + known.sum()),
        "recall_intervals": np.column_stack(ends),
        "precision_intervals": precision,
    }


def from_few_answers(forecast: Forecast, counts: Array, costs: Array) -> Forecast:
    """For a model that has no labels but these counts of chosen answers.

    Classes that no answer has named yet hold about as large a share as those that one answer has (Good, 1953), and all
    of their rows are errors. They have no row in the confusion matrix, so they are spread over the other classes.
    And the interval is no shorter than Jeffreys' for a third as many rows of a random sample.
    """
    n_answers, lone, same = counts.sum(), (counts == 1).sum(), np.eye(len(counts))
    unseen, tail = lone / n_answers / _CHOSEN_NOVELTY, (1 - forecast.level) / 2
    most = betaincinv(lone, n_answers - lone + 1, 1 - tail) if lone else 0.0
    right = np.diag(forecast.confusion)
    confusion = forecast.confusion + unseen * right * (normalise((1 - same) * forecast.shares).T - same)
    accuracy, draws = float(np.trace(confusion)), _CHOSEN_WORTH * n_answers
    low, high = betaincinv(draws * accuracy + 0.5, draws * (1 - accuracy) + 0.5, [tail, 1 - tail]).tolist()
    low, high = min(low, forecast.interval[0] * (1 - most)), max(high, forecast.interval[1])
    (cheap, dear), (was_low, was_high) = forecast.cost_interval, forecast.interval
    note = f" Classes that no answer has named may hold about {unseen:.0%} of the rows." * bool(lone)
    return replace(
        forecast,
        **{name: getattr(forecast, name) * [1 - most, 1] for name in ("recall_intervals", "precision_intervals")},
        share_intervals=np.sort(np.c_[forecast.share_intervals * [1 - most, 1], confusion.sum(axis=1)])[:, [0, 2]],
        draws=forecast.draws.stretched((was_low, forecast.accuracy, was_high), (low, accuracy, high)),
        accuracy=accuracy,
        interval=(low, high),
        confusion=confusion,
        cost=float((confusion * costs).sum()),
        cost_interval=(cheap - (high - was_high) * costs.min(), dear + (was_low - low) * costs.max()),
        accepted_errors=1 - (1 - unseen) * (1 - forecast.accepted_errors),
        assumes=forecast.assumes + note,
    )
