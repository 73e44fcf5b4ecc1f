"""Which columns the decisions rest on, and whether those are the ones that moved."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.diagnosis import ColumnChange, chance_change, has_moved
from fieldwise.core.inputs.partitions import sample_positions, take_rows
from fieldwise.report.findings import Findings
from fieldwise.report.wording import listed, percent

_EXPLAINED_ROWS, _SHOWN = 300, 8
_HARDLY = 0.1


@dataclass(frozen=True)
class TellingColumns:
    columns: list[tuple[ColumnChange, float, bool]]
    """Each with the share of decisions for which it tells most, and whether it has moved."""
    verdict: str

    @classmethod
    def of(cls, findings: Findings) -> "TellingColumns | None":
        changes = {column.name: column for column in findings.diagnosis.columns}
        if len(changes) < 2:
            return None
        rows = take_rows(findings.field, sample_positions(findings.sampled_rows, _EXPLAINED_ROWS, 0))
        firsts = Counter(filter(None, np.asarray(findings.model.explain(rows, columns=1, neighbours=0)["column_1"])))
        chance = by_chance(findings)
        moved = {name for name, column in changes.items() if has_moved(column, chance)}
        ranked = [(changes[name], n / firsts.total(), name in moved) for name, n in firsts.most_common()]
        return (
            cls(ranked[:_SHOWN], _verdict(ranked, bool(moved), findings.diagnosis.moved == "shares"))
            if ranked
            else None
        )


def by_chance(findings: Findings) -> float:
    return chance_change((findings.codes >= 0).sum(), findings.sampled_rows, len(findings.diagnosis.columns))


def _verdict(ranked: list[tuple[ColumnChange, float, bool]], any_moved: bool, new_shares: bool) -> str:
    share, names = sum(share for _, share, moved in ranked if moved), [each.name for each, _, moved in ranked if moved]
    if not any_moved:
        return "No single column has clearly moved."
    if share < _HARDLY:
        return "Some columns have moved, but few decisions rest on them."
    how = "Nearly all decisions" if share > 1 - _HARDLY else f"About {percent(share)} of the decisions"
    why = " A new mix of classes is enough to do that." if new_shares else ""
    return f"{how} rest most on a column that has moved: {listed(names, 3)}.{why}"
