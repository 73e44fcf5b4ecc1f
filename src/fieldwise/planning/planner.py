"""Answer the questions that come before labelling, from a small pilot."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import EncoderLike, Label, LabelsLike, SharesLike, TableLike
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.threshold import check_fractions, rows_for_threshold
from fieldwise.planning.answers import Estimate, FalseAlarmCap, LabelsNeeded, Outlook, Pair, Profile, span
from fieldwise.planning.false_alarms import pilot_threshold, rates_by_future, richest_mix
from fieldwise.planning.futures import Futures
from fieldwise.planning.gaussian import error_at, linear_rule_columns, separation_at
from fieldwise.planning.pilot import Pilot
from fieldwise.planning.profile import profile
from fieldwise.theory import Overlap, Problem, overlap
from fieldwise.theory.ensemble import apportion
from fieldwise.theory.problem import read_shares

CHECKED_GROWTH = 10  # forecasts have been checked up to this many times the pilot
COLUMN_COST = 0.02
_MOST_LABELS = 10**9
_SEARCHED_GROWTH = 1000


def plan(
    X: TableLike,
    y: LabelsLike,
    *,
    labels: int | None = None,
    mix: SharesLike | None = None,
    priors: SharesLike | None = None,
    target_error: float | None = None,
    alarm: Label | None = None,
    max_false_alarms: float | None = None,
    confidence: float = 0.9,
    groups: LabelsLike | None = None,
    kinds: Mapping[str, str] | None = None,
    encoder: EncoderLike | None = None,
    row_numbers: ArrayLike | None = None,
    unlabelled: Label | None = "auto",
    random_state: int | None = 0,
) -> "Plan":
    """Forecast what a FieldClassifier will do with more labels, from a pilot of some 30 a class.

    Parameters
    ----------
    X, y : the pilot, as an array or a pandas or Polars frame. Text columns and missing values are fine.
    labels : how many labels there will be, the pilot's included. By default, ten times the pilot.
    mix : their class shares, by name or in class order. By default, the priors.
    priors : the field's class shares, by which errors are weighed. By default, the pilot's.
    target_error : an error to reach.
    alarm, max_false_alarms, confidence : a class, and a cap on the share of other rows that are decided as it.
    groups : a patient, plot or device for each row, if rows that share one are alike.
    kinds, encoder : the kind of some columns, and what encodes text or images, as for FieldClassifier.
    row_numbers : what to call the rows whose labels are in doubt. By default, their positions.

    Returns
    -------
    Plan : the answers, with methods for other budgets and mixes.

    References
    ----------
    Tong, Feng and Li (2018), Neyman-Pearson classification algorithms and NP receiver operating characteristics.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> result = plan(X[:, :2], y, target_error=0.02)
    >>> result.floor.value < result.outlook.error.value < result.now.error.value
    True
    >>> result.needed.reachable
    False
    """
    if (alarm is None) != (max_false_alarms is None):
        raise InputError("A cap on false alarms needs both the alarm class and the cap.")
    pilot = Pilot.measure(X, y, groups, kinds, unlabelled, random_state, encoder, row_numbers)
    classes = pilot.model.classes_
    shares = _positive(pilot.counts if priors is None else priors, classes, "priors")
    budget = CHECKED_GROWTH * int(pilot.counts.sum()) if labels is None else labels
    mixed = shares if mix is None else _positive(mix, classes, "mix")
    features = profile(pilot, None if priors is None else shares)
    asked = Plan(classes, shares, mixed, budget, features, pilot, Futures.draw(pilot))
    asked.counts()  # refuses a budget that is no whole number, or too small
    needed = None if target_error is None else asked.labels_for(target_error)
    if alarm is None or max_false_alarms is None:
        return replace(asked, needed=needed)
    return replace(asked, needed=needed, cap=asked.cap_false_alarms(alarm, max_false_alarms, confidence))


@dataclass(frozen=True)
class Plan:
    """What a pilot foretells. Print it for all the answers, or call its methods to ask about other budgets."""

    classes: Array
    priors: Array
    mix: Array
    labels: int
    profile: Profile = field(repr=False)
    pilot: Pilot = field(repr=False)
    futures: Futures = field(repr=False)
    needed: LabelsNeeded | None = None
    """The labels that it takes to reach the target, if one was given."""
    cap: FalseAlarmCap | None = None
    """The threshold that holds the cap on false alarms, if one was given."""

    @property
    def model(self) -> FieldClassifier:
        """Trained on the pilot alone."""
        return self.pilot.model

    @cached_property
    def now(self) -> Outlook:
        """The outlook with the pilot's own labels."""
        return self.forecast(int(self.pilot.counts.sum()), self.pilot.counts)

    @cached_property
    def outlook(self) -> Outlook:
        """The outlook with the planned `labels` and `mix`."""
        return self.forecast()

    @cached_property
    def floor(self) -> Estimate:
        """The error that no classifier beats on these columns, as far as the pilot shows.

        It is where the learning curve levels off. Structure too fine to show in the pilot can make the truth lower.
        """
        return Estimate.over(self._errors(self.futures.limit(self.priors)))

    @cached_property
    def overlap(self) -> Overlap:
        """Levine and Khuon's rho, from the pilot's held-out probabilities."""
        met = np.unique(self.pilot.codes)
        posteriors, labels = np.exp(self.pilot.log_proba[:, met]), self.pilot.codes
        return replace(
            overlap(Problem.from_posteriors(posteriors, labels, self.priors[met])), classes=self.classes[met]
        )

    def pairs(self, most: int = 5) -> list[Pair]:
        """The pairs of classes that overlap most."""
        first, second = np.triu_indices(len(self.classes), 1)
        errors, names, rows = self.pilot.pair_errors()[first, second], self.classes.tolist(), self.pilot.independent
        sizes, worst = 4 / (1 / rows[first] + 1 / rows[second]), np.argsort(-errors, kind="stable")[:most]
        return [Pair(names[first[i]], names[second[i]], Estimate.of_share(errors[i], sizes[i])) for i in worst]

    def counts(self, labels: int | None = None, mix: SharesLike | None = None) -> Array:
        """Labels for each class, at least one. Here and below, `labels` and `mix` default to the plan's own."""
        labels = self.labels if labels is None else labels
        if not (isinstance(labels, Integral) and len(self.classes) <= labels <= _MOST_LABELS):
            raise InputError(f"The labels must be a whole number from {len(self.classes)}, one a class, to a billion.")
        counts = apportion(labels, self.mix if mix is None else _positive(mix, self.classes, "mix"))
        for empty in np.flatnonzero(counts == 0):
            counts[[counts.argmax(), empty]] += -1, 1
        return counts

    def forecast(self, labels: int | None = None, mix: SharesLike | None = None, *, corrected: bool = False) -> Outlook:
        """What these labels will give. The model leans toward its mix, unless it is `corrected` by giving it priors."""
        counts = self.counts(labels, mix)
        missed = self.futures.missed(counts, self.priors if corrected else None)
        intervals = self.futures.rates(np.moveaxis(span(missed), -1, 0))
        diagonal = np.arange(len(counts))
        intervals[:, diagonal, diagonal] = span(1 - missed.sum(axis=2)).T
        error, rates = Estimate.over(self._errors(missed)), self.futures.rates(missed[0])
        return Outlook(self.classes, counts, self.priors, error, rates, np.moveaxis(intervals, 0, -1))

    def labels_for(self, target_error: float, mix: SharesLike | None = None) -> LabelsNeeded:
        """The fewest labels that reach an error. More than a thousand times the pilot counts as never."""
        check_fractions(target_error=target_error)
        sizes = np.geomspace(2 * len(self.classes), min(_SEARCHED_GROWTH * self.pilot.counts.sum(), _MOST_LABELS), 30)
        errors = np.array([self._errors(self.futures.missed(self.counts(round(size), mix))) for size in sizes]).T
        best = np.minimum.accumulate(errors, axis=1)
        logs = [np.interp(-target_error, -curve, np.log(sizes), right=np.inf) for curve in best]
        needed = np.ceil(np.exp(logs) - 1e-6)
        return LabelsNeeded(target_error, Estimate.over(needed), float(np.isfinite(needed).mean()))

    def alarm_rates(
        self, alarm: Label, labels: int | None = None, mix: SharesLike | None = None
    ) -> tuple[Estimate, Estimate]:
        """The detection rate and the false-alarm rate for one class, against all the others."""
        detections, false_alarms = rates_by_future(
            self.futures, self.counts(labels, mix), *self._against_the_rest(alarm)
        )
        return Estimate.over(detections), Estimate.over(false_alarms)

    def cap_false_alarms(
        self, alarm: Label, cap: float, confidence: float = 0.9, labels: int | None = None
    ) -> FalseAlarmCap:
        """The richest mix, and the lowest threshold, that keep false alarms for the class `alarm` under `cap`."""
        least, total = rows_for_threshold(cap, confidence), int(self.counts(labels).sum())
        code, quiet = self._against_the_rest(alarm)
        by_mix = richest_mix(self.futures, code, quiet, total, cap, confidence)
        by_threshold = pilot_threshold(self.pilot, code, quiet, cap, confidence)
        return FalseAlarmCap(self.classes.tolist()[code], cap, confidence, total, *by_mix, *by_threshold, least)

    def columns_supported(self, labels: int | None = None, mix: SharesLike | None = None) -> Estimate:
        """The most columns that a plain linear rule can estimate from these labels at a cost of two points of error.

        It is a cautious figure for FieldClassifier, which shrinks its estimates and so bears more.
        """
        counts, best = self.counts(labels, mix), self.futures.separation(np.array(np.inf))
        left = separation_at(error_at(best, len(counts)) + COLUMN_COST, len(counts))
        # Near chance there are no two points left to lose, so most of the separation must survive as well.
        return Estimate.over(np.floor(linear_rule_columns(best, np.clip(left, 0.7 * best, best), counts)))

    def _errors(self, missed: Array) -> Array:
        return missed.sum(axis=2) @ self.priors

    def _against_the_rest(self, alarm: Label) -> tuple[int, Array]:
        """The class's position, and the other classes' shares among themselves."""
        (code,) = class_codes(np.array([alarm]), self.classes)
        if code < 0:
            raise InputError(f"The alarm class {alarm!r} is not one of the pilot's classes.")
        others = np.where(np.arange(len(self.classes)) == code, 0, self.priors)
        return int(code), others / others.sum()

    def __str__(self) -> str:
        far = (
            f"\nThat is over {CHECKED_GROWTH} times the pilot, which is further than these forecasts have been checked."
        )
        sections = [
            f"Forecasts are for FieldClassifier, with 90% intervals.\n"
            f"With the pilot's {self.now.labels:,} labels, the error is {self.now.error}.\n"
            f"As far as the pilot shows, no classifier beats {self.floor} on these columns.",
            f"{self.outlook}{far * (self.labels > CHECKED_GROWTH * self.now.labels)}",
            self.needed,
            self.cap,
            "\n  ".join(["Classes that overlap most, by the error between the two alone:", *map(str, self.pairs())]),
            f"Columns that {self.labels:,} labels support: about {self.columns_supported():,.0f}. "
            f"The pilot has {self.pilot.n_columns:,}.",
            f"The problem:\n{self.profile}",
        ]
        return "\n\n".join(str(section) for section in sections if section is not None)


def _positive(shares: SharesLike, classes: Array, what: str) -> Array:
    values = read_shares(shares, classes, what)
    if not values.all():
        raise InputError(f"The {what} must give every class a share above zero.")
    return values
