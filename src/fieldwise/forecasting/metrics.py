"""Performance metrics, as scikit-learn defines them, for one confusion matrix or for a stack of simulated ones.

With two classes, F1 and average precision are those of the `positive` class. With more, they and the ROC AUC are macro
averages of each class against the rest. A class that has no row is left out of an average, but for F1 only if it is
never decided either.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "cost": "cost",
}
OF_SCORES = ("roc_auc", "average_precision")
"""These judge how the rows are ranked, whatever is decided."""

_STEPS = 12


@dataclass(frozen=True)
class Metric:
    """A best guess, and an interval at the forecast's `level`. All are NaN where the metric is not defined."""

    value: float
    low: float
    high: float

    @classmethod
    def undefined(cls) -> "Metric":
        return cls(np.nan, np.nan, np.nan)

    @classmethod
    def read(cls, figures: Any) -> "Metric":
        """From JSON, which has no NaN."""
        return cls(*(np.nan if figures[key] is None else float(figures[key]) for key in ("value", "low", "high")))

    @classmethod
    def spanning(cls, value: float, draws: Array, level: float) -> "Metric":
        if not len(draws := draws[np.isfinite(draws)]):
            return cls(value, value, value)
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
        return cls(float(value), float(np.fmin(low, value)), float(np.fmax(high, value)))


def read_metric(name: Any, *, has_costs: bool) -> str:
    """By default it is the cost if there are costs, and otherwise the accuracy."""
    if name is None:
        return "cost" if has_costs else "accuracy"
    if (key := str(name).strip().lower().replace("-", "_").replace(" ", "_")) not in TITLES:
        raise InputError(f"There is no metric {name!r}. Choose from {', '.join(TITLES)}.")
    if key == "cost" and not has_costs:
        raise InputError("The metric 'cost' needs the costs of the errors. Give those too.")
    return key


def read_positive(name: Any, classes: Array, labelled: Array) -> int | None:
    """The position of the positive one of two classes: by default that with the smaller `labelled` share."""
    if name is not None and (code := int(class_codes(np.array([name]), classes)[0])) < 0:
        raise InputError(f"The positive class, {name!r}, is none of {', '.join(map(str, classes[:8]))}.")
    if len(classes) != 2:
        return None
    return int(labelled[1] <= labelled[0] * (1 + 1e-9)) if name is None else code


def title(name: str, positive: Any = None) -> str:
    """
    >>> title("f1", "fraud"), title("roc_auc", "fraud")
    ('F1 of “fraud”', 'ROC AUC')
    """
    whose = f" of “{positive}”" if positive is not None and name in ("f1", "average_precision") else ""
    return TITLES[name][0].upper() + TITLES[name][1:] + whose


def shown(name: str, value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.1%}" if name.endswith("accuracy") else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"


def is_worse(name: str, value: float, limit: float) -> bool:
    return value > limit if name == "cost" else value < limit


def of_decisions(confusion: Array, costs: Array, positive: int | None) -> dict[str, Array]:
    """From shares or counts of rows, with the true classes as rows. The cost is there only if errors differ in it."""
    true, decided, right = confusion.sum(axis=-1), confusion.sum(axis=-2), np.diagonal(confusion, axis1=-2, axis2=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        f1, n_rows = 2 * right / (true + decided), true.sum(axis=-1)
        metrics = {
            "accuracy": right.sum(axis=-1) / n_rows,
            "balanced_accuracy": macro(right / true),
            "f1": macro(f1) if positive is None else f1[..., positive],
        }
        is_plain = np.array_equal(costs, 1 - np.eye(len(costs)))
        return metrics if is_plain else metrics | {"cost": (confusion * costs).sum(axis=(-2, -1)) / n_rows}


def macro(by_class: Array) -> Array:
    """The mean over the last axis, of those that are defined."""
    with np.errstate(invalid="ignore"):
        return np.nansum(by_class, axis=-1) / np.isfinite(by_class).sum(axis=-1)


@dataclass(frozen=True)
class Ranked:
    """The rows of one class and of the others, in groups from the highest score down. There may be a stack of draws."""

    scores: Array
    """Each group's lowest."""
    positives: Array
    negatives: Array
    tied: Array | bool = True
    """Whether a group's rows have one score. Otherwise they are taken to be in random order."""

    @classmethod
    def of(cls, scores: Array, is_positive: Array) -> "Ranked":
        order = np.argsort(-scores)
        starts = np.flatnonzero(np.diff(ordered := scores[order], prepend=np.inf))
        positives = np.add.reduceat(is_positive[order].astype(float), starts)
        return cls(ordered[starts], positives, np.diff(starts, append=len(order)) - positives)

    @property
    def roc_auc(self) -> Array:
        above, both = self.positives.cumsum(axis=-1), self.positives.sum(axis=-1) * self.negatives.sum(axis=-1)
        with np.errstate(invalid="ignore"):
            return (self.negatives * (above - self.positives / 2)).sum(axis=-1) / both

    @property
    def average_precision(self) -> Array:
        positives, rows = self.positives, self.positives + self.negatives
        # Within a group that is not tied, a positive row has half of the others below it.
        below = np.where(self.tied, 0, np.maximum(np.stack([positives, rows]) - 1, 0) / 2)
        found, passed = positives.cumsum(axis=-1) - below[0], rows.cumsum(axis=-1) - below[1]
        with np.errstate(invalid="ignore"):
            return (positives * found / np.maximum(passed, 1e-12)).sum(axis=-1) / positives.sum(axis=-1)


def of_scores(by_class: list[Ranked]) -> dict[str, Array]:
    return {name: macro(np.stack([getattr(each, name) for each in by_class], axis=-1)) for name in OF_SCORES}


def loss_for(metric: str, proba: Array, costs: Array, positive: int | None) -> Array:
    """The costs under which Bayes' decisions are best by this metric, in a field that has rows like these.

    Each is the metric's gradient at the best confusion matrix, which a few steps of Frank and Wolfe's method find
    (Narasimhan and others, 2015). For two classes, that puts F1's threshold at half of the best F1.
    """
    shares, same = proba.mean(axis=0) + 0.5 / len(proba), np.eye(len(costs))
    if metric == "balanced_accuracy":
        return (1 - same) / (len(shares) * shares[:, None])
    if metric != "f1":
        return costs if metric != "accuracy" else 1 - same
    counted, confusion = np.ones(len(shares)) if positive is None else same[positive], proba.T @ proba / len(proba)
    for step in range(_STEPS):
        sizes = shares + confusion.sum(axis=0)
        gain = counted * (2 * same - 2 * np.diag(confusion) / sizes) / sizes
        confusion += (proba.T @ same[(proba @ gain).argmax(axis=1)] / len(proba) - confusion) * 2 / (step + 3)
    loss = np.diag(gain)[:, None] - gain
    return loss / loss.max()
