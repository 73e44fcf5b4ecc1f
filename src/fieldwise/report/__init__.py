"""Pages and pictures: how good the decisions are, what changed and what to do next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.report.findings import Findings as Findings
    from fieldwise.report.findings import Notes as Notes
    from fieldwise.report.page import write_report as write_report
    from fieldwise.report.steps import next_steps as next_steps

_HOMES = {"Findings": "findings", "Notes": "findings", "next_steps": "steps", "write_report": "page"}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    """A run's report needs scikit-learn, which the other pages can do without."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
