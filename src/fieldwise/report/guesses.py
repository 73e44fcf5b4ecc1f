"""What became of the guesses: each source's accuracy and confusions, and the rows where it was overruled."""

import textwrap
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells
from fieldwise.core.inputs.labels import class_codes
from fieldwise.features.columns import columns_of
from fieldwise.field.guessed.model import GuessedModel
from fieldwise.guesses.accuracy import GuessSource
from fieldwise.report.findings import Findings
from fieldwise.report.wording import counted, listed, quoted

_IN_FULL, _ON_TERMINAL = 6, 4  # sources, from the one with the most votes
_SHOWN_ROWS, _SHOWN_REPLIES, _SHOWN_CLASSES = 10, 4, 8
_CHARACTERS = 200


@dataclass(frozen=True)
class Overruled:
    row: str
    guess: Any
    decision: Any
    confidence: float
    text: str


@dataclass(frozen=True)
class SourceReport:
    source: GuessSource
    unread: int
    unread_replies: list[str]
    """The commonest of the replies that name no class."""
    overruled: int
    examples: list[Overruled]
    """The surest of the decisions that differ from its guess."""


@dataclass(frozen=True)
class GuessReport:
    """Its counts are of the sampled rows, which in a small field are all."""

    classes: Array
    reports: list[SourceReport]
    rows: int
    is_sampled: bool
    labels: int
    assumes: str

    @classmethod
    def of(cls, findings: Findings) -> "GuessReport | None":
        """None unless guesses or names stood in for labels."""
        model, columns = findings.model._model, findings.model.columns_
        if not isinstance(model, GuessedModel):
            return None
        values, cells, panel = columns.read(findings.field), columns_of(findings.field), model.expert.consensus.panel
        decided = class_codes(np.array(as_cells(findings.decisions["decision"]).tolist()), model.classes)
        confidence = as_cells(findings.decisions["confidence"])
        sources = model.sources_of_guesses(values, findings.forecast.level)

        def example(row: int, guess: int) -> Overruled:
            name = row + 1 if findings.row_names is None else findings.row_names[row] or ""
            items = columns.items(findings.field, row).values() if findings.show_examples else ()
            text = textwrap.shorten(" ".join(item for item in items if isinstance(item, str)), _CHARACTERS)
            said, decision = model.classes[[guess, decided[row]]].tolist()
            return Overruled(str(name), said, decision, float(confidence[row]), text)

        reports: list[SourceReport] = []
        by_votes = sorted(
            enumerate(sources.values()), key=lambda pair: (-round(pair[1].coverage, 1), -pair[1].accuracy)
        )
        for (j, source), said in zip(by_votes, panel.said(values).T[[j for j, _ in by_votes]], strict=True):
            unread = np.flatnonzero((said < 0) & ~np.isnan(values[:, panel.columns[j]]))
            replies = Counter(map(str, cells[source.name].cells_at(unread)) if len(unread) else ())
            rows = np.flatnonzero((said >= 0) & (said != decided))
            surest = rows[np.argsort(-confidence[rows], kind="stable")][: _SHOWN_ROWS * (len(reports) < _IN_FULL)]
            commonest = [reply for reply, _ in replies.most_common(_SHOWN_REPLIES * findings.show_examples)]
            examples = [example(row, said[row]) for row in surest.tolist()]
            reports.append(SourceReport(source, len(unread), commonest, len(rows), examples))
        is_sampled, labels = findings.sampled_rows < findings.forecast.rows, int(findings.label_counts.sum())
        return cls(model.classes, reports, len(values), is_sampled, labels, findings.forecast.assumes)

    @property
    def basis(self) -> str:
        """What the model has learned from besides any labels."""
        names = [report.source.name for report in self.reports]
        if not names:
            return "their names"
        return f"the guesses in {listed(names) if len(names) <= 3 else counted(len(names), 'column')}"

    @property
    def in_full(self) -> list[SourceReport]:
        return [report for report in self.reports[:_IN_FULL] if report.source.coverage and not report.source.copy_of]

    def shown_classes(self, report: SourceReport) -> list[int]:
        """Those that it takes for another most often."""
        wrong = report.source.confusions.value * (1 - np.eye(len(self.classes)))
        return sorted(np.argsort(-wrong.sum(axis=0) - wrong.sum(axis=1), kind="stable")[:_SHOWN_CLASSES].tolist())

    def lines(self) -> list[str]:
        """For the terminal."""
        lines = [str(report.source) for report in self.reports[:_ON_TERMINAL]]
        if (more := len(self.reports) - _ON_TERMINAL) > 0:
            lines.append(f"The report has {counted(more, 'more source')}.")
        if unread := sum(report.unread for report in self.reports):
            some = [*dict.fromkeys(reply for report in self.reports for reply in report.unread_replies)]
            where = f" in {self.rows:,} sampled rows" * self.is_sampled
            such = f", such as {', '.join(quoted(' '.join(reply.split())) for reply in some[:3])}" * bool(some)
            lines.append(f"Replies that name no class count as abstentions: {unread:,}{where}{such}.")
        return lines if self.labels else [*lines, f"The classes are {listed(self.classes, 12)}.", self.assumes]

    def json(self) -> list[dict[str, Any]]:
        """For summary.json, which holds none of the field's texts."""
        return [
            asdict(report.source)
            | {"unread_rows": report.unread, "overruled_rows": report.overruled}
            | {"surest_overruled": [example.row for example in report.examples]}
            for report in self.reports
        ]
