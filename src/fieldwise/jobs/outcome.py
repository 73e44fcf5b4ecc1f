"""What a run found, for the report, for summary.json and for the terminal."""

import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise import __version__
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.forecast import LEVEL
from fieldwise.jobs import folder as files
from fieldwise.jobs.decisions import Decided, Tally
from fieldwise.jobs.details import RowNames, suspect_columns
from fieldwise.jobs.earlier import Earlier
from fieldwise.jobs.labelling import Forecasts, KnownField
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.sheet import Entry
from fieldwise.jobs.sources import source_findings, source_lines
from fieldwise.report import Findings, Notes, next_steps
from fieldwise.report.batches import BatchFigures
from fieldwise.report.classes import alert, price
from fieldwise.report.wording import counted
from fieldwise.tables import LabelledTable
from fieldwise.tables.features import gap_notes, unreadable_notes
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
    to_label: list[Entry]
    frozen_accuracy: float | None
    earlier: Earlier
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
            gaps=labelled.gaps + self.tally.gaps,
            left_out=labelled.left_out,
            remarks=[*self.model.columns_.notes, *self._remarks],
        )
        return Findings(
            self.model,
            labelled=labelled.features,
            labels=labelled.labels,
            field=self.known.sample.inputs,
            decisions=self.on_sample.decisions,
            forecast=self.forecasts.field,
            notes=notes,
            true_accuracy=self.tally.accuracy,
            asked=len(self.to_label) - self._to_audit,
            audit_asked=self._to_audit,
            answers=list(self.known.labels.values()),
            unaudited=self.forecasts.unaudited,
            sources=source_findings(self.model, self.known, self.on_sample, self.forecasts.field),
            show_examples=options.examples,
            row_names=RowNames.of(self.known.sample.table, options.id)(self.known.sample.table.rows),
            batches=self._batches,
            known_gain=self.gain,
            target_accuracy=options.target_accuracy,
            target_miss_rates=options.target_miss or {},
        )

    def suspect_columns(self) -> dict[str, Any]:
        tables = self.labelled.table, self.known.answered.table
        return suspect_columns(self.findings.suspects, *(RowNames.of(table, self.options.id) for table in tables))

    def json(self) -> str:
        model, tally, part = self.model, self.tally, self.forecasts.audited_part
        truth = {"accuracy": tally.accuracy, "rows": tally.scored, "frozen_accuracy": self.frozen_accuracy}
        encoders = {"encoders": model.columns_.encoders} if model.columns_.encoders else {}
        summary = {
            "version": __version__,
            "label": self.labelled.label,
            "classes": model.classes_,
            "rows": {
                "labelled": len(self.labelled.labels),
                "field": tally.rows,
                "sampled": len(self.known.sample),
                "answered": len(self.known.answers),
                "rejected": tally.reasons.total(),
            },
            "columns": {"used": model.columns_.names, "left_out": self._left_out} | encoders,
            "diagnosis": {"summary": self.findings.diagnosis.summary} | asdict(self.findings.diagnosis),
            "forecast": {key: getattr(self.forecasts.field, key) for key in FORECAST_KEYS},
            "audited_part": part and {key: getattr(part, key) for key in ("rows", *FORECAST_KEYS)},
            "sources": [asdict(source) for source in self.findings.sources],
            "batches": [asdict(batch) for batch in self._batches],
            "caps": [asdict(cap) | {"assured": cap.assured} for cap in model.caps_],
            "truth": truth if tally.scored else None,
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
        ]
        return "\n".join(lines)

    def _accuracies(self) -> list[str]:
        forecast, true, scored = self.forecasts.field, self.tally.accuracy, self.tally.scored
        basis = f"from {forecast.audited} audit rows" if forecast.audited else "without an audit"
        if part := self.forecasts.audited_part:
            basis = f"audited for only {part.rows:,} of the rows"
        low, high = forecast.interval
        lines = []
        if self.frozen_accuracy is not None:
            lines.append(f"Frozen accuracy    {self.frozen_accuracy:6.1%}  (from the labelled rows alone)")
        if true is not None:
            lines.append(f"Adapted accuracy   {true:6.1%}  (the truth, by {scored:,} labels in the field file)")
        interval = f"{LEVEL:.0%} interval {low:.1%} to {high:.1%}"
        lines.append(f"Forecast accuracy  {forecast.accuracy:6.1%}  ({interval}, {basis})")
        if forecast.needs_labels:
            lines.append(
                f"That interval is too wide to act on. Label the rows in {files.TO_LABEL} and pass --answers, "
                "or use `fieldwise label`."
            )
        return lines

    @property
    def _batches(self) -> list[BatchFigures]:
        answers = len(self.known.answers)
        return [*self.earlier.batches, BatchFigures.of(answers, self.forecasts.field, self.forecasts.unaudited)]

    @property
    def _to_audit(self) -> int:
        return sum(entry.chance is not None for entry in self.to_label)

    @property
    def _left_out(self) -> dict[str, str]:
        return self.labelled.left_out | self.model.columns_.left_out

    @property
    def _remarks(self) -> list[str]:
        unused = self.labelled.unlabelled_rows if self.options.field else 0
        skipped = (
            [f"Rows of {self.options.labelled.name} that have no label were not used ({unused:,})."] if unused else []
        )
        skipped += unreadable_notes(self.labelled.table, self.labelled.features, self.model.columns_)
        skipped += [f"{name!r} is encoded by {by}." for name, by in self.model.columns_.encoders.items()]
        return skipped + self.earlier.remarks + self.known.notes + self._partial_audit + self.tally.notes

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
        return [*self.labelled.notes, *gap_notes("the field", self.tally.gaps), *self._remarks]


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
