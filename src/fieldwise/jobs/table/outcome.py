"""What a run found, for the report, for summary.json and for the terminal."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwise import __version__
from fieldwise.adaptation.diagnosis import chance_change, has_moved
from fieldwise.answers import Entry
from fieldwise.answers.consensus import team_summary
from fieldwise.core.arrays import Array
from fieldwise.field.model import MANY_COPIES
from fieldwise.forecasting.scored import Scored
from fieldwise.jobs import folder as files
from fieldwise.jobs.decisions import Decided, Tally, answered_decisions, mark
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.outcomes.chain import outcomes_json, with_outcomes
from fieldwise.jobs.outcomes.issued import Issued
from fieldwise.jobs.summary import forecast_json, json_text
from fieldwise.jobs.table.details import RowNames, suspect_columns
from fieldwise.jobs.table.earlier import Earlier
from fieldwise.jobs.table.forecasts import Forecasts
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.table.sources import source_findings, source_lines
from fieldwise.jobs.watching import alarms, forecast_table, interval
from fieldwise.report.answer import beside_the_commonest, metric_line
from fieldwise.report.classes import alert, price
from fieldwise.report.findings import Findings, Notes
from fieldwise.report.guesses import GuessReport
from fieldwise.report.monitoring.batches import BatchFigures
from fieldwise.report.monitoring.history import write_history
from fieldwise.report.steps import next_steps
from fieldwise.report.wording import counted, flagged_lines, label_command
from fieldwise.tables import LabelledTable
from fieldwise.tables.features import missing_notes, unreadable_notes
from fieldwise.tables.names import listed

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier


@dataclass
class Outcome:
    options: RunOptions
    model: "FieldClassifier"
    labelled: LabelledTable
    known: KnownField
    on_sample: Decided
    forecasts: Forecasts
    frozen_accuracy: float | None
    earlier: Earlier
    remarks: list[str]
    issued: Issued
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
            batches=[*self._batches[:-1], replace(self._batches[-1], name=options.out.resolve().name)],
            truth=self._truth,
            realised=self.realised,
            known_gain=self.gain,
            target_accuracy=options.target_accuracy,
            target_miss_rates=options.target_miss or {},
            team=team_summary(entry.votes for entry in self.known.answers),
            label_command=label_command(options.out),
            began_on_page=options.cold,
        )

    @cached_property
    def realised(self) -> dict[str, float]:
        """By the outcomes, or else by any labels that came with the field."""
        return self.issued.realised or self.tally.realised(self.forecasts.field)

    @property
    def alarms(self) -> list[str]:
        return alarms(self.options, self.forecasts.field, self.realised)

    @property
    def has_history(self) -> bool:
        return bool(self.earlier.batches or self.issued.scored)

    def write_history(self, path: Path) -> None:
        forecast = self.forecasts.field
        write_history(
            path, self.findings.batches, self.model.metric_, forecast.positive, forecast.level, self.findings.curves
        )

    @cached_property
    def guesses(self) -> GuessReport | None:
        return GuessReport.of(self.findings)

    def suspect_columns(self) -> dict[str, Any]:
        tables = self.labelled.table, self.known.answered.table
        return suspect_columns(self.findings.suspects, *(RowNames.of(table, self.options.id) for table in tables))

    def json(self) -> str:
        model, tally, part = self.model, self.tally, self.forecasts.audited_part
        truth: dict[str, Any] = {
            "accuracy": tally.accuracy,
            "rows": tally.scored,
            "frozen_accuracy": self.frozen_accuracy,
        }
        truth |= {"with_answers": self._true_accuracy, "metrics": tally.realised(self.forecasts.field)}
        encoders = {"encoders": model.columns_.encoders} if model.columns_.encoders else {}
        summary = {
            "version": __version__,
            "label": self.labelled.label,
            "classes": model.classes_,
            "metric": model.metric_,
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
            **({"guesses": self.guesses.json()} if self.guesses else {}),
            "batches": [asdict(batch) for batch in self._batches],
            "caps": [asdict(cap) | {"assured": cap.assured} for cap in model.caps_],
            "truth": None if self._true_accuracy is None else truth,
            "team": self.findings.team,
            "rejects": dict(tally.reasons),
            "notes": self._notes,
            "next_steps": next_steps(self.findings),
        }
        return json_text(summary | outcomes_json(self.issued))

    def __str__(self) -> str:
        model, out, dropped = self.model, self.options.out, self.model.diagnosis_.dropped
        answers = f" and {len(self.known.answers):,} answers" if self.known.answers else ""
        learned = (
            answers.removeprefix(" and ")
            if self.options.cold
            else f"{len(self.labelled.labels):,} labelled rows{answers}"
        )
        if self.guesses:
            learned = f"{self.guesses.basis} and {counted(self.guesses.labels, 'true label')}"
        nouns = model.columns_.item_noun
        n_features = len(model.columns_.names) - len(model.columns_.optional)
        columns = f"by their {nouns}" if nouns else f"with {counted(n_features, 'column')}"
        left_out = [f"{name!r} ({reason})" for name, reason in self._left_out.items()]
        more = f" and {len(left_out) - 6} more" if len(left_out) > 6 else ""
        lines = [
            f"Learned {len(model.classes_)} classes from {learned}, {columns}.",
            *([f"Left out {', '.join(left_out[:6])}{more}."] if left_out else []),
            *self._notes,
            *([f"Adapting dropped {listed(dropped)}, which the field hardly has."] if dropped else []),
            self.findings.diagnosis.summary,
            *(self.guesses.lines() if self.guesses else []),
            str(self.tally),
            "",
            f"Decisions   {out / files.DECISIONS}",
            f"Report      {out / files.REPORT}",
            *[f"History     {out / files.HISTORY}"] * self.has_history,
            f"Label next  {out / files.TO_LABEL} ({len(self.to_label) - self._to_audit} asked, {self._to_audit} audit)",
            "",
            *forecast_table(self.forecasts.field, self.realised, model.metric_),
            "",
            *([f"{first.headline}. {first.detail}"] if (first := alert(self.findings)) and not first.is_cap else []),
            *self._lead(),
            *self._accuracies(),
            *(f"{cap} {price(cap, self.findings)}" for cap in model.caps_),
            *source_lines(self.findings.sources),
            *flagged_lines(self.findings.team),
        ]
        return "\n".join(lines)

    def _lead(self) -> list[str]:
        if self.model.metric_ != "accuracy":
            return [f"{metric_line(self.findings)}."]
        return beside_the_commonest(self.findings)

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
            lines.append(f"Model's accuracy   {own.accuracy:6.1%}  ({interval(own)}, on rows without an answer)")
            basis += f"; {counted(forecast.answered, 'answered row')} counted as right"
        figure = "every row is answered" if forecast.answered == forecast.rows else f"{interval(forecast)}, {basis}"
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
    def _truth(self) -> Scored | None:
        return self.issued.scored or self.tally.truth

    @cached_property
    def _batches(self) -> list[BatchFigures]:
        """They show the model's own figures, which no answer has put right."""
        found, diagnosis = self.forecasts, self.model.diagnosis_
        chance = chance_change(len(self.labelled.labels), len(self.known.sample), len(diagnosis.columns))
        columns = {column.name: column.change for column in diagnosis.columns if has_moved(column, chance)}
        figures = BatchFigures.of(len(self.known.answers), found.model, found.model_unaudited)
        shares = dict(zip(map(str, found.field.classes), found.field.shares.tolist(), strict=True))
        figures = replace(
            figures,
            rows=self.known.size,
            shares=shares,
            moved=diagnosis.moved,
            columns=columns,
            limits=self.options.limits,
        )
        if truth := self.tally.truth:
            figures = figures.scored(truth, self.tally.realised(found.field), list(shares))
        return [*self.earlier.batches, with_outcomes(figures, self.issued)]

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
