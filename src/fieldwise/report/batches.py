"""The figures of each batch so far, and their place in the page's chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fieldwise.forecasting.forecast import Forecast

MOST_SHOWN = 24


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    interval: tuple[float, float]

    @classmethod
    def read(cls, figures: Any) -> "Estimate":
        low, high = map(float, figures["interval"])
        return cls(float(figures["accuracy"]), (low, high))


@dataclass(frozen=True)
class BatchFigures:
    name: str | None
    """That of its folder, once a later batch has followed it."""
    rows: int
    answers: int
    forecast: Estimate | None
    """Without the audit. Release 0.1 did not keep that for a batch that had one."""
    audit: Estimate | None
    audited: int
    shares: dict[str, float]

    @classmethod
    def of(cls, answers: int, latest: Forecast, unaudited: Forecast | None) -> "BatchFigures":
        plain, audit = unaudited or latest, Estimate(latest.accuracy, latest.interval) if latest.audited else None
        shares = dict(zip(map(str, latest.classes), latest.shares.tolist(), strict=True))
        return cls(None, latest.rows, answers, Estimate(plain.accuracy, plain.interval), audit, latest.audited, shares)

    @classmethod
    def read(cls, figures: Any, folder: str) -> "BatchFigures":
        """From its fields, as JSON gives them back."""
        forecast, audit = (figures[key] and Estimate.read(figures[key]) for key in ("forecast", "audit"))
        rows, answers, audited = (int(figures[key]) for key in ("rows", "answers", "audited"))
        shares = {name: float(share) for name, share in dict(figures["shares"]).items()}
        return cls(str(figures["name"] or folder), rows, answers, forecast, audit, audited, shares)

    def renamed(self, renames: Mapping[str, str]) -> "BatchFigures":
        shares: dict[str, float] = {}
        for old, share in self.shares.items():
            new = renames.get(old, old)
            shares[new] = shares.get(new, 0.0) + share
        return replace(self, shares=shares)


@dataclass(frozen=True)
class BatchChart:
    batches: Sequence[BatchFigures]
    floor: float
    """Where the axis of accuracy starts."""

    @classmethod
    def of(cls, batches: Sequence[BatchFigures]) -> "BatchChart":
        shown = batches[-MOST_SHOWN:]
        lowest = min((each.interval[0] for batch in shown for each in (batch.forecast, batch.audit) if each), default=0)
        return cls(shown, next((floor for floor in (0.8, 0.6, 0.4, 0.2) if floor <= lowest), 0.0))

    def height(self, accuracy: float) -> float:
        return (accuracy - self.floor) / (1 - self.floor)

    @property
    def ticks(self) -> list[float]:
        steps = 3 if self.floor == 0.4 else 4
        return [self.floor + (1 - self.floor) * step / steps for step in range(steps + 1)]

    @property
    def line(self) -> str:
        """SVG points through the forecasts, in a square of 100."""
        places = ((at + 0.5) / len(self.batches) for at in range(len(self.batches)))
        points = ((x, batch.forecast) for x, batch in zip(places, self.batches, strict=True))
        return " ".join(f"{100 * x:.1f},{100 - 100 * self.height(y.accuracy):.1f}" for x, y in points if y)
