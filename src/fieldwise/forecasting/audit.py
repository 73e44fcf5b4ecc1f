"""Intervals from an audit, that hold whatever has moved.

An audited row stands for itself and for `1 / p - 1` rows that were not drawn. Only those are uncertain, so the
intervals close as the audit nears the whole field. Each end of an interval allows for one more audited row that
goes against it. With equal probabilities and an endless field, that is the exact interval of Clopper and Pearson.

The intervals for accuracy and cost also draw on the forecast, in the way of Pratt (1963) and of Yu and Hoff (2018): it
says how to split the chance of a miss between the two ends. They hold even if it is wrong, and are shorter if not.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from scipy.special import expit, logit

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.errors import InputError
from fieldwise.forecasting.draws import after_audit
from fieldwise.forecasting.forecast import LEVEL, Forecast, summarise

TAIL = (1 - LEVEL) / 2
_FORECAST_ROWS = 5.0  # audited rows of a decision that the label-free forecast is worth, in the best guess only
_SCEPTICISM = 10.0  # pseudo-count of rows on which the model's confidence tells nothing
_DRAWS = 1000
_LEAST_SPLIT = 0.1  # of the chance of a miss goes to each end, however sure the forecast is
_CONTRARY = 0.75  # of the contrary row counts in those intervals. With all of it, they would hold 93% of the time


def audited_forecast(
    forecast: Forecast,
    proba: Array,
    decided: Array,
    truth: Array,
    inclusion: Array | None,
    costs: Array,
    seed: int,
    scores: Array | None = None,
) -> Forecast:
    """The forecast for all rows, given the true classes of some that were drawn at random.

    `truth` is -1 on the other rows, and the number of classes for a class that the model has never met. `inclusion` has
    a value for every row or for every audited row; None means that all had the same. A row with a chance of one stands
    for itself alone. No audited row may have been decided by a model that had learned from its label.

    The label-free `forecast` has a say in the best guesses as far as the audit bears it out. The intervals do not
    depend on its being right. The rows are ranked by their probabilities, unless they have other `scores`.
    """
    rows = np.flatnonzero(truth >= 0)
    if not len(rows):
        return forecast
    n_classes, n_rows = len(costs), len(decided)
    others = _stands_for(inclusion, rows, n_rows)
    confidence = proba[np.arange(n_rows), decided]
    said, true = decided[rows], truth[rows]
    all_costs = np.vstack([costs, costs.max(axis=0)])
    cheapest, span = costs.min(), np.ptp(costs) or 1.0
    risk = (np.einsum("ij,ji->i", proba, costs[:, decided]) - cheapest) / span

    right = _assisted(true == said, others, confidence, rows)
    cost = _assisted((all_costs[true, said] - cheapest) / span, others, risk, rows)
    accuracy = _best_guess(forecast, right)
    counts = np.bincount(decided, minlength=n_classes)
    confusion = _confusion(forecast.confusion, counts, said, true, others, accuracy)
    strangers = int((true == n_classes).sum())
    assumes = "It assumes only that the audited rows were drawn at random and labelled rightly."
    if strangers:
        assumes += f" A class that the model has never met turned up in {strangers} of them, and counts as an error."
    rng, level, ranking = np.random.default_rng(seed), forecast.level, forecast.draws.ranking
    shares, recall, precision = _class_intervals(counts, said, true, others, level, rng)
    draws = replace(
        forecast.draws,
        confusions=after_audit(forecast.draws.confusions, counts, said, true, others, rng),
        ranking=ranking and ranking.audited((proba if scores is None else scores)[rows], said, true, others),
    )
    best = summarise(
        confusion, draws, _moved(confidence, np.trace(confusion)), forecast.classes, n_rows, assumes, level
    )
    expected = (np.array([forecast.cost, *forecast.cost_interval]) - cheapest) / span
    cost_interval = cost.interval_near(expected[0], expected[1:], level)
    return replace(
        best,
        interval=tuple(
            _holding(right.interval_near(forecast.accuracy, forecast.interval, level), best.accuracy).tolist()
        ),
        audit_interval=tuple(_holding(right.interval(level)[0], best.accuracy).tolist()),
        cost_interval=tuple(_holding(cheapest + span * cost_interval, best.cost).tolist()),
        share_intervals=_holding(shares, best.shares),
        recall_intervals=_holding(recall, best.recall),
        precision_intervals=_holding(precision, best.precision),
        audited=int((others > 0).sum()) if others.any() else len(rows),
        audit_confusion=_counted(true, said, n_classes),
    )


def stratified_forecast(
    forecast: Forecast, counts: Array, said: Array, true: Array, weights: Array, seed: int
) -> Forecast:
    """The plain stratified estimates, with the decisions as strata, where `counts` rows were given each decision.

    A stratum's share is that of its decision in the `forecast`, which has no other say unless none of it was audited.
    Within a stratum, audited rows count by their `weights`.
    """
    n_classes, strata = len(counts), forecast.confusion.sum(axis=0)
    audited, within = np.bincount(said, minlength=n_classes), weights / np.bincount(said, weights)[said]
    found = one_hot(true, n_classes).T * within @ one_hot(said, n_classes) * strata
    sizes = np.where(audited < counts, np.maximum(strata * counts.sum(), audited + 1), audited)
    others = within * (sizes - audited)[said]
    best = replace(forecast, confusion=np.where(audited > 0, found, forecast.confusion))
    accuracy = float(np.trace(best.confusion))
    right = _Means.weigh((true == said)[:, None], np.ones((len(said), 1), bool), others, sizes.sum(keepdims=True))
    low, high = _holding(right.interval(forecast.level)[0], accuracy).tolist()
    rng = np.random.default_rng(seed)
    shares, recall, precision = _class_intervals(sizes, said, true, others, forecast.level, rng)
    confusions = after_audit(forecast.draws.confusions, sizes, said, true, others, rng)
    return replace(
        best,
        draws=replace(forecast.draws, confusions=confusions),
        accuracy=accuracy,
        interval=(low, high),
        audit_interval=(low, high),
        cost=1 - accuracy,
        cost_interval=(1 - high, 1 - low),
        share_intervals=_holding(shares, best.shares),
        recall_intervals=_holding(recall, best.recall),
        precision_intervals=_holding(precision, best.precision),
        assumes="It assumes only that the audited points were drawn at random and labelled rightly.",
        audited=len(said),
        audit_confusion=_counted(true, said, n_classes),
    )


def audited_accuracy(right: Array, inclusion: Array, n_rows: int) -> tuple[float, tuple[float, float]]:
    """The share of `n_rows` decisions that are right and its exact interval, from the audited rows alone."""
    others = _stands_for(inclusion, np.arange(len(right)), n_rows)
    means = _Means.weigh(1.0 * right[:, None], np.ones((len(right), 1), bool), others, np.array([n_rows]))
    accuracy = float(np.average(right, weights=1 + others))
    low, high = _holding(means.interval(LEVEL)[0], accuracy).tolist()
    return accuracy, (low, high)


@dataclass(frozen=True)
class _Means:
    """What an audit says of some means between 0 and 1."""

    mean: Array
    variance: Array
    shapes: Array
    """Two beta distributions for each mean, to read its low and its high end from: (a, b) by ends by means."""

    @classmethod
    def weigh(cls, values: Array, among: Array, others: Array, sizes: Array) -> "_Means":
        """Each column's mean over a group of `sizes` rows, from the audited rows that are `among` them."""
        unseen, others = sizes - among.sum(axis=0), among * others[:, None]
        others = others * unseen / np.maximum(others.sum(axis=0), 1e-9)
        weights, doubts = among + others, others * (1 + others)
        # The contrary row is as heavy as any. Where no row was drawn at random, it outweighs all that is known.
        contrary = np.where(others.any(axis=0), others.max(axis=0), 1e6 * unseen + (sizes == 0))
        total, sums = weights.sum(axis=0) + contrary, (weights * values).sum(axis=0)
        ends = np.array([[0.0], [1.0]])
        pulled = np.clip((sums + contrary * ends) / total, 1e-12, 1 - 1e-12)
        squares = (doubts * (values - pulled[:, None]) ** 2).sum(axis=1)
        squares += contrary * (1 + contrary) * (ends - pulled) ** 2
        variance = squares / (total**2 + doubts.sum(axis=0) + contrary * (1 + contrary))
        size = np.clip(pulled * (1 - pulled) / np.maximum(variance, 1e-30) - 1, 1e-3, 1e12)
        return cls(pulled.mean(axis=0), variance.max(axis=0), np.array([pulled * size, (1 - pulled) * size]))

    def interval(self, level: float) -> Array:
        return scipy.special.betaincinv(*self.shapes, [[(1 - level) / 2], [(1 + level) / 2]]).T.round(9)

    def interval_near(self, expected: float, interval: Any, level: float) -> Array:
        """The interval of the first mean that is about the shortest if the mean is as `expected`, within `interval`."""
        centre, low, high = logit(np.clip([expected, *interval], 1e-3, 1 - 1e-3))
        noise = np.sqrt(self.variance[0] / max(self.mean[0] * (1 - self.mean[0]), 1e-12) ** 2)
        slope = 2 * noise / max((high - low) / _in_deviations(level), 0.1) ** 2
        splits = np.linspace(_LEAST_SPLIT, 1 - _LEAST_SPLIT, 81)
        tails = np.array([(1 - level) * splits, 1 - (1 - level) * splits])
        first, second = (scipy.special.betaincinv(*shapes, tails) for shapes in (self.shapes, self.shapes[:, ::-1]))
        ends = _CONTRARY * first + (1 - _CONTRARY) * second
        # Each value is tested with its own split, which leans toward the end that the forecast would push it past.
        due = scipy.special.ndtr([[-slope], [slope]] * (logit(np.clip(ends, 1e-9, 1 - 1e-9)) - centre))
        chosen = ends[[0, 1], np.maximum((splits <= due).sum(axis=1) - 1, 0)].round(9)
        return np.where(self.interval(level)[0] == [0, 1], [0, 1], chosen)

    def draws(self, rng: np.random.Generator) -> Array:
        """Draws by ends by means."""
        a, b = self.shapes
        return rng.beta(a, b, size=(_DRAWS, *a.shape))


