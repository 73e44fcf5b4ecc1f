"""The answers that a plan gives. Every interval is meant to hold 90% of the time."""

import math
from dataclasses import astuple, dataclass, fields

import numpy as np
from scipy.special import betaincinv

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import Label
from fieldwise.core.text_tables import aligned

TAILS = 0.05, 0.95


def span(values: Array) -> Array:
    """The interval of each value over the futures, on a new last axis. It always holds the first future."""
    low, high = np.quantile(values, TAILS, axis=0, method="nearest")
    return np.stack([np.minimum(low, values[0]), np.maximum(high, values[0])], axis=-1)


@dataclass(frozen=True)
class Estimate:
    """A best guess and its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def over(cls, futures: Array) -> "Estimate":
        return cls(float(futures[0]), *span(futures).tolist())

    @classmethod
    def of_share(cls, share: float, rows: float) -> "Estimate":
        """A share of these many rows, with Jeffreys's interval."""
        low, high = betaincinv(rows * share + 0.5, rows * (1 - share) + 0.5, TAILS)
        return cls(float(share), float(min(low, share)), float(max(high, share)))

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".1%") for number in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True)
class Pair:
    """Two classes, and the pilot's error between them alone. At one half they cannot be told apart."""

    first: Label
    second: Label
    error: Estimate

    def __str__(self) -> str:
        return f"{self.first!r} and {self.second!r}: {self.error}"


@dataclass(frozen=True)
class Outlook:
    """What one FieldClassifier will do, once it is trained on these many labels of each class."""

    classes: Array
    counts: Array
    priors: Array
    error: Estimate
    rates: Array
    """P(decided | true), with the true classes as rows."""
    rate_intervals: Array
    """The same, by (low, high)."""

    @property
    def labels(self) -> int:
        return int(self.counts.sum())

    @property
    def confusion(self) -> Array:
        """Shares of all field rows, which sum to one. True classes are rows."""
        return self.priors[:, None] * self.rates

    def rate(self, true: int, decided: int) -> Estimate:
        """One cell of `rates`, by class positions."""
        return Estimate(float(self.rates[true, decided]), *self.rate_intervals[true, decided].tolist())

    def __str__(self) -> str:
        rows = [("class", "labels", "found", "most often taken for")]
        for k in np.sort(np.argsort(self.rates.diagonal(), kind="stable")[:20]):
            rival = int(np.argmax(self.rates[k] - 2 * (np.arange(len(self.classes)) == k)))
            mistake = f"{self.classes[rival]}, {self.rate(k, rival):.0%}"
            rows.append((str(self.classes[k]), f"{self.counts[k]:,}", f"{self.rate(k, k):.0%}", mistake))
        lines = [f"  {line}" for line in aligned(rows, left=(0, 2, 3))]
        more = [f"  The other {len(self.classes) - 20:,} classes are found more often."] * (len(self.classes) > 20)
        return "\n".join([f"With {self.labels:,} labels, expect an error of {self.error}.", *lines, *more])


@dataclass(frozen=True)
class LabelsNeeded:
    """How many labels, the pilot's included, reach an error. Infinity means that no number does."""

    target: float
    labels: Estimate
    chance: float
    """That some number of labels reaches it."""

    @property
    def reachable(self) -> bool:
        return math.isfinite(self.labels.value)

    def __str__(self) -> str:
        target, (value, low, high) = f"an error of {100 * self.target:.3g}%", astuple(self.labels)
        if math.isinf(low):
            return f"No number of labels will reach {target} on these columns, in this mix. Look for better columns."
        if math.isinf(value):
            return (
                f"Probably no number of labels will reach {target}. The chance that one does is {self.chance:.0%}, "
                f"and it would be at least {low:,.0f}."
            )
        if math.isinf(high):
            return (
                f"About {value:,.0f} labels reach {target}. It takes at least {low:,.0f}, "
                f"and the chance that no number does is {1 - self.chance:.0%}."
            )
        return f"About {self.labels:,.0f} labels reach {target}."


@dataclass(frozen=True)
class FalseAlarmCap:
    """Two ways to keep false alarms under `cap`. A false alarm is a row of another class decided as `alarm`."""

    alarm: Label
    cap: float
    confidence: float
    labels: int
    alarm_labels: int | None
    """The first way: at most these many of the `labels` are of the alarm class. None if no mix will do."""
    mix_detection: Estimate | None
    threshold: float | None
    """The second way: alarm when the pilot model's probability of the class is above this, if one could be set."""
    threshold_detection: Estimate | None
    rows_needed: int
    """The fewest held-out rows of other classes from which a threshold can be set."""

    def __str__(self) -> str:
        mix = f"no mix of {self.labels:,} labels will do"
        if self.alarm_labels is not None:
            mix = (
                f"let {self.alarm_labels:,} of {self.labels:,} labels be {self.alarm!r}, "
                f"which detects {self.mix_detection:.0%}"
            )
        threshold = f"it takes {self.rows_needed:,} independent rows of other classes, and the pilot has fewer"
        if self.threshold is not None:
            threshold = (
                f"with the pilot's model, alarm above a probability of {_rounded_up(self.threshold)}, "
                f"which detects {self.threshold_detection:.0%}"
            )
        return (
            f"To keep false alarms for {self.alarm!r} under {100 * self.cap:.3g}%, "
            f"with {100 * self.confidence:.4g}% confidence:\n  by the mix: {mix}\n  by a threshold: {threshold}"
        )


@dataclass(frozen=True)
class Profile:
    """The problem by Nagy's five features, a sentence or two for each."""

    priors: str
    sampling: str
    labels: str
    dependence: str
    dimension: str

    def __str__(self) -> str:
        return "\n".join(f"  {field.name:<10}  {getattr(self, field.name)}" for field in fields(self))


def _rounded_up(probability: float) -> str:
    """Three figures of the distance to zero or one. Rounding down would let more false alarms through."""
    digits = 2 - math.floor(math.log10(max(min(probability, 1 - probability), 1e-13)))
    return f"{math.ceil(probability * 10**digits) / 10**digits:.{digits}f}"
