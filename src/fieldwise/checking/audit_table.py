"""An audit of hard labels as a paper needs it: a table, and a sentence that states the method."""

import re
from collections.abc import Sequence

import numpy as np

from fieldwise.checking.hard_labels import LabelAudit
from fieldwise.estimation.label_model import Estimates

_TEX = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"}


def method(audit: LabelAudit) -> str:
    return (
        f"Class shares were estimated by prediction-powered inference (Angelopoulos et al., 2023): the labels of all "
        f"{audit.rows:,} rows were corrected by their errors on a simple random sample of {audit.audited:,} rows with "
        f"true labels, stratified afterwards by label. The {level_of(audit)} intervals are equal-tailed, from "
        "beta-binomial posteriors for the unaudited rows, with Beta(1/4, 3/4) priors for the lower limits and "
        "Beta(3/4, 1/4) for the upper ones."
    )


def level_of(audit: LabelAudit) -> str:
    return f"{100 * audit.level:.6g}%"


def figures(estimates: Estimates) -> list[str]:
    """In percent, each with its interval."""
    ends = zip(*(100 * np.atleast_1d(each) for each in (estimates.value, estimates.low, estimates.high)), strict=True)
    return ["-" if np.isnan(value) else f"{value:.1f} ({low:.1f} to {high:.1f})" for value, low, high in ends]


def columns(audit: LabelAudit, classes: Sequence[str]) -> dict[str, list[str]]:
    return {
        "Class": list(classes),
        "As labelled, %": [f"{100 * share:.1f}" for share in audit.decided],
        f"True share, % ({level_of(audit)} interval)": figures(audit.shares),
        "Precision, %": figures(audit.precision),
        "Recall, %": figures(audit.recall),
    }


def markdown(table: dict[str, list[str]]) -> str:
    cells = [[re.sub(r"([|\\*`<\[])", r"\\\1", cell) for cell in (name, *own)] for name, own in table.items()]
    widths = [max(map(len, own)) for own in cells]
    lines = [list(map(str.ljust, row, widths)) for row in zip(*cells, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def latex(table: dict[str, list[str]]) -> str:
    """For the package booktabs."""

    def line(cells: Sequence[str]) -> str:
        texts = (re.sub(r"[\\^~<>|\[&%$#_{}]", lambda sign: _TEX.get(sign[0], "\\" + sign[0]), cell) for cell in cells)
        return " & ".join(texts) + r" \\"

    head = [r"\begin{tabular}{l" + "r" * (len(table) - 1) + "}", r"\toprule", line(list(table)), r"\midrule"]
    return "\n".join([*head, *map(line, zip(*table.values(), strict=True)), r"\bottomrule", r"\end{tabular}"])
