"""Forecast and correct the decisions of any model, from nothing but its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.adaptation.diagnosis import SUMMARIES, Moved
from fieldwise.checking.calibration import Calibrator, implied_costs
from fieldwise.checking.frames import part_decisions
from fieldwise.checking.reused_rows import ReusedRows
from fieldwise.checking.scores import Scores
from fieldwise.checking.shift import FEWEST_ROWS, ScoreShift
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import CostsLike, Frame, Label, LabelsLike, SharesLike, TableLike
from fieldwise.core.inputs.audits import read_audit
from fieldwise.core.inputs.frames import table_like
from fieldwise.core.inputs.options import read_costs, read_priors
from fieldwise.core.kernels.compiled import small_products
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.forecast import LEVEL, Forecast, forecast_decisions
from fieldwise.forecasting.metrics import OF_SCORES, read_metric, read_positive
from fieldwise.forecasting.policy import Policy


@dataclass(frozen=True)
class Checked:
    """What a model's scores say of its field."""

    as_given: Forecast
    """For the model's own decisions: those that were exported, or else the class with the highest score."""
    forecast: Forecast
    """For the corrected decisions."""
    decisions: Frame
    """The corrected decision, confidence, rejected and reason of each field row, in the field's kind of table."""
    own_decisions: Array
    """The model's own decision for each field row."""
    proba: Array
    """Each field row's calibrated and corrected probabilities."""
    changed: float
    """The share of rows whose decision was corrected."""
    moved: Moved
    """What has shifted, as in `Diagnosis.moved`."""
    reading: str
    """How the scores were understood."""
    decision_column: str | None
    """Where the model's own decisions were read from, if not from its scores."""
    unsupported: Array
    """The classes with too few held-out rows for their decisions to be corrected."""
    notes: tuple[str, ...]
    held_out_accuracy: float
    """Of the model's own decisions on the held-out rows."""
    metric: str
    """The one that leads."""

    @property
    def classes(self) -> Array:
        return self.forecast.classes

    @property
    def shares(self) -> Array:
        """Each class's true share of the field."""
        return self.forecast.shares

    def __str__(self) -> str:
        low, high = self.as_given.interval
        correction = f"With {round(self.changed * self.forecast.rows):,} of them corrected:"
        return "\n".join(
            [
                f"{self.reading} {SUMMARIES[self.moved]}",
                *self.notes,
                f"The model's own decisions: held-out accuracy {self.held_out_accuracy:.1%}; forecast in the field "
                f"{self.as_given.accuracy:.1%} ({low:.1%} to {high:.1%}).",
                correction if self.changed else "No decision was corrected.",
                str(self.forecast),
            ]
        )


def check(
    held_out: TableLike,
    labels: LabelsLike,
    field: TableLike,
    *,
    classes: LabelsLike | None = None,
    decisions: str | Sequence[LabelsLike | None] | None = None,
    threshold: float | None = None,
    priors: SharesLike | None = None,
    costs: CostsLike | None = None,
    max_error: float | None = None,
    metric: str | None = None,
    positive: Label | None = None,
    level: float = LEVEL,
    audit: LabelsLike | None = None,
    audit_chances: ArrayLike | None = None,
    random_state: int = 0,
) -> Checked:
    """Forecast a model's metrics and the class shares in the field, and correct its decisions for label shift.

    Parameters
    ----------
    held_out, labels : the model's scores on rows that it was not trained on, and their true classes.
        Scores are probabilities or logits with one column a class, or one column for two classes.
    field : its scores in the field.
    classes : the columns' classes, if neither their names nor sorted order tell.
    decisions : the model's own, as the name of a column in both frames, a pair for held-out and field rows, or "".
        By default such a column is looked for. Beside decisions, a single score may be their confidence.
    threshold : where the model cuts a single score. It states the costs, unless `costs` are given.
    priors, costs, max_error, metric, positive : as for `FieldClassifier`.
    level : how often each interval is meant to hold.
    audit, audit_chances : labels for a random sample of the field, with None elsewhere, and inclusion probabilities.

    Returns
    -------
    Checked : forecasts for the model's own decisions and for the corrected ones, and those decisions.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002), Adjusting the outputs of a classifier to new a priori probabilities.
    Alexandari, Kundaje and Shrikumar (2020), Maximum likelihood with bias-corrected calibration is hard-to-beat at
    label shift adaptation.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def logits(is_ill):
    ...     return 2 * rng.normal(np.where(is_ill, 1, -1))
    >>> held_out, field = np.arange(1000) < 500, np.arange(2000) < 200
    >>> checked = check(logits(held_out), np.where(held_out, "ill", "well"), logits(field))
    >>> checked.moved, checked.shares.round(1), checked.forecast.accuracy > checked.as_given.accuracy
    ('shares', array([0.1, 0.9]), True)
    """
    held_scores, field_scores, others = part_decisions(held_out, labels, field, decisions)
    scores = Scores.read(held_scores, labels, field_scores, classes, threshold, others)
    terms = Terms(priors, costs, max_error, metric, positive, level, random_state)
    checked = check_scores(scores, terms, audit, audit_chances)
    return replace(checked, decisions=table_like(field, checked.decisions))


