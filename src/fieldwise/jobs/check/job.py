"""Check a model's scores, as a whole or part by part, and say what came of it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.checking.check import Checked, Terms, check_scores
from fieldwise.checking.parts import as_one, check_parts
from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.compiled import at_once
from fieldwise.core.text_tables import aligned
from fieldwise.errors import InputError
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import shown, title
from fieldwise.forecasting.scored import Scored
from fieldwise.jobs import Listener
from fieldwise.jobs.check.files import ScoreFiles
from fieldwise.jobs.decisions import decisions_file
from fieldwise.jobs.folder import refuse_other_content, refuse_overwrite, writing_files
from fieldwise.jobs.options import CheckOptions
from fieldwise.jobs.summary import FORECAST_KEYS, Summary, json_text
from fieldwise.jobs.watching import alarms, forecast_table, interval_title
from fieldwise.report.monitoring.batches import BatchFigures
from fieldwise.report.monitoring.curves import Curves
from fieldwise.report.monitoring.history import write_history
from fieldwise.tables import write_csv
from fieldwise.tables.costs import read_cost_table
from fieldwise.tables.names import listed
from fieldwise.tables.periods import Periods

_PERIOD_KEYS = "name", "rows", "moved", "shares", "metrics", "audited", "audit_metrics", "realised", "coverage"


def check_files(options: CheckOptions, listener: Listener) -> Summary:
    inputs = [options.labelled, options.field, options.costs]
    if options.report is not None:
        if options.out is not None and options.out.resolve() == options.report.resolve():
            raise InputError("--out and --report name the same file. Give each its own.")
        refuse_overwrite(options.report, [*inputs, options.out])
        refuse_other_content(options.report, "a page of ours", lambda start: b"<title>fieldwise history" in start)
    found = _Check.of(ScoreFiles.read(options))
    raised = found.alarms
    if options.out is not None:
        with decisions_file(options.out, inputs, listener) as scratch:
            write_csv(scratch, found.files.output(found.whole.checked))
    if options.report is not None:
        with writing_files([options.report], inputs, listener) as (scratch,):
            found.write_page(scratch)
    return Summary(found.json() if options.json else found.text(), raised)


@dataclass(frozen=True)
class _Part:
    """Its figures are for the model's own decisions, unless the corrected ones are written."""

    name: str
    checked: Checked
    truth: Scored | None
    is_corrected: bool

    @property
    def forecast(self) -> Forecast:
        return self.checked.forecast if self.is_corrected else self.checked.as_given

    @cached_property
    def realised(self) -> dict[str, float]:
        return self.truth.metrics(self.forecast.draws.costs, self.forecast.draws.positive) if self.truth else {}

    def figures(self, **more: Any) -> BatchFigures:
        figures = replace(BatchFigures.of(0, self.forecast, None), name=self.name, moved=self.checked.moved, **more)
        if figures.audited:
            figures = replace(figures, forecast=None, metrics={})
        return figures.scored(self.truth, self.realised, list(figures.shares)) if self.truth else figures