def _stands_for(inclusion: Array | None, rows: Array, n_rows: int) -> Array:
    """How many rows without a label each audited row stands for."""
    if inclusion is None:
        return np.full(len(rows), n_rows / len(rows) - 1)
    given = np.asarray(inclusion, dtype=np.float64)
    given = given[rows] if given.shape == (n_rows,) else given
    if given.shape != rows.shape or not ((given > 0) & (given <= 1)).all():
        raise InputError("Every audited row needs its chance of being drawn, above 0 and at most 1.")
    others = 1 / given - 1
    if len(rows) < n_rows and not others.any():
        raise InputError("Every audited row was certain to be drawn, so they say nothing of the rest. Label more.")
    return (n_rows - len(rows)) * normalise(others) * (others > 0)


def _assisted(values: Array, others: Array, expected: Array, rows: Array) -> _Means:
    """The mean of audited values, allowing for a draw whose rows were `expected` to be easier or harder than most.

    Each row's allowance has the slope that the other rows show, so expectations that are wrong get no say.
    """
    weights = normalise(others) * np.count_nonzero(others)
    unusual = expected[rows] - (expected.sum() - expected[rows].sum()) / max(len(expected) - len(rows), 1)
    terms = weights * np.array([np.ones(len(rows)), unusual, values, unusual * values, unusual**2])
    n, x, y, xy, xx = terms.sum(axis=1, keepdims=True) - terms
    n = np.maximum(n, 1e-9)
    slopes = np.clip((xy - x * y / n) / (xx - x * x / n + _SCEPTICISM * expected.var() + 1e-9), 0, 1)
    allowed = values - slopes * unusual * others / (1 + others)
    return _Means.weigh(allowed[:, None], np.ones((len(rows), 1), bool), others, np.array([len(expected)]))