@dataclass(frozen=True)
class Terms:
    """The options of `check` that hold for any field."""

    priors: SharesLike | None = None
    costs: CostsLike | None = None
    max_error: float | None = None
    metric: str | None = None
    positive: Label | None = None
    level: float = LEVEL
    seed: int = 0


@small_products()
def check_scores(
    scores: Scores,
    terms: Terms,
    audit: LabelsLike | None = None,
    audit_chances: ArrayLike | None = None,
    calibrator: Calibrator | None = None,
) -> Checked:
    """`check`, once the scores are read. The decisions come as a dictionary of columns."""
    classes, n_rows, seed = scores.classes, len(scores.field), terms.seed
    implied = implied_costs(scores) if terms.costs is None else None
    costs = read_costs(terms.costs, classes) if implied is None else implied
    has_aim = terms.costs is not None or terms.metric is not None
    metric = read_metric(terms.metric, has_costs=terms.costs is not None or (has_aim and implied is not None))
    positive = read_positive(terms.positive, classes, np.bincount(scores.codes, minlength=len(classes)))
    policy = Policy(classes, costs, max_error=terms.max_error, positive=positive)
    truth, inclusion = read_audit(audit, audit_chances, n_rows, classes, None)
    reused = ReusedRows.find(scores, truth)

    def estimate(scores: Scores, calibrator: Calibrator | None = None) -> ScoreShift:
        return ScoreShift.estimate(scores, read_priors(terms.priors, classes), seed, calibrator)

    def correct(shift: ScoreShift) -> Array:
        if terms.metric is None or metric in ("cost", *OF_SCORES):
            return shift.correct(policy)
        return shift.aim_at(metric, policy)

    def forecast(decided: Array) -> Forecast:
        more: dict[str, Any] = {"level": terms.level, "scores": scores.field, "positive": positive}
        prior = forecast_decisions(proba, decided, shift.uncertainty(decided), classes, costs, n_rows, seed, **more)
        if reused:  # it only repeats what the audit says, so it must not narrow the intervals
            prior = replace(prior, interval=(0.0, 1.0), cost_interval=(costs.min(), costs.max()))
        if reused and decided is not scores.own:
            decided = reused.cross_fitted(scores, decided, lambda others: correct(estimate(others)))
        return audited_forecast(prior, proba, decided, truth, inclusion, costs, seed, scores.field)

    shift = estimate(scores, calibrator)
    proba, corrected = shift.proba, correct(shift)
    as_given = forecast(scores.own)
    own_held_out = scores.held_out.argmax(axis=1) if scores.own_held_out is None else scores.own_held_out
    return Checked(
        as_given=as_given,
        forecast=as_given if np.array_equal(corrected, scores.own) else forecast(corrected),
        decisions=policy.decide(proba, policy.threshold(policy.confidence(proba, corrected)), chosen=corrected),
        own_decisions=classes[scores.own],
        proba=proba,
        changed=float(np.mean(corrected != scores.own)),
        moved=shift.moved,
        reading=scores.reading,
        decision_column=scores.decision_column,
        unsupported=classes[shift.counts < FEWEST_ROWS],
        notes=tuple(_notes(scores, shift, corrected, implied, has_aim)),
        metric=metric,
        held_out_accuracy=float(np.mean(own_held_out == scores.codes)),
    )


def _notes(scores: Scores, shift: ScoreShift, corrected: Array, implied: Array | None, has_aim: bool) -> Iterator[str]:
    few = shift.counts < FEWEST_ROWS
    if few.any():
        counts = zip(scores.classes[few].tolist(), shift.counts[few], strict=True)
        yield (
            f"Too few held-out rows have the class {', '.join(f'{name!r} ({count})' for name, count in counts)}, so "
            f"the model's decisions for {'it' if few.sum() == 1 else 'them'} stand. A class needs {FEWEST_ROWS}."
        )
    if shift.moved == "shares" and shift.confidence_fell:
        yield "The scores are less sure than new shares would explain, so decisions were not corrected for shares."
    if implied is not None:
        missed, other = scores.classes[np.argsort(-implied.sum(axis=1), kind="stable")].tolist()
        yield (
            f"The model's threshold was taken to state the costs: to miss {missed!r} costs {implied.max():.3g} times "
            f"as much as to miss {other!r}. Other costs can be given."
        )
    elif not has_aim and np.mean((corrected != scores.own) & (scores.own != scores.field.argmax(axis=1))) > 0.01:
        yield "The model does not always decide for the likeliest class. If some errors cost more, give the costs."
