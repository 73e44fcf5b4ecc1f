"""What a run hands to the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwise.adaptation.diagnosis import Diagnosis
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes, read_labels
from fieldwise.core.inputs.partitions import take_rows
from fieldwise.field.advice import BATCH
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.scored import Scored
from fieldwise.report.monitoring.batches import BatchFigures
from fieldwise.report.monitoring.curves import Curves
from fieldwise.report.sources import SourceFinding

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier


@dataclass(frozen=True)
class Notes:
    """What was noticed while the files were read. All of it is shown as text."""

    labelled_name: str = ""
    field_name: str = ""
    label: str = ""
    merged: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a class that was spelled in several ways, its other spellings."""
    missing_marks: Mapping[str, int] = field(default_factory=dict)
    """For a column of numbers, how many cells held a word such as `n/a` and were read as missing values."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why a column was not given to the model. The model adds those that it left out itself."""
    remarks: Sequence[str] = ()
    """Anything else, in whole sentences."""


@dataclass(frozen=True)
class Findings:
    """An adapted model, the rows that it has seen and what it made of them."""

    model: "FieldClassifier"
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
    """The rows in to_label.csv that the model chose, and those that were drawn at random."""
    answers: Sequence[Any] = ()
    """The field labels that the model has been taught so far, apart from any that are among `labels`."""
    unaudited: Forecast | None = None
    """The label-free forecast, if `forecast` rests on an audit."""
    target_accuracy: float | None = None
    target_miss_rates: Mapping[Any, float] = field(default_factory=dict)
    """For a class, the largest share of its rows that may be missed."""
    sources: Sequence[SourceFinding] = ()
    show_examples: bool = True
    """Whether the page may show some of the field's texts and images."""
    row_names: Array | None = None
    """The id or the number of each of the `field` rows, for that."""
    batches: Sequence[BatchFigures] = ()
    """The earlier ones, and then this one."""
    known_gain: float | None = None
    model_forecast: Forecast | None = None
    """For the model's own decisions, if `forecast` counts answered rows as right."""
    team: Mapping[str, Any] | None = None
    """How well the people agree, if several have answered."""
    label_command: str = ""
    """The one that opens the labelling page for this job."""
    began_on_page: bool = False
    truth: Scored | None = None
    realised: Mapping[str, float] = field(default_factory=dict)
    """The model's own decisions, by the field's labels or outcomes."""

    @cached_property
    def curves(self) -> Curves | None:
        return Curves.foreseen(self.forecast, self.truth, *self.model.held_out_)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The model's, in agreement with the shares that the page shows."""
        return self.model.diagnosis_.with_shares(self.forecast.shares, self.forecast.share_intervals)

    @cached_property
    def codes(self) -> Array:
        """Each labelled row's class position, or -1 if it has no label."""
        labels, known = read_labels(self.labels, self.model.unlabelled)
        codes = np.full(len(known), -1)
        codes[known] = class_codes(labels, self.model.classes_)
        return codes

    @cached_property
    def label_counts(self) -> Array:
        """How many labels each class has, answers included."""
        codes = np.r_[self.codes, class_codes(np.array(self.answers), self.model.classes_)]
        return np.bincount(codes[codes >= 0], minlength=len(self.model.classes_))

    @cached_property
    def reject_shares(self) -> dict[str, float]:
        """The share of rows set aside for each reason, the commonest first."""
        reasons = Counter(self.decisions["reason"])
        return {reason: count / reasons.total() for reason, count in reasons.most_common() if reason}

    @property
    def audit_disagrees(self) -> bool:
        """Whether the audited interval and the label-free one have nothing in common."""
        low, high = (self.unaudited or self.forecast).interval
        return low > self.forecast.interval[1] or high < self.forecast.interval[0]

    @property
    def sampled_rows(self) -> int:
        return len(self.decisions["reason"])

    @cached_property
    def suspects(self) -> Any:
        """Without the answers of earlier batches, which have no row in this field."""
        suspects = self.model.suspect_labels()
        return take_rows(suspects, np.flatnonzero(np.asarray(suspects["row"]) >= 0))

    @property
    def firm_suspects(self) -> int:
        return int(np.sum(np.asarray(self.suspects["firm"], bool) & (np.asarray(self.suspects["row"]) >= 0)))

    @cached_property
    def gain(self) -> float:
        """What the next batch of asked labels is expected to add to the accuracy."""
        return self.model.expected_gain(self.field, BATCH) if self.known_gain is None else self.known_gain
