"""How far the labelling has come, in figures and in plain words."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldwise.answers import Entry
from fieldwise.field.advice import SHEET, Certification, rows_for_caps, split_labels
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import TITLES, read_metric
from fieldwise.jobs.label.stopping import anytime_certifications
from fieldwise.report.wording import counted, percent


@dataclass(frozen=True)
class Figure:
    """The one that the page leads with, and charts."""

    name: str
    value: float
    interval: tuple[float, float]
    is_share: bool = True


@dataclass(frozen=True)
class Progress:
    forecast: Forecast
    target: float | None
    proved: float
    """The value of the target's metric that is at least reached, however often one looks."""
    targets: Sequence[Certification]
    caps: Sequence[Cap]
    skipped: int
    left: int
    """The items that have been neither answered nor skipped."""
    metric: str | None = None

    @classmethod
    def of(
        cls,
        forecast: Forecast,
        target: float | None,
        miss_rates: dict[str, float],
        caps: Sequence[Cap],
        entries: Collection[Entry],
        metric: str | None = None,
    ) -> "Progress":
        """A skipped question can no longer be drawn, so it counts as far as an audit would have met it."""
        skipped = [entry for entry in entries if entry.label is None]
        drawn = sum(entry.probability is not None for entry in skipped)
        unanswered = drawn + (len(skipped) - drawn) * forecast.audited / forecast.rows
        proved, targets = anytime_certifications(forecast, target, miss_rates, unanswered, metric or "accuracy")
        return cls(forecast, target, proved, targets, caps, len(skipped), forecast.rows - len(entries), metric)

    @property
    def figure(self) -> Figure:
        name = read_metric(self.metric, has_costs="cost" in self.forecast.metrics)
        metric = self.forecast.metrics[name]
        value, low, high = np.nan_to_num([metric.value, metric.low, metric.high]).tolist()
        return Figure(TITLES[name], value, (low, high), name != "cost")

    @property
    def may_stop(self) -> bool:
        outlooks = {target.outlook for target in self.targets}
        return outlooks == {"certified"} and all(cap.assured for cap in self.caps)

    @property
    def audit_share(self) -> float:
        """Of the next items, as on a sheet."""
        asked, audit = split_labels(self.targets, min(rows_for_caps(self.caps, self.forecast), SHEET))
        return audit / (asked + audit)

    def shown(self, *, is_outdated: bool = False) -> dict[str, Any]:
        """It never says to stop if the target, or an answer that it rests on, has changed since."""
        checking = "plain", "Checking…", "The target or an answer has changed."
        tone, headline, detail = checking if is_outdated and self.may_stop else self._verdict()
        forecast = self.forecast
        basis = f"with {counted(forecast.audited, 'audit answer')}" if forecast.audited else "before any audit answer"
        shares = zip(forecast.classes, forecast.shares.tolist(), forecast.share_intervals.tolist(), strict=True)
        skipped = "Toward the target, a skipped item counts as an error."
        return {
            "figure": asdict(self.figure),
            "aim": {None: "right", "accuracy": "right", "cost": ""}.get(self.metric, self.figure.name),
            "basis": basis,
            "proved": self.proved,
            "may_stop": self.may_stop and not is_outdated,
            "verdict": {"tone": tone, "headline": headline, "detail": detail},
            "notes": [*map(str, self.caps), *[skipped] * bool(self.skipped)],
            "shares": [{"name": str(name), "share": share, "interval": interval} for name, share, interval in shares],
        }

    def _verdict(self) -> tuple[str, str, str]:
        waiting = [target for target in self.targets if target.outlook != "certified"]
        if not self.targets:
            advice = f"Give the {TITLES[self.metric or 'accuracy']} that you need, and this will say when to stop."
            return "plain", "No target yet", advice
        if self.may_stop:
            claims = " and ".join(target.claim for target in self.targets)
            return "good", "You can stop now", f"Target met: the audit shows {claims}, however often you have looked."
        if not waiting:
            return "wary", "Keep going", "The targets are met, but a cap is not assured yet."
        lead = 100 * (self.forecast.metrics[self.metric or "accuracy"].value - (self.target or 0))
        distance = f"The forecast is {abs(lead):.1f} points {'over' if lead > 0 else 'under'} the target. "
        distance *= self.target is not None and self.metric != "cost"
        if short := [target for target in waiting if target.labels is None]:
            missed = "" if distance and short == self.targets[:1] else f"It falls short of {short[-1].claim}. "
            return "wary", "Keep going", f"{distance}{missed}Most of the next items are chosen to teach the model."
        slowest = max(waiting, key=lambda target: target.labels or 0)
        more = max((slowest.labels or 0) - slowest.audited, 1) / self.audit_share
        needs = f"about {counted(float(f'{more:.2g}'), 'more answer')}" if more < self.left else "most of the field"
        so_far = f" So far {percent(self.proved)} is proved." * (self.proved > 0 and bool(distance))
        return "wary", "Not yet proved", f"{distance}Proving {slowest.claim} may take {needs}.{so_far}"