def _best_guess(forecast: Forecast, right: _Means) -> float:
    """Weigh audit and forecast by their variances. The forecast's grows with its distance from the audit."""
    audit, noise = right.mean[0], right.variance[0]
    claimed = (np.ptp(forecast.interval) / _in_deviations(forecast.level)) ** 2
    doubt = max(claimed, (forecast.accuracy - audit) ** 2 - noise, 1e-12)
    return float(np.clip((audit * doubt + forecast.accuracy * noise) / (doubt + noise), *right.interval(LEVEL)[0]))


def _in_deviations(level: float) -> float:
    """The width of a normal interval."""
    return 2 * scipy.special.ndtri((1 + level) / 2)


def _confusion(expected: Array, counts: Array, said: Array, true: Array, others: Array, accuracy: float) -> Array:
    """The audited rows as they are, and the rest as audit and forecast suggest, to make up this accuracy.

    A class that the model has never met has no row here, so its errors are spread over the other classes.
    """
    n_classes = len(counts)
    wrong = normalise((expected.T + 1e-9) * (1 - np.eye(n_classes)))
    truths = np.where((true == n_classes)[:, None], wrong[said], one_hot(true, n_classes))
    by_decision = one_hot(said, n_classes).T
    known, unseen = by_decision @ truths, counts - by_decision.sum(axis=1)
    if not unseen.any():
        return known.T / counts.sum()
    evidence = normalise(others) * (others > 0).sum()
    guess = normalise(by_decision * evidence @ truths + _FORECAST_ROWS * normalise(expected.T) + 1e-9)
    right = _moved(np.diag(guess), (accuracy * counts.sum() - np.trace(known)) / unseen.sum(), unseen)
    guess = np.diag(right) + (1 - right[:, None]) * normalise(guess * (1 - np.eye(n_classes)))
    return (known + unseen[:, None] * guess).T / counts.sum()


