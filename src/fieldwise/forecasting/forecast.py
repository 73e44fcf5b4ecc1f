"""The forecast of a set of decisions' errors, with intervals."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.derived import Caching
from fieldwise.core.text_tables import aligned
from fieldwise.errors import InputError
from fieldwise.forecasting.draws import Draws, averaging, plausible
from fieldwise.forecasting.metrics import TITLES, Metric, Ranked, of_decisions, of_scores, read_positive
from fieldwise.forecasting.ranking import Ranking
from fieldwise.forecasting.uncertainty import Uncertainty, log_odds

LEVEL = 0.9
_TOO_WIDE = 0.3
_SWAP_WEIGHTS = 1.57, 1.48  # in a swap's log odds: those of going astray, and the log of the spread


@dataclass(frozen=True)
class Forecast(Caching):
    """How good the decisions on some rows are likely to be. Every interval is meant to hold at its `level`.

    `FieldClassifier.forecast` and `Tracker.forecast` return one, and it prints as a table. Without an audit, the
    intervals are quantiles of simulated confusion matrices, and hold only as far as `assumes` is true.

    Examples
    --------
    >>> from fieldwise import FieldClassifier
    >>> y = np.arange(400) % 2
    >>> X = np.random.default_rng(0).normal(3 * y)[:, None]
    >>> forecast = FieldClassifier().fit(X[:100], y[:100]).forecast(X[100:])
    >>> forecast.rows, forecast.interval[0] < forecast.accuracy < forecast.interval[1]
    (300, True)
    >>> forecast.metrics["roc_auc"].low > 0.9
    True
    """

    classes: Array
    rows: int
    accuracy: float
    """The best guess of the share of decisions that are right."""
    interval: tuple[float, float]
    """For the accuracy, at the `level`."""
    confusion: Array
    """Shares of all rows that sum to one: true classes are rows, decisions are columns."""
    share_intervals: Array
    """For each class's share: classes by (low, high)."""
    recall_intervals: Array
    """For each class's recall, likewise."""
    precision_intervals: Array
    """For each class's precision, likewise."""
    cost: float
    """The mean cost of a row. Without a cost matrix every error costs one."""
    cost_interval: tuple[float, float]
    reject_rates: Array
    accepted_errors: Array
    """The error among the accepted rows, when the least confident `reject_rates` of all rows are set aside."""
    assumes: str
    draws: Draws = field(repr=False)
    level: float = LEVEL
    """How often each interval is meant to hold: 0.9 by default."""
    audited: int = 0
    """The number of audit labels behind it."""
    audit_interval: tuple[float, float] | None = None
    """The audit's exact interval for the accuracy, with equal tails. A certificate rests on this one."""
    swaps: tuple[tuple[Any, Any], ...] = ()
    """Pairs of a class and another that most of its rows may have been taken for, against the best guess."""
    sources: dict[Any, "Forecast"] = field(default_factory=dict)
    """Given `groups`, the forecast for each of the largest."""
    answered: int = 0
    """The rows that count as right because they were given a person's answer, as in a command's outputs."""
    audit_confusion: Array | None = field(default=None, repr=False)
    """The counts of the audited rows, by true class and decision."""

    @property
    def shares(self) -> Array:
        """Each class's true share of the rows."""
        return self.confusion.sum(axis=1)

    @property
    def recall(self) -> Array:
        """The share of each class that is found."""
        return rates(self.confusion)[1]

    @property
    def precision(self) -> Array:
        """The share of each decision that is right; NaN for a class that is never decided."""
        return rates(self.confusion)[2]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """`accuracy`, `balanced_accuracy`, `f1`, `roc_auc`, `average_precision` and, if there are costs, `cost`.

        With two classes, F1 and average precision are those of the `positive` one. With more they are macro averages,
        as is the ROC AUC. That and the average precision judge the model's own scores, also where rows are answered.
        """
        draws = self.draws
        best, drawn = (of_decisions(each, draws.costs, draws.positive) for each in (self.confusion, draws.confusions))
        if self.ranked:
            drawn, by_scores = drawn | of_scores(self.ranked), of_scores(self.typically_ranked)
            best |= {name: np.ma.median(np.ma.masked_invalid(each)) for name, each in by_scores.items()}
        found = {
            name: Metric.spanning(float(np.ma.filled(best[name], np.nan)), drawn[name], self.level) for name in best
        }
        found |= {"accuracy": Metric(self.accuracy, *self.interval), "cost": Metric(self.cost, *self.cost_interval)}
        return {name: found[name] for name in TITLES if name in best}

    @property
    def positive(self) -> Any:
        """Of two classes, the one that F1 and average precision are about. Otherwise None."""
        return None if self.draws.positive is None else self.classes.tolist()[self.draws.positive]

    @cached_property
    def ranked(self) -> list[Ranked]:
        """Draws of the curves of the positive class, or of each."""
        return self.draws.ranked()

    @cached_property
    def typically_ranked(self) -> list[Ranked]:
        """Those whose medians are the best guess. With more than two classes, it counts that some may be absent."""
        return self.ranked if self.positive is None or self.audited else self.draws.around(self.confusion).ranked()

    @property
    def needs_labels(self) -> bool:
        """Whether the interval is too wide to act on."""
        return self.interval[1] - self.interval[0] > _TOO_WIDE

    def __str__(self) -> str:
        low, high = self.interval
        lines = [f"Accuracy {self.accuracy:.1%} ({low:.1%} to {high:.1%}) on {self.rows:,} rows. {self.assumes}"]
        by_class = zip(map(str, self.classes), *(map(_percent, each) for each in rates(self.confusion)), strict=True)
        lines += aligned([("class", "share", "recall", "precision"), *by_class])
        lines += [
            f"There is a small chance that most rows of {true} went to {decided}." for true, decided in self.swaps[:5]
        ]
        for name, source in sorted(self.sources.items(), key=lambda pair: pair[1].accuracy)[:10]:
            low, high = source.interval
            lines.append(f"In {name}: {source.accuracy:.1%} ({low:.1%} to {high:.1%}) on {source.rows:,} rows.")
        return "\n".join(lines)


