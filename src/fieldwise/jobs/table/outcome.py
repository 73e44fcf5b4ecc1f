"""What a run found, for the report, for summary.json and for the terminal."""

import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise import __version__
from fieldwise.answers import Entry
from fieldwise.answers.consensus import team_summary
from fieldwise.core.arrays import Array
from fieldwise.field.classifier import FieldClassifier
from fieldwise.field.model import MANY_COPIES
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.jobs import folder as files
from fieldwise.jobs.decisions import Decided, Tally, answered_decisions, mark
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.table.details import RowNames, suspect_columns
from fieldwise.jobs.table.earlier import Earlier
from fieldwise.jobs.table.forecasts import Forecasts
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.table.sources import source_findings, source_lines
from fieldwise.report import Findings, Notes, next_steps
from fieldwise.report.batches import BatchFigures
from fieldwise.report.classes import alert, price
from fieldwise.report.wording import counted, flagged_lines, label_command
from fieldwise.tables import LabelledTable
from fieldwise.tables.features import missing_notes, unreadable_notes
from fieldwise.tables.names import listed

FORECAST_KEYS = (
    *("accuracy", "interval", "confusion", "shares", "share_intervals", "recall", "recall_intervals"),
    *("precision", "precision_intervals", "cost", "cost_interval", "audited", "audit_interval", "assumes", "swaps"),
)


