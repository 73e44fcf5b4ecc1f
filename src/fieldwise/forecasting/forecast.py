"""The forecast of a set of decisions' errors, with intervals."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy.special import expit

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.forecasting.uncertainty import Uncertainty, log_odds

LEVEL = 0.9
_TAIL = (1 - LEVEL) / 2
_DRAWS = 40, 400
_MOST_CELLS = 4_000_000  # over all draws, so that many classes get fewer
_BLOCK_CELLS = 250_000
_TOO_WIDE = 0.3
_SWAP_WEIGHTS = 1.57, 1.48  # in a swap's log odds: those of going astray, and the log of the spread


@dataclass(frozen=True)
class Forecast:
    """How good the decisions on some rows are likely to be. Every interval is meant to hold 90% of the time.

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
    """

    classes: Array
    rows: int
    accuracy: float
    interval: tuple[float, float]
    confusion: Array
    """Shares of all rows that sum to one: true classes are rows, decisions are columns."""
    share_intervals: Array
    recall_intervals: Array
    precision_intervals: Array
    """Like the two above: classes by (low, high)."""
    cost: float
    """The mean cost of a row. Without a cost matrix every error costs one."""
    cost_interval: tuple[float, float]
    reject_rates: Array
    accepted_errors: Array
    """The error among the accepted rows, when the least confident `reject_rates` of all rows are set aside."""
    assumes: str
    audited: int = 0
    """The number of audit labels behind it."""
    audit_interval: tuple[float, float] | None = None
    """The audit's exact interval for the accuracy, with 5% beyond each end. A certificate rests on this one."""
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

    @property
    def needs_labels(self) -> bool:
        """Whether the interval is too wide to act on."""
        return self.interval[1] - self.interval[0] > _TOO_WIDE

    def __str__(self) -> str:
        low, high = self.interval
        lines = [f"Accuracy {self.accuracy:.1%} ({low:.1%} to {high:.1%}) on {self.rows:,} rows. {self.assumes}"]
        names = [str(name) for name in self.classes]
        width = max(5, *map(len, names))
        lines.append(f"{'class':<{width}}  share  recall  precision")
        for name, share, recall, precision in zip(names, *rates(self.confusion), strict=True):
            lines.append(f"{name:<{width}}  {_percent(share):>5}  {_percent(recall):>6}  {_percent(precision):>9}")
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


def forecast_decisions(
    proba: Array, decided: Array, uncertainty: Uncertainty, classes: Array, costs: Array, n_rows: int, seed: int
) -> Forecast:
    """Forecast `n_rows` decisions from a sample of them: their class positions and the rows' probabilities."""
    chosen = one_hot(decided, len(classes))
    claimed = proba[np.arange(len(decided)), decided]
    accuracy_at, confidence = partial(uncertainty.accuracy_at, float(claimed.mean())), claimed[:, None]
    if uncertainty.quantiles is not None:
        confidence = _averaging(confidence, np.full(len(claimed), 1 / len(claimed)), accuracy_at(0.0))
        proba = chosen * confidence + (1 - confidence) * normalise((proba + 1e-12 * proba.mean(axis=0)) * (1 - chosen))
    confusion = proba.T @ chosen / len(decided)
    draws = _plausible(confusion, uncertainty, accuracy_at, n_rows, np.random.default_rng(seed))
    forecast = summarise(confusion, draws, confidence[:, 0], classes, costs, n_rows, uncertainty.assumes)
    return _allowing_for_swaps(forecast, uncertainty.accuracy) if uncertainty.may_swap else forecast