def rates(confusion: Array) -> Array:
    """Three rows: each class's share, recall and precision. A stack of matrices gives a stack."""
    true, decided, right = confusion.sum(axis=-1), confusion.sum(axis=-2), np.diagonal(confusion, axis1=-2, axis2=-1)
    with np.errstate(invalid="ignore"):
        return np.stack([true, right / true, right / decided], axis=-2)


def read_level(level: Any) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The level must lie between 0 and 1, as 0.95 does for 95%, and {level!r} does not.")
    return float(level)


def forecast_decisions(
    proba: Array,
    decided: Array,
    uncertainty: Uncertainty,
    classes: Array,
    costs: Array,
    n_rows: int,
    seed: int,
    *,
    level: float = LEVEL,
    scores: Array | None = None,
    positive: int | None = None,
) -> Forecast:
    """Forecast `n_rows` decisions from a sample of them: their class positions and the rows' probabilities.

    The rows are ranked by those, or by the `scores` of a model that believes otherwise. Of two classes, the `positive`
    one is by default the rarer.
    """
    chosen, scores, level = one_hot(decided, len(classes)), proba if scores is None else scores, read_level(level)
    claimed = proba[np.arange(len(decided)), decided]
    accuracy_at, confidence = partial(uncertainty.accuracy_at, float(claimed.mean())), claimed[:, None]
    if uncertainty.quantiles is not None:
        confidence = averaging(confidence, np.full(len(claimed), 1 / len(claimed)), accuracy_at(0.0))
        proba = chosen * confidence + (1 - confidence) * normalise((proba + 1e-12 * proba.mean(axis=0)) * (1 - chosen))
    confusion = proba.T @ chosen / len(decided)
    confusions = plausible(confusion, uncertainty, accuracy_at, n_rows, level, np.random.default_rng(seed))
    positive = read_positive(None, classes, confusion.sum(axis=1)) if positive is None else positive
    ranking = Ranking.of(scores, proba, decided, n_rows, uncertainty.shares)
    draws = Draws(confusions, costs, positive, ranking)
    forecast = summarise(confusion, draws, confidence[:, 0], classes, n_rows, uncertainty.assumes, level)
    return _allowing_for_swaps(forecast, uncertainty.accuracy) if uncertainty.may_swap else forecast