@dataclass
class Outcome:
    options: RunOptions
    model: FieldClassifier
    labelled: LabelledTable
    known: KnownField
    on_sample: Decided
    forecasts: Forecasts
    frozen_accuracy: float | None
    earlier: Earlier
    remarks: list[str]
    to_label: list[Entry] = field(default_factory=list)
    gain: float | None = None
    tally: Tally = field(default_factory=Tally)

    @cached_property
    def findings(self) -> Findings:
        options, labelled = self.options, self.labelled
        notes = Notes(
            labelled_name=files.KEPT if options.cold else options.labelled.name,
            field_name=(options.field or options.labelled).name,
            label=labelled.label,
            merged=labelled.merged,
            missing_marks=labelled.missing_marks + self.tally.missing_marks,
            left_out=labelled.left_out,
            remarks=[*self.model.columns_.notes, *self._remarks],
        )
        return Findings(
            self.model,
            labelled=labelled.features,
            labels=labelled.labels,
            field=self.known.sample.inputs,
            decisions=self._decisions,
            forecast=self.forecasts.field,
            notes=notes,
            true_accuracy=self._true_accuracy,
            asked=len(self.to_label) - self._to_audit,
            audit_asked=self._to_audit,
            answers=[entry.label for entry in self.known.answers if entry.probability or not options.cold],
            model_forecast=self.forecasts.model if self.known.answers else None,
            unaudited=self.forecasts.unaudited,
            sources=source_findings(self.model, self.known, self.on_sample, self.forecasts.field),
            show_examples=options.examples,
            row_names=RowNames.of(self.known.sample.table, options.id)(self.known.sample.table.rows),
            batches=self._batches,
            known_gain=self.gain,
            target_accuracy=options.target_accuracy,
            target_miss_rates=options.target_miss or {},
            team=team_summary(entry.votes for entry in self.known.answers),
            label_command=label_command(options.out),
            began_on_page=options.cold,
        )

    def suspect_columns(self) -> dict[str, Any]:
        tables = self.labelled.table, self.known.answered.table
        return suspect_columns(self.findings.suspects, *(RowNames.of(table, self.options.id) for table in tables))

    def json(self) -> str:
        model, tally, part = self.model, self.tally, self.forecasts.audited_part
        truth = {"accuracy": tally.accuracy, "rows": tally.scored, "frozen_accuracy": self.frozen_accuracy}
        truth["with_answers"] = self._true_accuracy
        encoders = {"encoders": model.columns_.encoders} if model.columns_.encoders else {}
        summary = {
            "version": __version__,
            "label": self.labelled.label,
            "classes": model.classes_,
            "rows": {
                "labelled": 0 if self.options.cold else len(self.labelled.labels),
                "field": tally.rows,
                "sampled": len(self.known.sample),
                "answered": len(self.known.answers),
                "rejected": tally.reasons.total(),
            },
            "columns": {"used": model.columns_.names, "left_out": self._left_out} | encoders,
            "diagnosis": {"summary": self.findings.diagnosis.summary} | asdict(self.findings.diagnosis),
            "forecast": forecast_json(self.forecasts.field),
            "model_forecast": forecast_json(self.forecasts.model),
            "audited_part": part and {"rows": part.rows} | forecast_json(part),
            "sources": [asdict(source) for source in self.findings.sources],
            "batches": [asdict(batch) for batch in self._batches],
            "caps": [asdict(cap) | {"assured": cap.assured} for cap in model.caps_],
            "truth": None if self._true_accuracy is None else truth,
            "team": self.findings.team,
            "rejects": dict(tally.reasons),
            "notes": self._notes,
            "next_steps": next_steps(self.findings),
        }
        return json_text(summary)

    def __str__(self) -> str:
        model, out, dropped = self.model, self.options.out, self.model.diagnosis_.dropped
        answers = f" and {len(self.known.answers):,} answers" if self.known.answers else ""
        learned = (
            answers.removeprefix(" and ")
            if self.options.cold
            else f"{len(self.labelled.labels):,} labelled rows{answers}"
        )
        nouns = model.columns_.item_noun
        columns = f"by their {nouns}" if nouns else f"with {counted(len(model.columns_.names), 'column')}"
        left_out = [f"{name!r} ({reason})" for name, reason in self._left_out.items()]
        more = f" and {len(left_out) - 6} more" if len(left_out) > 6 else ""
        lines = [
            f"Learned {len(model.classes_)} classes from {learned}, {columns}.",
            *([f"Left out {', '.join(left_out[:6])}{more}."] if left_out else []),
            *self._notes,
            *([f"Adapting dropped {listed(dropped)}, which the field hardly has."] if dropped else []),
            self.findings.diagnosis.summary,
            str(self.tally),
            "",
            f"Decisions   {out / files.DECISIONS}",
            f"Report      {out / files.REPORT}",
            f"Label next  {out / files.TO_LABEL} ({len(self.to_label) - self._to_audit} asked, {self._to_audit} audit)",
            "",
            *([f"{first.headline}. {first.detail}"] if (first := alert(self.findings)) and not first.is_cap else []),
            *self._accuracies(),
            *(f"{cap} {price(cap, self.findings)}" for cap in model.caps_),
            *source_lines(self.findings.sources),
            *flagged_lines(self.findings.team),
        ]
        return "\n".join(lines)

    def _accuracies(self) -> list[str]:
        forecast, own, true = self.forecasts.field, self.forecasts.model, self.tally.accuracy
        basis = f"from {forecast.audited} audit rows" if forecast.audited else "without an audit"
        if part := self.forecasts.audited_part:
            basis = f"audited for only {part.rows:,} of the rows"
        lines = []
        if self.frozen_accuracy is not None:
            lines.append(f"Frozen accuracy    {self.frozen_accuracy:6.1%}  (from the labelled rows alone)")
        if true is not None:
            lines.append(
                f"Adapted accuracy   {true:6.1%}  (the truth, by {self.tally.scored:,} labels in the field file)"
            )
        if forecast.answered:
            lines.append(f"Model's accuracy   {own.accuracy:6.1%}  ({_interval(own)}, on rows without an answer)")
            basis += f"; {counted(forecast.answered, 'answered row')} counted as right"
        figure = "every row is answered" if forecast.answered == forecast.rows else f"{_interval(forecast)}, {basis}"
        lines.append(f"Forecast accuracy  {forecast.accuracy:6.1%}  ({figure})")
        if forecast.needs_labels:
            lines.append(
                f"That interval is too wide to act on. Label the rows in {files.TO_LABEL} and pass --answers, "
                f"or use `{self.findings.label_command}`."
            )
        return lines

    @property
    def _some_values(self) -> Array:
        adaptation = self.model._model.adaptation
        assert adaptation is not None
        return adaptation.field

    @property
    def _decisions(self) -> dict[str, Array]:
        """The sample's, as they are written."""
        table = answered_decisions(self.on_sample, self.known.labels)
        return {name: table[name].to_numpy() for name in table.column_names}

    @cached_property
    def _true_accuracy(self) -> float | None:
        """That of decisions.csv, by the labels that came with the field. An answer that has none counts as right."""
        known, field = self.known, self.known.survey.field
        marks = mark(list(known.labels.values()), field.labels(known.answered.table), self.model.classes_)
        if not (self.tally.scored or (len(marks) == known.size and np.isfinite(marks).any())):
            return None
        right = np.nan_to_num(marks, nan=1).sum()
        return float(right + (self.tally.accuracy or 0) * (known.size - len(marks))) / known.size

    @property
    def _batches(self) -> list[BatchFigures]:
        answers = len(self.known.answers)
        return [*self.earlier.batches, BatchFigures.of(answers, self.forecasts.field, self.forecasts.unaudited)]

    @property
    def _to_audit(self) -> int:
        return sum(entry.probability is not None for entry in self.to_label)

    @property
    def _left_out(self) -> dict[str, str]:
        return self.labelled.left_out | self.model.columns_.left_out

    @cached_property
    def _remarks(self) -> list[str]:
        unused = self.labelled.unlabelled_rows if self.options.field else 0
        skipped = (
            [f"Rows of {self.options.labelled.name} that have no label were not used ({unused:,})."] if unused else []
        )
        skipped += unreadable_notes(self.labelled.table, self.labelled.features, self.model.columns_)
        skipped += [f"{name!r} is encoded by {by}." for name, by in self.model.columns_.encoders.items()]
        if not self.options.cold and (copies := self.model._model.share_of_copies(self._some_values)) > MANY_COPIES:
            skipped.append(
                f"About {copies:.0%} of the field's rows are labelled rows too. The model repeats their labels, so "
                "this run cannot show how well it does on new rows. To find wrong labels, see suspect_labels.csv."
            )
        return skipped + self.earlier.remarks + self.remarks + self._partial_audit + self.tally.notes

    @property
    def _partial_audit(self) -> list[str]:
        if not (part := self.forecasts.audited_part):
            return []
        low, high = part.interval
        return [
            f"The audit speaks only for the {part.rows:,} rows that it could have drawn, of which {low:.1%} to "
            f"{high:.1%} are right. The other {self.known.size - part.rows:,} need audit rows of their own."
        ]

    @property
    def _notes(self) -> list[str]:
        return [*self.labelled.notes, *missing_notes("the field", self.tally.missing_marks), *self._remarks]


def _interval(forecast: Forecast) -> str:
    return f"{LEVEL:.0%} interval {forecast.interval[0]:.1%} to {forecast.interval[1]:.1%}"


def forecast_json(forecast: Forecast) -> dict[str, Any]:
    return _plain({key: getattr(forecast, key) for key in (*FORECAST_KEYS, "answered")})


def json_text(summary: dict[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """The value as strict JSON, which has no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
