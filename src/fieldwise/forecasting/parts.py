"""One forecast for a field from those for its parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.arrays import normalise
from fieldwise.forecasting.draws import Draws
from fieldwise.forecasting.forecast import Forecast


def joined(parts: Sequence[Forecast]) -> Forecast:
    """Interval ends are averaged, which holds however the parts' errors are related."""
    if len(parts) == 1:
        return parts[0]
    rows = np.array([part.rows for part in parts])

    def mean(name: str, weights: Any = rows) -> Any:
        figures = np.nan_to_num([getattr(part, name) for part in parts]).T
        return (figures * normalise(np.transpose(weights))).sum(axis=-1).T

    def by_class(name: str, axis: int) -> Any:
        return mean(name, [part.rows * part.confusion.sum(axis) for part in parts])

    (low, high), (cheap, dear) = mean("interval").tolist(), mean("cost_interval").tolist()
    return replace(
        min(parts, key=lambda part: part.interval[0]),
        **{name: mean(name) for name in ("confusion", "share_intervals", "accepted_errors")},
        draws=Draws.joined([part.draws for part in parts], rows),
        rows=int(rows.sum()),
        accuracy=float(mean("accuracy")),
        interval=(low, high),
        recall_intervals=by_class("recall_intervals", 1),
        precision_intervals=by_class("precision_intervals", 0),
        cost=float(mean("cost")),
        cost_interval=(cheap, dear),
        audited=0,
        audit_interval=None,
        audit_confusion=None,
        answered=sum(part.answered for part in parts),
        swaps=next((part.swaps for part in parts if 2 * part.rows > rows.sum()), ()),
    )