@dataclass(frozen=True)
class _Check:
    files: ScoreFiles
    scores: Scores
    truth: Array | None
    periods: Periods | None
    rows: list[Array]
    checked: list[Checked]
    """Like `rows`, for each of the periods, or else for the whole."""

    @classmethod
    def of(cls, files: ScoreFiles) -> "_Check":
        options, scores = files.options, files.scores()
        costs = read_cost_table(options.costs, scores.classes.tolist(), options.encoding) if options.costs else None
        terms = Terms(
            options.priors, costs, options.max_error, options.metric, options.positive, options.level, options.seed
        )
        audit, truth = None if options.audit is None else files.audit_labels(options.audit), files.truth(scores.classes)
        if options.by is None:
            return cls(files, scores, truth, None, [np.arange(len(scores.own))], [check_scores(scores, terms, audit)])
        periods = Periods.of(files.field, options.by)
        rows = [np.flatnonzero(periods.codes == code) for code in range(len(periods.names))]
        return cls(files, scores, truth, periods, rows, check_parts(scores, terms, audit, rows))

    @cached_property
    def parts(self) -> list[_Part]:
        names, parts = self.periods.names if self.periods else [Path(self.files.field.source).name], []
        is_corrected = self.files.options.out is not None
        for name, rows, checked in zip(names, self.rows, self.checked, strict=True):
            truth = None
            if self.truth is not None and (self.truth[rows] >= 0).any():
                decided = _corrected(checked) if is_corrected else self.scores.own[rows]
                truth = Scored.of(self.truth[rows], decided, self.scores.field[rows])
            parts.append(_Part(name, checked, truth, is_corrected))
        return parts

    @cached_property
    def whole(self) -> _Part:
        """Its truth is that of the parts that have any labels."""
        if len(self.parts) == 1:
            return self.parts[0]
        known = [part.truth for part in self.parts if part.truth]
        truth = Scored.joined(known) if known else None
        return replace(self.parts[0], checked=as_one(self.checked, self.rows), truth=truth)

    @property
    def alarms(self) -> list[str]:
        found = ((part.name, alarms(self.files.options, part.forecast, part.realised)) for part in self.parts)
        return [f"{name}: {alarm}" if self.periods else alarm for name, raised in found for alarm in raised]

    def write_page(self, path: Path) -> None:
        options, whole = self.files.options, self.whole
        parts = zip(self.parts, self.files.moved_columns(self.rows, self.scores.decision_column), strict=True)
        curves, *batches = at_once(
            partial(Curves.foreseen, whole.forecast, whole.truth, self.scores.codes, self.scores.held_out),
            *(partial(part.figures, columns=own, limits=options.limits) for part, own in parts),
        )
        about = whole.checked.metric, whole.forecast.positive, options.level, curves, options.by or ""
        write_history(path, batches, *about, is_in_order=not self.periods or self.periods.is_in_order)

    def text(self) -> str:
        options, whole, checked = self.files.options, self.whole, self.whole.checked
        lines = [f"Scores: {listed(list(self.files.columns))}.", *self.files.notes, str(checked)]
        if checked.forecast.needs_labels:
            lines.append(
                "That interval is too wide to act on. Label a random sample of the field, and pass --audit COL."
            )
        lines += ["", "The corrected decisions:" if whole.is_corrected else "The model's own decisions:"]
        lines += self._by_period() if self.periods else forecast_table(whole.forecast, whole.realised, checked.metric)
        if truth := self._accuracies:
            lines.append(
                f"By {truth['rows']:,} labels in the field file, {truth['as_given']:.1%} of the model's own decisions "
                f"are right, and {truth['accuracy']:.1%} of the corrected ones."
            )
        if whole.truth and not whole.truth.is_complete and not self.periods:
            lines.append(whole.truth.coverage(checked.classes.tolist()))
        lines += [f"Decisions: {options.out} ({checked.decisions['rejected'].sum():,} rejected)"] if options.out else []
        return "\n".join(lines + [f"Report: {options.report}"] * bool(options.report))

    def json(self) -> str:
        checked, files = self.whole.checked, self.files
        forecasts = {"as_given": checked.as_given, "forecast": checked.forecast}
        periods = (asdict(part.figures()) for part in self.parts)
        summary = {
            "classes": checked.classes,
            "rows": {"held_out": len(files.labels), "field": len(files.field)},
            "scores": list(files.columns),
            "metric": checked.metric,
            "held_out_accuracy": checked.held_out_accuracy,
            "decision_column": checked.decision_column,
            "unsupported": checked.unsupported,
            "moved": checked.moved,
            "changed": checked.changed,
            **{name: {key: getattr(each, key) for key in FORECAST_KEYS} for name, each in forecasts.items()},
            "truth": self._accuracies,
            "realised": self.whole.realised or None,
            "periods": self.periods and [{key: each[key] for key in _PERIOD_KEYS} for each in periods],
            "notes": [checked.reading, *checked.notes, *files.notes],
        }
        return json_text(summary)

    def _by_period(self) -> list[str]:
        name, forecast = self.whole.checked.metric, self.whole.forecast
        headings = title(name, forecast.positive), interval_title(forecast.level), "True" * bool(self.whole.truth)
        cells = [[str(self.files.options.by), "Rows", *headings]]
        for part in self.parts:
            value, low, high = (shown(name, each) for each in vars(part.forecast.metrics[name]).values())
            true = shown(name, part.realised[name]) if name in part.realised else ""
            true += " of some" * bool(true and part.truth and not part.truth.is_complete)
            cells.append([part.name, f"{part.forecast.rows:,}", value, f"{low} to {high}", true])
        return aligned(cells)

    @cached_property
    def _accuracies(self) -> dict[str, Any] | None:
        if self.truth is None:
            return None
        known, both = self.truth >= 0, (self.scores.own, _corrected(self.whole.checked))
        own, corrected = (np.mean((decided == self.truth)[known]) for decided in both)
        return {"rows": int(known.sum()), "as_given": own, "accuracy": corrected}


def _corrected(checked: Checked) -> Array:
    """Its decisions as class positions."""
    return class_codes(checked.decisions["decision"], checked.classes)
