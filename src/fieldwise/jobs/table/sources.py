"""The figures of a run for each source of its field."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fieldwise.field.groups import Groups
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.decisions import Decided, Tally
from fieldwise.jobs.table.known import KnownField
from fieldwise.report.sources import SourceFinding

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier

_WORSE = 0.05, 0.1  # a source in trouble has twice the errors of the others and the first more, or the second more
_MOST_LINES = 8


def source_findings(
    model: "FieldClassifier", known: KnownField, decided: Decided, forecast: Forecast
) -> list[SourceFinding]:
    """From the field's sample, the least accurate source first."""
    if len(forecast.sources) < 2:
        return []
    which = Groups.read(known.sample.inputs, model.groups_column_).among(list(forecast.sources))
    unanswered, diagnoses = ~np.isin(decided.rows, known.answered.table.rows), model.sources_
    sizes, accuracies = np.array([(source.rows, source.accuracy) for source in forecast.sources.values()]).T
    others = (sizes @ accuracies - sizes * accuracies) / (sizes.sum() - sizes)
    findings = [
        SourceFinding(
            name=name,
            rows=round(known.size * np.mean(which == number)),
            accuracy=source.accuracy,
            interval=source.interval,
            audited=source.audited,
            rejected=float(np.mean((decided.decisions["rejected"] & unanswered)[which == number])),
            moved=diagnoses[name].moved if name in diagnoses else None,
            in_trouble=bool(source.accuracy < others[number] - np.clip(1 - others[number], *_WORSE)),
            true_accuracy=Tally().score(decided.marks[(which == number) & unanswered]).accuracy,
        )
        for number, (name, source) in enumerate(forecast.sources.items())
    ]
    return sorted(findings, key=lambda finding: finding.accuracy)


def source_lines(findings: Sequence[SourceFinding]) -> list[str]:
    lines = [
        f"  {each.name[:16]:<16} {each.accuracy:6.1%}  ({each.interval[0]:.1%} to {each.interval[1]:.1%}, "
        f"{each.rows:,} rows){'  well under the others' * each.in_trouble}"
        for each in findings[:_MOST_LINES]
    ]
    return lines + [f"  and {len(findings) - _MOST_LINES} better sources"] * (len(findings) > _MOST_LINES)
