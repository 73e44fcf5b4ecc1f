"""What more labels would buy: proof of a stated accuracy or miss rate, and better decisions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.aliases import (
    Label,
)
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.field.audit import audit_effort
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import OF_SCORES, TITLES, of_decisions, of_scores

POWER = 0.8
BATCH = 30
LEAST_GAIN = 0.005
SHEET = 50
_FEW_SHEETS = 5

Outlook = Literal["certified", "within reach", "doubtful", "refuted"]


@dataclass(frozen=True)
class Certification:
    """What it would take for an audit to show that a target is met."""

    claim: str
    outlook: Outlook
    """An audit has `certified` or `refuted` the claim, or the forecast finds it `within reach` or `doubtful`."""
    labels: int | None
    """The audit rows, in all, that certify it four times in five if the forecast's best guess is right."""
    fewest: int
    """The audit rows that certify it if no mistake turns up among them."""
    audited: int

    def __str__(self) -> str:
        if self.outlook == "certified":
            return f"The {'audit certifies' if self.audited else 'answers alone give'} {self.claim}."
        if self.outlook == "refuted":
            return f"The audit rules out {self.claim}. More audit rows will not change that; a better model may."
        if self.labels is None:
            return f"The forecast falls short of {self.claim}, so an audit is unlikely to certify it yet."
        more = f", {self.labels - self.audited:,} more than now" if self.audited else ""
        return f"Certifying {self.claim} is likely to take {self.labels:,} audit rows{more}."


def certify_accuracy(forecast: Forecast, target: float) -> Certification:
    """How many audit rows would certify an accuracy, by a power analysis of the exact one-sided binomial test.

    Parameters
    ----------
    forecast : of the decisions, with or without an audit.
    target : the accuracy, as a fraction, that the low end of the interval must reach.

    Returns
    -------
    The outlook and the size of the audit. It prints as a sentence of advice.

    Examples
    --------
    >>> from fieldwise import FieldClassifier
    >>> y = np.arange(2000) % 2
    >>> X = np.random.default_rng(0).normal(8 * y)[:, None]
    >>> print(certify_accuracy(FieldClassifier().fit(X[:100], y[:100]).forecast(X[100:]), 0.9))
    Certifying an accuracy of at least 90% is likely to take ... audit rows.
    """
    read_targets(target, {}, forecast.classes)
    claim = f"an accuracy of at least {100 * target:.4g}%"
    interval = forecast.audit_interval or forecast.interval
    return _certify(claim, forecast, forecast.accuracy, interval, target, 1.0, _efforts(forecast).min())


def certify_miss_rate(forecast: Forecast, name: Label, limit: float) -> Certification:
    """The same as `certify_accuracy`, for a class's miss rate.

    Parameters
    ----------
    name : the class.
    limit : the largest share of it that may be decided as something else.
    """
    (code,) = read_targets(None, {name: limit}, forecast.classes)
    claim = f"a miss rate of at most {100 * limit:.4g}% for “{forecast.classes[code]}”"
    recall, interval = np.nan_to_num(forecast.recall[code]), forecast.recall_intervals[code]
    effort = np.delete(_efforts(forecast), code).min(initial=1.0)
    return _certify(claim, forecast, recall, interval, 1 - limit, forecast.shares[code], effort)


