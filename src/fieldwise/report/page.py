"""Put the page together."""

import os
from html import escape

from fieldwise.atomic import replacing
from fieldwise.report.findings import Findings


def next_steps(findings: Findings) -> list[str]:
    """What to do next, in whole sentences, the most pressing first."""
    return ["Label the rows in to_label.csv."] if findings.forecast.needs_labels else []


def write_report(path: str | os.PathLike[str], findings: Findings) -> None:
    """Write the report as one HTML file that needs no network."""
    text = escape(f"{findings.forecast}\n\n{findings.model.diagnosis_}")
    with replacing(path) as scratch:
        scratch.write_text(f'<!doctype html><meta charset="utf-8"><pre>{text}</pre>', encoding="utf-8")
