"""Allow for answers that may be wrong, since people disagree on them or a flagged person gave them alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.answers.entries import Entry
from fieldwise.core.arrays import Array
from fieldwise.field.audit import pool_rounds
from fieldwise.forecasting.forecast import Forecast


def allowing_for_doubt(forecast: Forecast, answers: Sequence[Entry]) -> Forecast:
    """Widen each interval by the share of the field that the wrong ones among these answers are expected to stand for.

    An audit answer stands for its part of the unanswered rows, and may have moved a figure either way.
    """
    if not (doubts := np.array([entry.doubt for entry in answers])).any():
        return forecast
    own, sampled = doubts * bool(forecast.answered) / forecast.rows, np.zeros(len(answers))
    if forecast.audited and (drawn := [at for at, entry in enumerate(answers) if entry.probability]):
        draws = np.array([(answers[at].probability, answers[at].round) for at in drawn])
        weights = 1 / pool_rounds(draws[:, 0], draws[:, 1])
        sampled[drawn] = doubts[drawn] * weights / weights.sum() * (1 - forecast.answered / forecast.rows)
    named = [[str(name) in entry.votes.values() for entry in answers] for name in forecast.classes]
    by_class = np.array(named) @ (own + sampled)

    def widened(intervals: Array, wholes: Array | float) -> Array:
        return np.clip(intervals + np.outer(by_class / np.maximum(wholes, 1e-9), [-1, 1]), 0, 1)

    def overall(interval: Any) -> Any:
        return interval and tuple(np.clip(np.add(interval, [-(own + sampled).sum(), sampled.sum()]), 0, 1).tolist())

    (low, high), wider, best = forecast.interval, overall(forecast.interval), forecast.accuracy
    (cheap, dear), span = forecast.cost_interval, np.ptp(forecast.draws.costs)
    return replace(
        forecast,
        draws=forecast.draws.stretched((low, best, high), (wider[0], best, wider[1])),
        interval=wider,
        cost_interval=(cheap - (wider[1] - high) * span, dear + (low - wider[0]) * span),
        audit_interval=overall(forecast.audit_interval),
        share_intervals=widened(forecast.share_intervals, 1.0),
        recall_intervals=widened(forecast.recall_intervals, forecast.shares),
        precision_intervals=widened(forecast.precision_intervals, forecast.confusion.sum(axis=0)),
        assumes=f"{forecast.assumes} The ranges allow for the answers in doubt ({np.count_nonzero(doubts):,}).",
    )