def summarise(
    confusion: Array, draws: Draws, confidence: Array, classes: Array, n_rows: int, assumes: str, level: float
) -> Forecast:
    """The forecast whose best guess is `confusion`, and whose intervals span the draws."""
    reject_rates = np.linspace(0, 0.95, 96)
    accepted = np.ceil((1 - reject_rates) * len(confidence)).astype(np.intp)
    return Forecast(
        classes=classes,
        rows=n_rows,
        accuracy=float(np.trace(confusion)),
        confusion=confusion,
        cost=float(np.tensordot(confusion, draws.costs)),
        reject_rates=reject_rates,
        accepted_errors=np.cumsum(1 - np.sort(confidence)[::-1])[accepted - 1] / accepted,
        assumes=assumes,
        draws=draws,
        level=level,
        **intervals_of(confusion, draws, level),
    )


def intervals_of(confusion: Array, draws: Draws, level: float) -> dict[str, Any]:
    """Those of a `Forecast`, by name. Each holds the best guess."""

    def measures(stack: Array) -> Array:
        totals = np.trace(stack, axis1=1, axis2=2), np.tensordot(stack, draws.costs)
        return np.column_stack([*totals, rates(stack).reshape(len(stack), -1)])

    best, drawn = measures(confusion[None])[0], measures(draws.confusions)
    low = np.fmin(np.quantile(np.nan_to_num(drawn, nan=0.0), (1 - level) / 2, axis=0), best)
    high = np.fmax(np.quantile(np.nan_to_num(drawn, nan=1.0), (1 + level) / 2, axis=0), best)
    accuracy, cost, *by_class = np.column_stack([low, high])
    names = "share_intervals", "recall_intervals", "precision_intervals"
    found: dict[str, Any] = dict(zip(names, np.reshape(by_class, (3, -1, 2)), strict=True))
    return found | {"interval": tuple(accuracy.tolist()), "cost_interval": tuple(cost.tolist())}


def _allowing_for_swaps(forecast: Forecast, spread: float) -> Forecast:
    """Name the classes that may have gone to another wholesale, against the best guess, and widen their intervals.

    The best guess averages rival ways to match the field to the classes, so a rival shows as a part that goes astray.
    """
    astray, names = normalise(forecast.confusion), forecast.classes.tolist()
    found = (astray.argmax(axis=1) == np.arange(len(names))) & (forecast.shares * forecast.rows >= 1)
    odds = _SWAP_WEIGHTS[0] * log_odds(astray) + _SWAP_WEIGHTS[1] * np.log(spread + 1e-12)
    proba = expit(odds) * found[:, None] * (1 - np.eye(len(names)))
    pairs = sorted(np.argwhere(proba > (1 - forecast.level) / 2).tolist(), key=lambda pair: -proba[tuple(pair)])
    recall, precision = forecast.recall_intervals.copy(), forecast.precision_intervals.copy()
    for true, decided in pairs:
        taken = forecast.shares[true] / (forecast.confusion[:, decided].sum() + 1e-12)
        recall[true, 0], precision[decided, 0] = 0, np.clip(1 - taken, 0, precision[decided, 0])
    swaps = tuple((names[true], names[decided]) for true, decided in pairs)
    return replace(forecast, recall_intervals=recall, precision_intervals=precision, swaps=swaps)


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.0%}"