def _counted(true: Array, said: Array, n_classes: int) -> Array:
    return one_hot(true, n_classes).T @ one_hot(said, n_classes)


def _moved(probabilities: Array, mean: float, weights: Array | None = None) -> Array:
    """These probabilities, all moved by the same log odds so that they have this mean."""
    odds, mean = logit(np.clip(probabilities, 1e-6, 1 - 1e-6)), np.clip(mean, 1e-9, 1 - 1e-9)
    step = scipy.optimize.brentq(lambda step: np.average(expit(odds + step), weights=weights) - mean, -40, 40)
    return expit(odds + step)


def _class_intervals(
    counts: Array, said: Array, true: Array, others: Array, level: float, rng: np.random.Generator
) -> Array:
    """Shares, recall and precision. A class's rows are the right ones of its decision and those lost among the rest."""
    is_class, is_decision = one_hot(true, len(counts)), one_hot(said, len(counts)) > 0
    elsewhere = counts.sum() - counts
    precision = _Means.weigh(is_class, is_decision, others, counts)
    leak = _Means.weigh(is_class, ~is_decision, others, elsewhere)
    found, lost = counts * precision.draws(rng), elsewhere * leak.draws(rng)
    rows_of_class = found + lost[:, ::-1]
    recall = np.where(rows_of_class > 1e-9, found / np.maximum(rows_of_class, 1e-9), [[0.0], [1.0]])
    tail = (1 - level) / 2
    ends = [
        np.column_stack([np.quantile(draws[:, 0], tail, axis=0), np.quantile(draws[:, 1], 1 - tail, axis=0)])
        for draws in ((found + lost) / counts.sum(), recall)
    ]
    return np.array([*ends, precision.interval(level)]).round(9)


def _holding(intervals: Array, best: Array | float) -> Array:
    return np.stack([np.fmin(intervals[..., 0], best), np.fmax(intervals[..., 1], best)], axis=-1)
