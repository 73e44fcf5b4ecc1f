"""All that a tracker knows, and how each row changes it.

A row is decided from the rows before it and never from those after, and updates fall on fixed row numbers. So it
makes no difference how a stream is cut into chunks, or where it is saved and resumed.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fieldwise.adaptation.lost_columns import usable_columns
from fieldwise.core.arrays import Array, normalise, one_hot, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.compiled import map_blocks, small_products
from fieldwise.forecasting.novelty import MOST_GROWTH
from fieldwise.forecasting.policy import Policy
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.pool import Frozen
from fieldwise.guard import judge
from fieldwise.meta.evidence import Evidence
from fieldwise.meta.model import Weighing, uncertainty_of
from fieldwise.tracking.chain import Chain, under_priors
from fieldwise.tracking.drift import AS_IT_IS, READINGS, STEP, Drift, Readings, indicators_of
from fieldwise.tracking.history import FAR, LOST, OVERRULED, UNSURE, History, running_forecast
from fieldwise.tracking.memory import WINDOW, Memory
from fieldwise.tracking.new_classes import NewClasses
from fieldwise.tracking.reference import Reference
from fieldwise.tracking.rejects import Rejects
from fieldwise.tracking.shares import Shares

Decisions = dict[str, Array]

_FAR, _LOST = np.log(3), np.log(7)  # times the usual distance from a labelled row
_RECOVERED = 0.8  # an alarm ends below this much of what started it, so that it does not flicker
_STEPS_A_COLUMN_CHECK = _STEPS_A_SHARE_ESTIMATE = 4
_STEPS_A_FORECAST, _SETTLED_ROWS = 8, 1500
_LEAST_DISPUTES, _MOST_DISPUTES = 10, 40
_ORDER_KEPT = 0.97
_BLOCK = 512
_ASSUMES = "It assumes that a row's class still follows from its columns, once their drift is undone."


@dataclass
class Stream:
    whole: Frozen
    reference: Reference
    """With the frozen model on the columns that the stream still has."""
    drift: Drift
    memory: Memory
    chain: Chain | None
    rejects: Rejects
    shown: Array
    """The probabilities that the window's rows were given."""
    rejected: Array
    indicators: Array
    soft_labels: Array
    """With `indicators`, what the rows of this step will teach the drift when it is complete."""
    history: History = field(default_factory=History)
    rows: int = 0
    max_error: float | None = None
    threshold: float = 0.0
    """The least confidence that meets `max_error`, as of the last step."""
    flattening: float = 0.45
    disputes: Array = field(default_factory=lambda: np.empty(0))
    """For the tracker's latest known errors, one where the frozen model was right."""
    overruled_until: int = 0
    new_shares: Shares | None = None
    """None if `priors` or the chain already say what to expect."""
    new_classes: NewClasses | None = None
    recorded_uncertainty: Uncertainty | None = None
    """For the history. It is renewed once a window, and at every step while the readings' weights are changing."""

    def __post_init__(self) -> None:
        """The memory's compiled loop checks no bounds, so sizes from a file are checked here."""
        if not len(self.shown) == self.memory.window < len(self.memory.values) or self.memory.neighbours < 1:
            raise ValueError("The memory does not fit the window.")

    @classmethod
    def start(cls, frozen: Frozen, chain: Chain | None) -> "Stream":
        reference, n_columns, n_classes = Reference.learn(frozen), len(frozen.usable), len(frozen.shares)
        memory = Memory.empty(n_columns, reference.axes.shape[1], n_classes)
        window = np.zeros((WINDOW, n_classes)), np.zeros(WINDOW, bool)
        step = np.zeros((STEP, len(READINGS), 3)), np.zeros((STEP, n_classes))
        parts = Drift.none(reference), memory, chain, Rejects.empty(n_columns)
        shares = Shares.start(WINDOW, n_classes) if chain is None and frozen.training.priors is None else None
        return cls(frozen, reference, *parts, *window, *step, new_shares=shares)

    @small_products()
    def track(self, values: Array, priors: Array | None, policy: Policy) -> Decisions:
        """Decide these next rows, and learn from them."""
        step, parts = len(self.soft_labels), []
        ends = [*range(step - self.rows % step, len(values), step), len(values)]
        for start, end in zip([0, *ends], ends, strict=False):
            parts.append(self._advance(values[start:end], None if priors is None else priors[start:end], policy))
            if self.rows % (_STEPS_A_COLUMN_CHECK * step) == step:
                self._check_columns(min(self.rows, _STEPS_A_COLUMN_CHECK * step))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def look(self, values: Array) -> tuple[Array, Array]:
        """The probabilities and the novelty of rows on their own, which teach nothing."""

        def block(rows: slice) -> tuple[Array, Array]:
            proba, distance, _ = readings.read(values[rows], points := self.frozen.encoding.points(values[rows]))
            placed, to_labelled = self._located(points)
            shown = self._shown(self._beliefs(proba, placed, to_labelled))
            return self._claimed(self._reshared(shown), self._novelty(distance), placed, to_labelled)[:2]

        readings = self._readings
        proba, novelty = zip(*map_blocks(block, len(values), _BLOCK), (self.shown[:0], np.empty(0)), strict=True)
        return np.concatenate(proba), np.concatenate(novelty)

    def held_values(self) -> list[Array]:
        """Every matrix of rows that a later step may hand to the user's own pipeline."""
        parts = self.whole.training.rows, self.memory, self.rejects, self.new_classes
        return [part.values for part in parts if part is not None]

    def decide(self, values: Array, policy: Policy) -> Decisions:
        proba, novelty = self.look(values)
        return policy.decide(proba, self._threshold(policy), novelty > 1, self._unreadable(values))

    @small_products()
    def teach(self, values: Array, labels: Array, policy: Policy) -> None:
        """Take in answers, which may name new classes. The `policy` is that for the labelled classes alone."""
        points, codes = self.frozen.encoding.points(values), class_codes(labels, self.whole.training.classes)
        if (is_new := codes < 0).any() or self.new_classes is not None:
            self._name_classes(NewClasses(values, self._place(points), labels), is_new)
        if (known := ~is_new).any():
            self._learn(values[known], points[known], one_hot(codes[known], len(self.shares)), policy)
        self.rejects.remove(values)
        self._refresh()

    @property
    def classes(self) -> Array:
        labelled = self.whole.training.classes
        return labelled if self.new_classes is None else np.union1d(labelled, self.new_classes.classes)

    @property
    def frozen(self) -> Frozen:
        return self.reference.frozen

    @cached_property
    def shares(self) -> Array:
        """The class shares that the probabilities assume."""
        return self.frozen.shares if self.whole.training.priors is None else self.whole.training.priors

    @property
    def weights(self) -> Array:
        """Each reading's part in the decisions. Out of hold, the frozen model has them all."""
        return AS_IT_IS if self._falls_back else self.drift.weights

    @property
    def recent(self) -> Array:
        """The probabilities of the window's rows or, before there are any, of held-out labelled rows."""
        return self.shown[: self.rows] if self.rows else self._widened(self._weighed(self.frozen.held_out))

    @property
    def window(self) -> Array:
        """The values of the latest rows, in no order."""
        return self.memory.values[: min(self.rows, self.memory.window)]

    @property
    def taught(self) -> Array:
        """The values of the answered rows that are still held."""
        held = self.memory.values[self.memory.answers]
        return held if self.new_classes is None else np.vstack([held, self.new_classes.values])

    def uncertainty(self) -> Uncertainty:
        """That of the latest rows' probabilities, by the meta-model."""
        frozen, ratios = self.frozen, 1.0 if self.new_shares is None else self.new_shares.ratios
        features = self.drift.features(self.weights) | {
            "stream: rows": np.log(min(self.rows, _SETTLED_ROWS) + STEP),
            "stream: fell back": self._falls_back,
            "stream: answers": np.log1p(len(self.taught)),
            "stream: share change": self.shares @ np.abs(ratios - np.ones(len(self.shares))) / 2,
            "stream: runs": _runs(self.recent),
            "stream: on vectors": bool(frozen.encoding.vectors),
            "columns": np.log(frozen.encoding.width),
        }
        held_out, members = self._widened(frozen.held_out), self._widened(frozen.checked.members)
        evidence = Evidence.of(self.recent[None], held_out, members, features)
        return uncertainty_of(evidence, Weighing.only(0, evidence), _ASSUMES)

    def _learn(self, values: Array, points: Array, truth: Array, policy: Policy) -> None:
        """Fall back if the answers show that tracking causes most of the errors."""
        if not self._falls_back:
            self._dispute(self._readings.read(values, points)[0], truth, policy)
        self.memory.teach(values, self._place(points), truth)
        self.drift = self.drift.taught(points, truth)

    def _name_classes(self, given: NewClasses, is_new: Array) -> None:
        """A class comes with its first answer, and goes if all of its answers are corrected."""
        before, named = self.classes, (self.new_classes or given).taught(given, is_new)
        self.new_classes = named if len(named.labels) else None
        self.memory.forget(given.values[is_new])
        if not np.array_equal(before, self.classes):
            self.shown = normalise(self.shown @ (before[:, None] == self.classes))

    def _threshold(self, policy: Policy) -> float:
        """A limit that has just been changed takes effect at once."""
        unchanged = policy.max_error == self.max_error
        return self.threshold if unchanged else policy.threshold(policy.confidence(self.recent))

    def _check_columns(self, n_rows: int) -> None:
        """Refit without a column that has gone empty or stuck in the last rows, and with it again once it is back."""
        whole, latest = self.whole, self.memory.values[np.arange(self.rows - n_rows, self.rows) % self.memory.window]
        usable = usable_columns(whole.checked.values, latest, whole.training.columns.is_text)
        if (usable != self.frozen.usable)[whole.encoding.used].any():
            self.reference = Reference.learn(whole.restricted(usable))
            self.drift = Drift.none(self.reference)
            self.memory.placed = self.reference.place_values(self.memory.values)
            if named := self.new_classes:
                self.new_classes = replace(named, placed=self.reference.place_values(named.values))
            self._refresh()

    def _advance(self, values: Array, priors: Array | None, policy: Policy) -> Decisions:
        """Decide rows that lie within one step."""
        window, step = len(self.shown), len(self.soft_labels)
        slots, in_step = (slice(self.rows % size, self.rows % size + len(values)) for size in (window, step))
        points = self.frozen.encoding.points(values)
        proba, distance, excess = self._readings.read(values, points)
        placed, to_labelled = self._located(points)
        beliefs = self._beliefs(proba, placed, to_labelled, None if self._falls_back else slots.start)
        shown = self._in_context(self._shown(beliefs), priors)
        shown, novelty, labelled = self._claimed(shown, self._novelty(distance), placed, to_labelled)
        self.threshold, self.max_error = self._threshold(policy), policy.max_error
        decisions = policy.decide(shown, self.threshold, novelty > 1, self._unreadable(values))
        self.memory.values[slots], self.shown[slots], self.rejected[slots] = values, shown, decisions["rejected"]
        self.indicators[in_step] = indicators_of(proba, excess)
        self.soft_labels[in_step] = self.drift.soft_labels(self._weighed(proba), beliefs) * labelled
        if self.new_shares is not None:
            self.new_shares.plain[slots] = proba[0] * labelled
        if len(rejected := np.flatnonzero(decisions["rejected"])):
            self.rejects.add(self.rows + 1 + rejected, values[rejected])
        self.rows += len(values)
        if not self.rows % step:
            self._finish_step(slice(slots.stop - step, slots.stop), policy)
        return decisions

    def _finish_step(self, slots: slice, policy: Policy) -> None:
        before, n_steps = self.weights, self.rows // len(self.soft_labels)
        self._follow_drift(self.memory.values[slots])
        if self.chain is not None:
            self.chain.relearn(self.shares, _ORDER_KEPT)
        if self.new_shares is not None:
            if n_steps % _STEPS_A_SHARE_ESTIMATE == 2:
                whole_window = self.memory.values[: self.memory.window]
                self.new_shares.estimate(self.reference.test, whole_window, self.drift.excess[0])
            self.new_shares.check(slots, self.drift.excess[0])

        confidence = policy.confidence(self.recent)
        self.threshold = policy.threshold(confidence)
        due = n_steps % _STEPS_A_FORECAST == 0 or abs(before - self.weights).max() > 0.2
        if due or self.recorded_uncertainty is None:
            self.recorded_uncertainty = self.uncertainty()
        seen = *running_forecast(confidence, self.recorded_uncertainty), np.exp(self.drift.excess[0])
        done = 1 - before[0], self.rejected[: self.rows].mean(), self.history.alarm is not None
        self.history.record(np.array([self.rows, *seen, *done]))
        self.history.sound(self._trouble(), self.rows)
        # Guesses made under a reading that has lost its credit would otherwise live on in their neighbours.
        self.memory.fade(0.0 if self._falls_back else 1 - abs(before[0] - self.weights[0]))
        self._refresh()

    def _follow_drift(self, values: Array) -> None:
        """A row that a new class has claimed has no soft label, and says nothing of how the others have moved."""
        points, numbers = self.frozen.encoding.points(values), self.frozen.encoding.numbers
        # A missing value stands at the labelled rows' median, which would pass for a drift back to them.
        missing = np.isnan(values[:, numbers])
        np.copyto(points[:, : len(numbers)], self.drift.columns.means[:, : len(numbers)], where=missing)
        if (own := self.soft_labels.any(axis=1)).any():
            self.drift = self.drift.after(points[own], self.soft_labels[own], self.indicators[own], self.reference.axes)

    def _trouble(self) -> str | None:
        def over(reason: str, found: float, limit: float) -> bool:
            return found > limit * (_RECOVERED if self.history.alarm and self.history.alarm.reason == reason else 1)

        usual, guessing = self.frozen.held_out.max(axis=1).mean(), 1 / len(self.shares)
        if self.rows < self.overruled_until:
            return OVERRULED
        limits = [
            (LOST, self.drift.excess.min(), _LOST),
            (UNSURE, usual - self.drift.confidence.max(), max((usual - guessing) / 2, 0.1)),
            (FAR, self.drift.excess.min(), _FAR),
        ]
        return next((limit[0] for limit in limits if over(*limit)), None)

    def _dispute(self, proba: Array, truth: Array, policy: Policy) -> None:
        """Operators mostly correct errors, so only the tracker's errors count: did it or the frozen model cause them?

        An error counts against tracking if the frozen model has that row right, and for it if both are wrong.
        """
        tracked = np.tensordot(self.weights, proba, 1)
        frozen, ours = (truth[np.arange(len(truth)), policy.choose(self._weighed(p))] for p in (proba[0], tracked))
        self.disputes = np.r_[self.disputes, frozen[ours == 0]][-_MOST_DISPUTES:]
        if not judge(1 - self.disputes, self.disputes, caution=-2).kept and len(self.disputes) >= _LEAST_DISPUTES:
            self.disputes, self.overruled_until = self.disputes[:0], self.rows + 2 * len(self.shown)
            self.drift = Drift.none(self.reference)
            self.memory.fade(0.0)
            self.history.sound(OVERRULED, self.rows)

    @property
    def _falls_back(self) -> bool:
        return self.history.alarm is not None and self.history.alarm.fell_back

    @property
    def _excess(self) -> float:
        return float(self.weights @ self.drift.excess)

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self.reference, self.drift, self.shares)

    def _unreadable(self, values: Array) -> Array:
        return self.whole.readability.unreadable(values, self.frozen.usable)

    def _refresh(self) -> None:
        vars(self).pop("_readings", None)

    def _weighed(self, proba: Array) -> Array:
        return proba if self.whole.training.priors is None else normalise(proba * self.shares / self.frozen.shares)

    def _place(self, points: Array) -> Array:
        return self.reference.place(self._readings.steadied(points))

    def _located(self, points: Array) -> tuple[Array, Array]:
        placed = self._place(points)
        return placed, self.reference.squared_distances(placed)

    def _beliefs(self, proba: Array, placed: Array, to_labelled: Array, first_slot: int | None = None) -> Array:
        mixed = self._weighed(np.einsum("r,rik->ik", self.weights, proba))
        return self.memory.consult(placed, to_labelled, mixed, first_slot)

    def _reshared(self, proba: Array) -> Array:
        return proba if self.new_shares is None or self._falls_back else self.new_shares.weigh(proba)

    def _in_context(self, proba: Array, priors: Array | None) -> Array:
        """Under the rows' own priors or else the stream's shares, and given the rows before."""
        found = self._reshared(proba)
        if priors is not None:
            found = np.where(np.isnan(priors[:, :1]), found, under_priors(proba, self.shares, priors))
        return found if self.chain is None else self.chain.follow(found, self.shares)

    def _claimed(
        self, proba: Array, novelty: Array, placed: Array, to_labelled: Array
    ) -> tuple[Array, Array, Array | bool]:
        """Probabilities and novelty after the new classes' claims, and which rows they leave to the others."""
        if self.new_classes is None:
            return proba, novelty, True
        claims = self.new_classes.claims(placed, np.minimum(to_labelled, self.memory.squared_distances(placed)))
        left = np.maximum(1 - claims.sum(axis=1, keepdims=True), 0)
        proba = self._widened(left * proba)
        proba[:, np.searchsorted(self.classes, self.new_classes.classes)] = claims
        return proba, novelty * np.minimum(2 * left[:, 0], 1), left > 0.5

    def _widened(self, proba: Array) -> Array:
        return widened(proba, np.searchsorted(self.classes, self.whole.training.classes), len(self.classes))

    def _shown(self, beliefs: Array) -> Array:
        """Far from the labelled rows a model is surer than it should be, so its probabilities are flattened."""
        return normalise((beliefs * (self.shares > 0)) ** np.exp(-self.flattening * min(max(self._excess, 0), 3)))

    def _novelty(self, distance: Array) -> Array:
        """A stream that lies further out as a whole has moved, which is no reason to reject every row."""
        return self.weights @ distance / (min(np.exp(max(self._excess, 0)), MOST_GROWTH) * self.reference.reach)


def _runs(proba: Array) -> float:
    """How much more often than by chance a row has the class of the one before."""
    decided = proba.argmax(axis=1)
    return float(np.mean(decided == np.roll(decided, 1)) - np.sum((np.bincount(decided) / len(decided)) ** 2))