def summarise(
    confusion: Array,
    draws: Iterable[Array],
    confidence: Array,
    classes: Array,
    costs: Array,
    n_rows: int,
    assumes: str,
) -> Forecast:
    """The forecast whose best guess is `confusion`, and whose intervals span these stacks of plausible matrices."""

    def measures(stack: Array) -> Array:
        totals = np.trace(stack, axis1=1, axis2=2), (stack * costs).sum(axis=(1, 2))
        return np.column_stack([*totals, rates(stack).reshape(len(stack), -1)])

    best, drawn = measures(confusion[None])[0], np.concatenate([measures(stack) for stack in draws])
    low = np.fmin(np.quantile(np.nan_to_num(drawn, nan=0.0), _TAIL, axis=0), best)
    high = np.fmax(np.quantile(np.nan_to_num(drawn, nan=1.0), 1 - _TAIL, axis=0), best)
    intervals = np.column_stack([low, high])
    shares, recall, precision = intervals[2:].reshape(3, len(classes), 2)
    reject_rates = np.linspace(0, 0.95, 96)
    accepted = np.ceil((1 - reject_rates) * len(confidence)).astype(np.intp)
    errors = np.cumsum(1 - np.sort(confidence)[::-1])[accepted - 1] / accepted
    return Forecast(
        classes=classes,
        rows=n_rows,
        accuracy=float(best[0]),
        interval=(float(low[0]), float(high[0])),
        confusion=confusion,
        share_intervals=shares,
        recall_intervals=recall,
        precision_intervals=precision,
        cost=float(best[1]),
        cost_interval=(float(low[1]), float(high[1])),
        reject_rates=reject_rates,
        accepted_errors=errors,
        assumes=assumes,
    )


def _plausible(
    confusion: Array,
    uncertainty: Uncertainty,
    accuracy_at: Callable[[Array], Array],
    n_rows: int,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """Stacks of confusion matrices that the same decisions could have. How often each class is decided is known.

    A class may be commoner than believed, and any one pair of classes may be confused more or less. Each draw is then
    brought to its own accuracy, and last comes the luck of these particular rows.
    """
    decided, n_classes = confusion.sum(axis=0), len(confusion)
    counts, same = np.round(decided * n_rows).astype(np.int64), np.eye(n_classes)
    n_draws = int(np.clip(_MOST_CELLS // confusion.size, *_DRAWS))
    all_steps = scipy.special.ndtri((np.arange(n_draws) + 0.5) / n_draws)[:, None, None]
    for steps in np.array_split(all_steps, min(1 + n_draws * confusion.size // _BLOCK_CELLS, n_draws)):
        shape = len(steps), n_classes, n_classes  # draws by decisions by true classes
        noise = uncertainty.shares * rng.standard_normal((len(steps), 1, n_classes))
        noise = noise + uncertainty.accuracy * rng.standard_normal(shape)
        given_decision = normalise((confusion.T + 1e-12) * np.exp(noise))
        right = _averaging(np.diagonal(given_decision, axis1=1, axis2=2)[:, :, None], decided, accuracy_at(steps))
        given_decision = right * same + (1 - right) * normalise(given_decision * (1 - same))
        yield rng.multinomial(counts, given_decision).swapaxes(1, 2) / max(counts.sum(), 1)


def _averaging(proba: Array, weights: Array, mean: Array) -> Array:
    """A column of probabilities, or a stack of them, moved alike in log odds until its weighted mean is this."""
    for _ in range(8):
        proba = expit(log_odds(proba) + log_odds(mean) - log_odds(weights @ proba)[..., None])
    return proba


def _allowing_for_swaps(forecast: Forecast, spread: float) -> Forecast:
    """Name the classes that may have gone to another wholesale, against the best guess, and widen their intervals.

    The best guess averages rival ways to match the field to the classes, so a rival shows as a part that goes astray.
    """
    astray, names = normalise(forecast.confusion), forecast.classes.tolist()
    found = (astray.argmax(axis=1) == np.arange(len(names))) & (forecast.shares * forecast.rows >= 1)
    odds = _SWAP_WEIGHTS[0] * log_odds(astray) + _SWAP_WEIGHTS[1] * np.log(spread + 1e-12)
    proba = expit(odds) * found[:, None] * (1 - np.eye(len(names)))
    pairs = sorted(np.argwhere(proba > _TAIL).tolist(), key=lambda pair: -proba[tuple(pair)])
    recall, precision = forecast.recall_intervals.copy(), forecast.precision_intervals.copy()
    for true, decided in pairs:
        taken = forecast.shares[true] / (forecast.confusion[:, decided].sum() + 1e-12)
        recall[true, 0], precision[decided, 0] = 0, np.clip(1 - taken, 0, precision[decided, 0])
    swaps = tuple((names[true], names[decided]) for true, decided in pairs)
    return replace(forecast, recall_intervals=recall, precision_intervals=precision, swaps=swaps)


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.0%}"
