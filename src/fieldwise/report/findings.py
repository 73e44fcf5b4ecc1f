"""What a run hands to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fieldwise.field.classifier import FieldClassifier
from fieldwise.field.forecast import Forecast


@dataclass(frozen=True)
class Notes:
    """What was noticed while the files were read. All of it is shown as text."""

    labelled_name: str = ""
    field_name: str = ""
    label: str = ""
    merged: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a class that was spelled in several ways, its other spellings."""
    gaps: Mapping[str, int] = field(default_factory=dict)
    """For a column of numbers, how many cells held a word such as `n/a` and were read as gaps."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why a column was not given to the model. The model adds those that it left out itself."""
    remarks: Sequence[str] = ()
    """Anything else, in whole sentences."""


@dataclass(frozen=True)
class Findings:
    """An adapted model, the rows that it has seen and what it made of them."""

    model: FieldClassifier
    labelled: Any
    labels: Any
    field: Any
    """The field rows, or a random sample of at most 20,000."""
    decisions: Any
    """`model.decide(field)`, or a mapping with its columns."""
    forecast: Forecast
    """For the whole field, with the audit if there is one."""
    notes: Notes = Notes()
    true_accuracy: float | None = None
    """If the field came with labels. They only score the run."""
    asked: int = 0
    audit_asked: int = 0
    """The rows in to_label.csv that the model chose, and those that were drawn by lot."""
    answered: int = 0
    """The field labels that the model has been taught so far."""
    unaudited: Forecast | None = None
    """The label-free forecast, if `forecast` rests on an audit."""
    target_accuracy: float | None = None
    target_miss_rates: Mapping[Any, float] = field(default_factory=dict)
    """For a class, the largest share of its rows that may be missed."""