def certify_metric(forecast: Forecast, name: str, target: float) -> Certification:
    """The same as `certify_accuracy`, for any of the forecast's `metrics`. The size rests on a normal approximation."""
    if name == "accuracy":
        return certify_accuracy(forecast, target)
    metric, sign = forecast.metrics[name], -1 if name == "cost" else 1
    claim = f"{TITLES[name]} of at {'most' if name == 'cost' else 'least'} {target:.4g}"
    worst, best = sorted(sign * (end - target) for end in (metric.low, metric.high))
    outlook: Outlook = "within reach" if sign * (metric.value - target) > 0 else "doubtful"
    if forecast.audited or forecast.answered == forecast.rows:
        outlook = "certified" if worst >= 0 else "refuted" if best < 0 else outlook
    labels = None
    if outlook == "within reach":
        deviations = scipy.special.ndtri([(1 + forecast.level) / 2, POWER]).sum()
        needed = max(_row_variance(forecast, name) * (deviations / (metric.value - target)) ** 2, SHEET - BATCH)
        labels = min(max(math.ceil(1 / (1 / needed + 1 / forecast.rows)), forecast.audited + SHEET // 5), forecast.rows)
    return Certification(claim, outlook, labels, SHEET - BATCH, forecast.audited)


def _row_variance(forecast: Forecast, name: str) -> float:
    """A metric's variance over random samples of the field as it is forecast to be, times their size."""
    draws, rng, size = forecast.draws, np.random.default_rng(0), 2000

    def samples(shares: Array) -> Array:
        return rng.multinomial(size, normalise(shares.ravel()), 200).reshape(-1, *shares.shape)

    if name not in OF_SCORES:
        return size * np.nanvar(of_decisions(samples(forecast.confusion), draws.costs, draws.positive)[name])
    sides = (samples(np.array([each.positives, each.negatives]).mean(axis=1)) for each in forecast.ranked)
    ranked = [
        replace(each, positives=own[:, 0], negatives=own[:, 1])
        for each, own in zip(forecast.ranked, sides, strict=True)
    ]
    return size * np.nanvar(of_scores(ranked)[name])


def certifications(
    forecast: Forecast, target: float | None, miss_rates: Mapping[Any, float], metric: str | None = None
) -> list[Certification]:
    misses = [certify_miss_rate(forecast, name, limit) for name, limit in miss_rates.items()]
    return misses if target is None else [certify_metric(forecast, metric or "accuracy", target), *misses]


def rows_to_assure(cap: Cap, forecast: Forecast) -> int:
    """The further audit rows that should assure a cap, with as many to spare: the fewest make it cautious."""
    if cap.assured:
        return 0
    covered = cap.covers(len(forecast.classes), forecast.classes.tolist().index(cap.name))
    rows = (2 * cap.rows_needed - cap.rows) / max(float(forecast.shares @ covered), 1e-9)
    return min(10 * math.ceil(rows / 10), forecast.rows)


def rows_for_caps(caps: Sequence[Cap], forecast: Forecast) -> int:
    """One audit serves all the caps, so the neediest decides."""
    return max((rows_to_assure(cap, forecast) for cap in caps), default=0)


def split_labels(targets: Sequence[Certification], for_caps: int = 0) -> tuple[int, int]:
    """How many of the next labels to ask for, which raises the accuracy, and how many to sample, which proves it.

    A target that is out of reach calls for the first, and one that a few more sheets can certify for the second.
    The audit rows `for_caps` come on top, up to a few sheets.
    """
    audit, fifth = SHEET - BATCH, SHEET // 5
    needed = max((target.labels - target.audited for target in targets if target.labels), default=0)
    if any(target.outlook in ("doubtful", "refuted") for target in targets):
        audit = fifth
    elif 0 < needed <= _FEW_SHEETS * SHEET:
        audit = max(needed, audit) if needed <= SHEET else SHEET - fifth
    return SHEET - audit, max(audit, min(for_caps, _FEW_SHEETS * SHEET))


def read_targets(accuracy: float | None, miss_rates: Mapping[Any, float], classes: Array) -> dict[int, float]:
    """Check the targets, and return the miss rates by class position."""
    for target in (*([] if accuracy is None else [accuracy]), *miss_rates.values()):
        if not 0 < target < 1:
            raise InputError(f"A target must be a fraction between 0 and 1, such as 0.95, not {target:g}.")
    codes = {name: int(class_codes(np.array([name]), classes)[0]) for name in miss_rates}
    if unknown := [name for name, code in codes.items() if code < 0]:
        raise InputError(f"A target names {unknown[0]!r}, which is not one of the classes.")
    return {code: miss_rates[name] for name, code in codes.items()}


def worth_teaching(
    forecast: Forecast, gain: float, target: float | None = None, surprised: bool = False, like_labels: int = 0
) -> bool:
    """Whether to buy another batch of asked labels, which is expected to add `gain` to the accuracy.

    Stop when the whole interval clears the target, when a batch adds under half a point, or when there are ten batches'
    worth of labelled rows `like` the field's. The last two rest on the model's own view, so they are no ground for
    stopping if the forecast is too wide to act on or the field has `surprised` it.
    """
    if target is not None and forecast.interval[0] >= target:
        return False
    return surprised or forecast.needs_labels or (gain >= LEAST_GAIN and like_labels < 10 * BATCH)


def _efforts(forecast: Forecast) -> Array:
    """How densely an audit samples each decision; infinite for one that is never made, as it hides no mistake."""
    decided = forecast.confusion.sum(axis=0)
    efforts = np.full(len(decided), np.inf)
    efforts[decided > 0] = audit_effort(decided[decided > 0])
    return efforts


def _certify(
    claim: str,
    forecast: Forecast,
    expected: float,
    interval: tuple[float, float] | Array,
    target: float,
    share: float,
    effort: float,
) -> Certification:
    """The claim is about `share` of the rows, and the audit samples its mistakes with at least this effort."""
    unanswered = max(1 - forecast.answered / forecast.rows, 1e-12)  # the share of the rows that holds all mistakes
    n_rows = max(forecast.rows - forecast.answered + forecast.audited if forecast.answered else forecast.rows, 1)

    def audit_rows(error: float) -> int:
        needed = _trials(
            error / unanswered, min((1 - target) / unanswered, 0.99), n_rows, (1 - forecast.level) / 2
        ) / max(share * effort, 1e-12)
        return math.ceil(1 / (1 / needed + 1 / n_rows))

    outlook: Outlook = "within reach" if expected > target else "doubtful"
    if (forecast.audited and interval[0] >= target) or unanswered <= (1 - target) * (share == 1) + 1e-9:
        outlook = "certified"
    elif forecast.audited and interval[1] < target:
        outlook = "refuted"
    labels = None
    if outlook == "within reach":
        labels = min(max(audit_rows(1 - expected), forecast.audited + 1), n_rows)
    return Certification(claim, outlook, labels, audit_rows(0.0), forecast.audited)


def _trials(error: float, limit: float, n_rows: int, tail: float) -> float:
    """The fewest trials in which the exact binomial test is likely to show a rate of `error` to be under `limit`."""
    trials = np.unique(np.geomspace(1, min(1000 * n_rows, 1e9), 800).astype(np.int64))
    allowed = np.where((1 - limit) ** trials <= tail, np.floor(scipy.special.bdtrik(tail, trials, limit)), -1)
    possible = allowed >= 0
    enough = trials[possible][scipy.special.bdtr(allowed[possible], trials[possible], np.clip(error, 0, 1)) >= POWER]
    return float(enough.min(initial=trials[-1]))
