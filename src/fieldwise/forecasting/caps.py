"""A cap on how often one class is missed or falsely raised, and the Neyman-Pearson threshold that holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.keys import positions_among
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.forecasting.threshold import false_alarm_threshold, rows_for_threshold

Kind = Literal["miss", "false alarms"]
Basis = Literal["audit", "labelled", "moved", "batches", "memorised", "guesses"]

_DOUBTS = {
    "moved": "the field differs from the labelled rows",
    "batches": "the model has learned from other batches",
    "memorised": "your model seems to have been trained on the labelled rows",
    "guesses": "the model has learned from guesses",
}
_TIE = 1e-9  # of log odds, so that rounding cannot part a row from a threshold that its twin has set


@dataclass(frozen=True)
class Cap:
    """At most `rate` of the class `name` is decided as another or, for false alarms, of the other rows as it."""

    name: Any
    kind: Kind
    rate: float
    threshold: float = np.inf
    """A row whose `error_odds` are no higher is decided in the cap's favour."""
    basis: Basis = "labelled"
    """The threshold rests on `audit` or `labelled` rows. Otherwise it is a guess, and this says why."""
    rows: int = 0
    """How many independent rows, of those that the cap is about, stand behind it. For a guess, the audited ones."""
    uncapped: float = 0.0
    """The rate that is forecast with no cap."""
    changed: float = 0.0
    accuracy_lost: float = 0.0
    """The share of decisions that it changes, and the accuracy that this is forecast to cost."""

    @property
    def assured(self) -> bool:
        """Whether it holds in the field with 90% confidence."""
        return self.basis in ("audit", "labelled")

    @property
    def rows_needed(self) -> int:
        """The fewest rows that assure it with no model of their scores."""
        return rows_for_threshold(self.rate, LEVEL)

    def covers(self, n_classes: int, code: int) -> Array:
        """The mask of the classes whose rows the cap is about. `code` is the position of its own."""
        return (np.arange(n_classes) == code) == (self.kind == "miss")

    def error_odds(self, proba: Array, code: int) -> Array:
        """The log odds that each row is none of those."""
        covered = self.covers(proba.shape[1], code)
        return np.log(proba @ ~covered + 1e-300) - np.log(proba @ covered + 1e-300)

    def favours(self, proba: Array, code: int) -> Array:
        return self.error_odds(proba, code) <= self.threshold + _TIE

    @property
    def claim(self) -> str:
        rate = f"{100 * self.rate:.4g}%"
        if self.kind == "miss":
            return f"at most {rate} of “{self.name}” is missed"
        return f"at most {rate} of the other rows are taken for “{self.name}”"

    def __str__(self) -> str:
        rows = f"“{self.name}”" if self.kind == "miss" else "other classes"
        counted = f"{self.rows:,} {self.basis} row{'s' * (self.rows != 1)}"
        if self.assured:
            few = ", and that so few show how they vary" * (self.rows < self.rows_needed)
            assumes = f", and assumes that the field's are like them{few}" * (self.basis == "labelled")
            return f"With {LEVEL:.0%} confidence, {self.claim}. That rests on {counted} of {rows}{assumes}."
        so_far = f", and there are {self.rows:,}" if self.rows else ""
        return (
            f"It is not assured that {self.claim}, since {_DOUBTS[self.basis]}. "
            f"That takes {self.rows_needed:,} audit rows of {rows} or more{so_far}."
        )


def independent_rows(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def bound(scores: Array, weights: Array, rate: float, independent: float, field_rows: float) -> float:
    """The score that at most `rate` of `field_rows` new rows exceed, with 90% confidence.

    The scores are worth so many `independent` rows. From too few for an order statistic, it is the tolerance bound of
    a normal distribution, as in Tong, Xia, Wang and Feng (2020).
    """
    if independent < 2:
        return np.inf
    if (size := round(independent)) >= rows_for_threshold(rate, LEVEL):
        ranked = np.quantile(scores, (np.arange(size) + 0.5) / size, weights=weights, method="inverted_cdf")
        return false_alarm_threshold(ranked, _allowing_for_luck(rate, size, field_rows), LEVEL)
    mean = np.average(scores, weights=weights)
    spread = np.sqrt(np.average((scores - mean) ** 2, weights=weights) * independent / (independent - 1))
    root = np.sqrt(independent)
    factor = scipy.special.nctdtrit(independent - 1, scipy.special.ndtri(1 - rate) * root, LEVEL) / root
    return float(max(mean + factor * spread, scores.max()))


def _allowing_for_luck(rate: float, size: int, field_rows: float) -> float:
    """The lower rate to aim at, since a field of few rows may have more than its due beyond the threshold.

    The rows beyond the k-th highest of `size` scores are beta-binomial.
    """
    if np.isinf(field_rows):
        return rate
    n, ranks = round(field_rows), np.arange(1, int(rate * size) + 2)
    allowed = np.arange(int(rate * n + 1e-9) + 1)
    holds = scipy.stats.betabinom.pmf(allowed[:, None], n, ranks, size + 1 - ranks).sum(axis=0)
    rank = max(int((holds >= LEVEL).sum()), 1)
    return min(rate, float(scipy.special.betaincinv(rank, size + 1 - rank, LEVEL)) + 1e-9)


def within_caps(forecast: Forecast, caps: Sequence[Cap]) -> Forecast:
    """The forecast, with no range of recall that an assured cap rules out."""
    intervals, names = forecast.recall_intervals.copy(), forecast.classes.tolist()
    for cap in caps:
        if cap.assured and cap.kind == "miss":
            code = names.index(cap.name)
            intervals[code, 0] = max(intervals[code, 0], np.fmin(1 - cap.rate, forecast.recall[code]))
    return replace(forecast, recall_intervals=intervals)


@dataclass(frozen=True)
class Audited:
    """Which answers were drawn at random from the present field: their rows' keys, and how much each counts."""

    keys: Array
    weights: Array

    def adding(self, keys: Array, inclusion: Array) -> "Audited":
        """One more draw, which counts by its number of rows. A row whose chance is zero or NaN is no part of it."""
        drawn = inclusion > 0
        if not drawn.any():
            return self
        kept, weights = ~np.isin(self.keys, keys[drawn]), 1 / inclusion[drawn]
        return Audited(np.r_[self.keys[kept], keys[drawn]], np.r_[self.weights[kept], weights / weights.mean()])

    def weights_of(self, keys: Array) -> Array:
        weights, drawn = np.zeros(len(keys)), np.isin(keys, self.keys)
        weights[drawn] = self.weights[positions_among(keys[drawn], self.keys)]
        return weights


NO_AUDIT = Audited(np.empty(0, np.uint64), np.empty(0))
