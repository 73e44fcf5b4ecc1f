"""The figures of a batch, or of a period of a model's scores, as summary.json keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import TITLES, Metric, is_worse
from fieldwise.forecasting.scored import Scored


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    interval: tuple[float, float]

    @classmethod
    def read(cls, figures: Any) -> "Estimate":
        low, high = map(float, figures["interval"])
        return cls(float(figures["accuracy"]), (low, high))

    @property
    def as_metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(self.accuracy, *self.interval)}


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
    metrics: dict[str, Metric] = field(default_factory=dict)
    """The model's forecast, as it was issued."""
    audit_metrics: dict[str, Metric] = field(default_factory=dict)
    realised: dict[str, float] = field(default_factory=dict)
    coverage: str = ""
    """Whom those figures cover."""
    true_shares: dict[str, float] = field(default_factory=dict)
    """Empty unless the rows that have a label are representative."""
    moved: str = ""
    columns: dict[str, float] = field(default_factory=dict)
    """How far each has moved from the labelled rows, if by more than chance."""
    limits: dict[str, float] = field(default_factory=dict)
    folder: str | None = "."
    """The way to it from the folder that holds these figures, if that is known."""
    issue: str = ""
    outcomes: str = ""
    taught: str = ""
    """Digests of its decisions, of their outcomes, and of those that later batches have learned from."""
    renames: dict[str, str] = field(default_factory=dict)
    """Of its classes since."""

    @classmethod
    def of(cls, answers: int, latest: Forecast, unaudited: Forecast | None) -> "BatchFigures":
        plain, audit = unaudited or latest, Estimate(latest.accuracy, latest.interval) if latest.audited else None
        shares = dict(zip(map(str, latest.classes), latest.shares.tolist(), strict=True))
        forecast = Estimate(plain.accuracy, plain.interval)
        figures = cls(None, latest.rows, answers, forecast, audit, latest.audited, shares)
        return replace(figures, metrics=plain.metrics, audit_metrics=latest.metrics if audit else {})

    @classmethod
    def read(cls, figures: Any, folder: str) -> "BatchFigures":
        """From its fields, as JSON gives them back. Releases 0.1 and 0.2 wrote only the first seven."""
        forecast, audit = (figures[key] and Estimate.read(figures[key]) for key in ("forecast", "audit"))
        rows, answers, audited = (int(figures[key]) for key in ("rows", "answers", "audited"))
        more: dict[str, Any] = {
            key: str(figures.get(key, "")) for key in ("coverage", "moved", "issue", "outcomes", "taught")
        }
        for key in "shares", "realised", "true_shares", "columns", "limits":
            more[key] = {str(name): float(value) for name, value in dict(figures.get(key, {})).items()}
        for key, old in ("metrics", forecast), ("audit_metrics", audit):
            stated = {name: Metric.read(each) for name, each in figures.get(key, {}).items() if name in TITLES}
            more[key] = stated or (old.as_metrics if old else {})
        way = figures.get("folder", f"../{figures['name']}" if figures["name"] else ".")
        more |= {"folder": way and str(way), "renames": dict(figures.get("renames", {}))}
        return cls(str(figures["name"] or folder), rows, answers, forecast, audit, audited, **more)

    def scored(self, truth: Scored, realised: dict[str, float], classes: list[str]) -> "BatchFigures":
        counts = truth.counts[:-1].sum(axis=1)
        shares = dict(zip(classes, (counts / counts.sum()).tolist(), strict=False)) if truth.is_representative else {}
        return replace(self, realised=realised, coverage=truth.coverage(classes), true_shares=shares)

    def renamed(self, renames: Mapping[str, str]) -> "BatchFigures":
        def merged(shares: Mapping[str, float]) -> dict[str, float]:
            names = {old: renames.get(old, old) for old in shares}
            return {new: sum(shares[old] for old in shares if names[old] == new) for new in names.values()}

        since = dict(renames) | {old: renames.get(new, new) for old, new in self.renames.items()}
        return replace(self, shares=merged(self.shares), true_shares=merged(self.true_shares), renames=since)

    @property
    def is_representative(self) -> bool:
        return bool(self.true_shares)

    @property
    def alarms(self) -> list[str]:
        """The metrics that break their limits: by the truth, or else by the audit, or else by the forecast."""
        values = {name: each.value for name, each in (self.metrics | self.audit_metrics).items()} | self.realised
        return [name for name, limit in self.limits.items() if name in values and is_worse(name, values[name], limit)]

    @property
    def surprises(self) -> list[str]:
        """The metrics that turned out worse than their forecast's interval."""
        worst = {name: each.high if name == "cost" else each.low for name, each in self.metrics.items()}
        comparable = self.realised.keys() & worst.keys() if self.is_representative else ()
        return [name for name in TITLES if name in comparable and is_worse(name, self.realised[name], worst[name])]
