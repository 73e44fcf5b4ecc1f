"""Targets that may be checked after every answer.

A fixed audit's interval fails sooner or later for someone who keeps looking until it pleases. These bounds hold at all
sizes of the audit at once: they invert Robbins' mixture martingale for a proportion, by Ville's inequality.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincc, betaln

from fieldwise.core.arrays import Array
from fieldwise.field.advice import Certification, certifications, read_targets
from fieldwise.forecasting.audit import TAIL
from fieldwise.forecasting.forecast import Forecast

_EDGE = 1e-9
_MOST_ROWS = 1e7


@dataclass(frozen=True)
class Trials:
    """What an audit is worth in rows of a plain random sample. The numbers need not be whole."""

    right: float
    wrong: float

    @classmethod
    def behind(cls, low: float, high: float) -> "Trials":
        """The sample whose exact binomial interval is this one, however the audit was weighted.

        >>> trials = Trials.behind(0.8011, 0.9598)
        >>> round(trials.right), round(trials.wrong)
        (45, 5)
        """

        def right(wrong: float) -> float:
            return _root(lambda right: TAIL - betainc(right, wrong + 1, low)) if low > 0 else 0.0

        wrong = _root(lambda wrong: TAIL - betaincc(right(wrong) + 1, wrong, high)) if high < 1 else 0.0
        return cls(right(wrong), wrong)

    @property
    def least_rate(self) -> float:
        """A rate that the true one is ever under, at any size of the sample, with a chance of 5% at most.

        >>> round(Trials(45, 5).least_rate, 3), round(Trials(450, 50).least_rate, 3)
        (0.744, 0.855)
        """
        if self._log_evidence(_EDGE) <= -np.log(TAIL):
            return 0.0
        best = min(self.right / (self.right + self.wrong), 1 - _EDGE)
        return float(brentq(lambda rate: self._log_evidence(rate) + np.log(TAIL), _EDGE, best))

    @property
    def interval(self) -> tuple[float, float]:
        return self.least_rate, 1 - Trials(self.wrong, self.right).least_rate

    def growth_to_prove(self, target: float, expected: float) -> float:
        """How many times as large the sample must grow, if the `expected` share of further rows is right."""
        size = max(self.right + self.wrong, 1.0)

        def shortfall(more: float) -> float:
            grown = Trials(self.right + more * expected, self.wrong + more * (1 - expected))
            return grown._log_evidence(target) + np.log(TAIL)

        return 1 + _root(shortfall) / size

    def _log_evidence(self, rate: float) -> float:
        """The likelihood ratio against this rate, averaged evenly over all higher ones."""
        a, b = self.right + 1, self.wrong + 1
        above = betaln(a, b) + np.log(max(betaincc(a, b, rate), 1e-300))
        return float(above - self.right * np.log(rate) - b * np.log1p(-rate))


def anytime_certifications(
    forecast: Forecast,
    target: float | None,
    miss_rates: Mapping[Any, float],
    unanswered: float = 0,
    metric: str = "accuracy",
) -> tuple[float, list[Certification]]:
    """The value of the metric that the audit has proved so far, and how each target stands.

    Audit rows that were left `unanswered` count as errors, since people pass over the hard ones. Any other metric
    is treated as the proportion that would have its interval, so its bound is approximate.
    """
    by_answers = forecast.answered / forecast.rows * (metric == "accuracy")
    if not forecast.audited:
        return by_answers, certifications(forecast, target, miss_rates, metric)

    def trials(interval: Array | tuple[float, float], share: float = 1.0) -> Trials:
        found = Trials.behind(*interval)
        worth = max((found.right + found.wrong) / forecast.audited, share)
        return replace(found, wrong=found.wrong + unanswered * worth)

    def as_share(value: Any) -> Any:
        costs = forecast.draws.costs
        return np.clip(np.nan_to_num((costs.max() - value) / np.ptp(costs) if metric == "cost" else value), 0, 1)

    own, recall = forecast.metrics[metric], forecast.recall_intervals.copy()
    interval = (metric == "accuracy" and forecast.audit_interval) or np.sort(as_share(np.array([own.low, own.high])))
    overall = trials(interval)
    claims = [] if target is None else [(overall, as_share(target), as_share(own.value))]
    for code, limit in read_targets(None, miss_rates, forecast.classes).items():
        claims.append((found := trials(recall[code], forecast.shares[code]), 1 - limit, forecast.recall[code]))
        recall[code] = found.interval
    widened = replace(forecast, audit_interval=overall.interval, recall_intervals=recall)
    targets = []
    for each, (found, rate, expected) in zip(certifications(widened, target, miss_rates, metric), claims, strict=True):
        if found is overall and metric != "accuracy" and each.outlook == "certified" and found.least_rate < rate:
            each = replace(each, outlook="within reach", labels=forecast.rows)
        needed = math.ceil(forecast.audited * found.growth_to_prove(rate, expected)) if each.labels else None
        targets.append(replace(each, labels=needed and min(needed, forecast.rows)))
    return max(overall.least_rate, by_answers), targets


def _root(rising: Callable[[float], float]) -> float:
    """The count at which a rising function passes zero, or the nearest end of the range of counts."""
    if rising(_EDGE) >= 0 or rising(_MOST_ROWS) <= 0:
        return 0.0 if rising(_EDGE) >= 0 else _MOST_ROWS
    return float(np.exp(brentq(lambda log: rising(np.exp(log)), np.log(_EDGE), np.log(_MOST_ROWS), xtol=1e-6)))
