"""Read a cost matrix from a file."""

import numpy as np

from fieldwise.errors import InputError
from fieldwise.tables.reading import read_table
from fieldwise.tables.text import Source


def read_cost_table(source: Source, classes: list[str], encoding: str | None = None) -> dict[tuple[str, str], float]:
    """Costs by (true class, decision). The first column names the true classes, and the header the decisions.

    An empty cell gives no cost, so that pair keeps its default.
    """
    table = read_table(source, expect=classes, encoding=encoding)
    table = table.take(~table.is_empty())
    first, *decisions = table.names
    true = table.text(first).to_pylist()
    if not decisions or None in true or len(set(true)) < len(true):
        raise InputError(
            f"{table.source} is no cost matrix. Name each true class once in the first column, "
            "and the decisions in the header."
        )
    return {
        (name, decision): float(cost)
        for decision in decisions
        for name, cost in zip(true, table.numbers(decision), strict=True)
        if not np.isnan(cost)
    }
