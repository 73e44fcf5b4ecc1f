"""The history page: each metric's forecast against what came true, batch by batch or period by period."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from fieldwise.forecasting.metrics import TITLES, shown, title
from fieldwise.report.monitoring.batches import BatchFigures
from fieldwise.report.monitoring.charts import Axis
from fieldwise.report.monitoring.curves import Curves
from fieldwise.report.templating import write_page
from fieldwise.report.wording import counted, listed, quoted

MOST_SHOWN, _MOST_CLASSES, _MOST_COLUMNS = 48, 9, 10


@dataclass(frozen=True)
class MetricChart:
    name: str
    batches: Sequence[BatchFigures]

    @cached_property
    def axis(self) -> Axis:
        name, values = self.name, list[float]()
        for batch in self.batches:
            for metrics in batch.metrics, batch.audit_metrics:
                values += astuple(metrics[name]) if name in metrics else ()
            values += [each[name] for each in (batch.realised, batch.limits) if name in each]
        return Axis.spanning(values, 0.0 if name == "cost" else 0.04)

    def line(self, *, true: bool) -> str:
        name, across = self.name, (np.arange(len(self.batches)) + 0.5) / len(self.batches)
        if true:
            values = [each.realised.get(name, np.nan) if each.is_representative else np.nan for each in self.batches]
        else:
            values = [each.metrics[name].value if name in each.metrics else np.nan for each in self.batches]
        return self.axis.points(across, values)


@dataclass(frozen=True)
class History:
    every: Sequence[BatchFigures]
    metric: str
    """The one that leads."""
    positive: object
    by: str | None = None
    """The column that parts one file's rows, or an empty text. None for batches."""
    is_in_order: bool = True

    @property
    def batches(self) -> Sequence[BatchFigures]:
        return self.every[-MOST_SHOWN:]

    @property
    def noun(self) -> str:
        return "batch" if self.by is None else "period" if self.is_in_order else "group"

    @property
    def charts(self) -> list[MetricChart]:
        names = {name for batch in self.batches for name in (*batch.metrics, *batch.audit_metrics, *batch.realised)}
        ordered = sorted((name for name in TITLES if name in names), key=lambda name: name != self.metric)
        return [MetricChart(name, self.batches) for name in ordered]

    def title(self, name: str) -> str:
        return title(name, self.positive)

    @cached_property
    def classes(self) -> list[str]:
        """The largest. Of two, the positive one comes first, so that its share can be read off the axis."""
        totals = sum((Counter(batch.shares) for batch in self.batches), Counter[str]())
        largest = [name for name, _ in totals.most_common(_MOST_CLASSES)]
        return sorted(largest, key=lambda name: name != str(self.positive))

    @cached_property
    def share_axis(self) -> Axis:
        if self.positive is None:
            return Axis([0, 0.25, 0.5, 0.75, 1])
        shares = [(batch.true_shares or batch.shares).get(str(self.positive), 0) for batch in self.batches]
        return Axis.spanning([0, *shares])

    @cached_property
    def columns(self) -> list[str]:
        """Those that have moved the most."""
        totals = sum((Counter(batch.columns) for batch in self.batches), Counter[str]())
        return [name for name, _ in totals.most_common(_MOST_COLUMNS)]

    @property
    def alarmed(self) -> list[BatchFigures]:
        return [batch for batch in self.batches if batch.alarms or batch.surprises]

    def findings(self, batch: BatchFigures) -> list[str]:
        """Sentences on its alarms and surprises."""
        sentences, named = [], batch.alarms or sorted(batch.surprises, key=lambda name: name != self.metric)[:1]
        for name in named:
            metric, true = (batch.metrics | batch.audit_metrics).get(name), batch.realised.get(name)
            forecast = metric.value if metric else np.nan
            value = f"is forecast at {shown(name, forecast)}" if true is None else f"was {shown(name, true)}"
            beyond = [f"the limit of {shown(name, batch.limits[name])}"] if name in batch.alarms else []
            if name in batch.surprises:
                low, high = (shown(name, end) for end in (batch.metrics[name].low, batch.metrics[name].high))
                beyond.append(f"the forecast of {low} to {high}")
            side = "over" if name == "cost" else "under"
            sentences.append(f"{self.title(name)} {value}: {side} {' and '.join(beyond)}.")
        others = [TITLES[name] for name in batch.surprises if name not in named]
        return sentences + [f"Also worse than forecast: {', '.join(others)}."] * bool(others)

    @property
    def headline(self) -> str:
        if broken := [batch.name for batch in self.batches if batch.alarms]:
            return f"A limit is broken in {listed(broken, most=2)}"
        if surprised := [batch.name for batch in self.batches if self.metric in batch.surprises]:
            return f"{self.title(self.metric)} was worse than forecast in {listed(surprised, most=2)}"
        if any(batch.limits for batch in self.batches):
            return "No limit is broken"
        return f"{self.title(self.metric)} over {counted(len(self.batches), self.noun)}"

    @property
    def lead(self) -> str:
        name, sentences = self.metric, []
        if self.is_in_order and (metric := (last := self.batches[-1]).metrics.get(name)):
            value, low, high = (shown(name, each) for each in vars(metric).values())
            sentences.append(f"For {quoted(last.name)}, the forecast {TITLES[name]} is {value} ({low} to {high}).")
        representative = [each for each in self.batches if each.is_representative]
        if known := [each for each in representative if name in each.realised and name in each.metrics]:
            held = sum(each.metrics[name].low <= each.realised[name] <= each.metrics[name].high for each in known)
            sentences.append(
                f"The truth is known for {counted(len(known), self.noun)}, and lay within the interval in {held}."
            )
        else:
            sentences.append("No true labels have tested the forecasts yet.")
        return " ".join(sentences)


def write_history(
    path: str | os.PathLike[str],
    batches: Sequence[BatchFigures],
    metric: str,
    positive: object,
    level: float,
    curves: Curves | None,
    by: str | None = None,
    *,
    is_in_order: bool = True,
) -> None:
    history = History(batches, metric, positive, by, is_in_order)
    write_page(path, "history.html", history=history, level=level, curves=curves)
