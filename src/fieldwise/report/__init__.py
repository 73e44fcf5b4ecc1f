"""The report: one page that says how good the decisions are, what changed and what to do next."""

from fieldwise.report.findings import Findings, Notes
from fieldwise.report.page import write_report
from fieldwise.report.steps import next_steps

__all__ = ["Findings", "Notes", "next_steps", "write_report"]
