"""The estimator for rows that keep arriving."""

from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from fieldwise.adaptation.own_field import is_own_field
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import Classifier, EncoderLike, Frame, LabelsLike, PathLike, PriorsLike, TableLike
from fieldwise.core.inputs.frames import table_like
from fieldwise.core.inputs.labels import read_answers
from fieldwise.core.inputs.options import Costs
from fieldwise.core.inputs.partitions import row_count, sample_positions
from fieldwise.field.base import FieldEstimator
from fieldwise.field.saving import load_stream, save_stream
from fieldwise.forecasting.forecast import LEVEL, Forecast, forecast_decisions
from fieldwise.forecasting.metrics import read_positive
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.teaching.answers import as_classes
from fieldwise.tracking.chain import Chain
from fieldwise.tracking.drift import READINGS
from fieldwise.tracking.history import HISTORY, Alarm
from fieldwise.tracking.inputs import read_row_priors, read_transitions
from fieldwise.tracking.stream import Stream


@dataclass(eq=False, repr=False)
class Tracker(FieldEstimator, ClassifierMixin, BaseEstimator):
    """A classifier that follows a drifting stream without labels, in bounded memory.

    `fit` learns the same frozen model as `FieldClassifier`, from the same tables. `track` then decides the next rows
    of the stream and learns from them. Each decision draws on earlier rows only, so it does not depend on the size of
    the chunks. Nothing else learns from unlabelled rows: `predict` and `decide` leave the tracker as it is.

    Parameters
    ----------
    estimator, priors, costs, reject_cost, max_error, kinds, encoder, unlabelled, random_state
        As for `FieldClassifier`. `max_error` applies to the recent rows.
    transitions : "learn" or matrix, optional
        Makes `track` weigh each row with the one before: the probability of each next class (columns) after each
        class (rows), or "learn" to find that out from the stream.

    Attributes
    ----------
    classes_, costs_, columns_, held_out_accuracy_ : as for `FieldClassifier`.
    rows_ : the number of rows tracked.
    shares_ : the estimated class shares of the last 400 rows.
    readings_ : the weight that each account of the stream has now.
    dropped_ : the columns that have gone empty or stuck, and are not used now.
    alarm_ : None while the tracker has hold. Otherwise why not, and whether it fell back on the frozen model.
    alarms_ : the last hundred alarms.
    history_ : the running forecast over the whole stream, as a record array of at most 1,000 points.

    Notes
    -----
    This is online domain adaptation. The frozen model reads each row as it is and under estimates of the drift, and
    the readings are weighed. With `transitions`, the classes form a hidden Markov chain. docs/method.md has each step.

    Examples
    --------
    A sensor's zero creeps by twice the distance between two classes.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=3200)
    >>> X = rng.normal(size=(3200, 3)) + 3 * y[:, None]
    >>> stream = X[200:] + np.linspace(0, 6, 3000)[:, None]
    >>> tracker = Tracker().fit(X[:200], y[:200])
    >>> tracker.score(stream, y[200:]) < 0.65
    True
    >>> bool(np.mean(tracker.track(stream) == y[200:]) > 0.93)
    True
    """

    _: KW_ONLY
    transitions: Literal["learn"] | ArrayLike | None = None

    def fit(
        self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None, groups: LabelsLike | None = None
    ) -> Self:
        """Learn from the labelled rows, and start a new stream. A sample of any unlabelled rows is tracked first."""
        training, field, costs = self._training(X, y, sample_weight, groups)
        shares, chain = training.rows.shares if training.priors is None else training.priors, None
        if self.transitions is not None:
            chain = Chain.start(read_transitions(self.transitions, training.classes), shares)
        self._follow(Stream.start(Frozen.fit(training), chain), costs, None)
        if field is not None:
            self._stream.track(field, None, self._policy)
        return self

    @overload
    def track(self, X: TableLike, priors: PriorsLike | None = None, *, details: Literal[False] = False) -> Array: ...
    @overload
    def track(self, X: TableLike, priors: PriorsLike | None = None, *, details: bool) -> Frame: ...
    def track(self, X: TableLike, priors: PriorsLike | None = None, *, details: bool = False) -> Array | Frame:
        """Decide the next rows of the stream, and learn from them.

        Parameters
        ----------
        X : the rows, in order.
        priors : each row's own, as `fieldwise.field.context.with_priors` takes them, for the classes of `fit`.
        details : whether to return the table of `decide`.

        Returns
        -------
        Each row's decision, or that table.
        """
        values = self._read(X)
        by_row = None if priors is None else read_row_priors(priors, self._labelled_classes, len(values))
        decisions = self._rejecting_unreadable(self._stream.track(values, by_row, self._policy), values)
        self.columns_.keep_texts(self._stream.held_values())
        return table_like(X, decisions) if details else decisions["decision"]

    def teach(self, X: TableLike, y: LabelsLike) -> Self:
        """Give the true classes of some rows, however late. A label may name a new class; a missing one is skipped.

        Past decisions stay as they are.
        """
        self._require_fitted()
        if not (row_count(y) or row_count(X)):
            return self
        values = self._read(X)
        labels, known = read_answers(y, len(values), self.classes_, self.unlabelled)
        if known.any():
            policy = Policy(self._labelled_classes, self._costs.matrix)
            self._stream.teach(values[known], as_classes(labels, self.classes_), policy)
        return self._follow(self._stream, self._costs, self.note_)

    def predict_proba(self, X: TableLike) -> Array:
        """Each row's class probabilities as things stand, whatever rows come with it."""
        return self._by_parts(lambda values: self._stream.look(values)[0], X)

    def predict(self, X: TableLike) -> Array:
        """Each row's likeliest class or, given `costs`, its cheapest decision. This learns nothing."""
        proba = self.predict_proba(X)
        return self.classes_[self._policy.choose(proba)]

    def decide(self, X: TableLike) -> Frame:
        """Each row's `decision`, `confidence`, whether it is `rejected`, and the `reason`. This learns nothing."""
        return table_like(X, self._decided(lambda values: self._stream.decide(values, self._policy), X))

    def second_look(self) -> Frame:
        """Decide the last 500 rejected rows again, with all that has been learned since. This learns nothing.

        Returns a record array: each one's `row` in the stream, from one, and the columns of `decide`. Rows that have
        been taught are left out.
        """
        policy, (rows, values) = self._policy, self._stream.rejects.held()
        return table_like(None, {"row": rows} | self._rejecting_unreadable(self._stream.decide(values, policy), values))

    def forecast(self, X: TableLike | None = None, *, level: float = LEVEL) -> Forecast:
        """How good the decisions on the last 400 rows are likely to have been. No labels are needed.

        Given rows, it is for `predict` on those, as judged by a copy of the tracker that has tracked a sample of them.
        """
        policy, judge, seed = self._policy, self._stream, self._stream.whole.training.seed
        proba, belief, n_rows = judge.recent, judge.recent, len(judge.recent)
        if X is not None:
            judge, (values, n_rows) = deepcopy(judge), self._sample(X)
            judge.track(values, None, policy)
            proba, belief = self._stream.look(values)[0], judge.look(values)[0]
        decided = policy.choose(proba)
        labelled = self._stream.whole.training.rows.shares
        terms: dict[str, Any] = {
            "level": level,
            "scores": proba,
            "positive": read_positive(None, self.classes_, labelled),
        }
        return forecast_decisions(
            belief, decided, judge.uncertainty(), self.classes_, self.costs_, n_rows, seed, **terms
        )

    def is_own_field(self, X: TableLike) -> bool:
        """Whether these rows could be from where the stream is now. If not, `predict` may be too sure of them."""
        values, _ = self._sample(X)
        return is_own_field(self._stream.frozen, self._stream.window, values)

    def save(self, path: PathLike, note: object = None) -> None:
        """Write the whole state, or nothing. It holds the labelled rows, and recent, taught and rejected ones.

        A `note` of text, numbers, lists, dicts or arrays comes back as `note_`. Keep your place in the stream in it,
        and the two can never disagree.
        """
        self._require_fitted()
        chain, settings = self._stream.chain, self._settings(self._stream.whole.training)
        settings["transitions"] = chain and ("learn" if chain.learns else chain.transitions)
        save_stream(path, self._stream, settings, note)

    @classmethod
    def load(cls, path: PathLike, estimator: Classifier | None = None, encoder: EncoderLike | None = None) -> Self:
        """Carry on from what `save` wrote. `estimator` and `encoder` are as for `fieldwise.load`."""
        (stream, note), settings = load_stream(path, estimator, encoder)
        costs = Costs.read(settings["costs"], stream.whole.training.classes)
        return cls(estimator, **settings)._follow(stream, costs, note)

    @property
    def rows_(self) -> int:
        return self._stream.rows

    @property
    def shares_(self) -> Array:
        return self._stream.recent.mean(axis=0)

    @property
    def readings_(self) -> dict[str, float]:
        return dict(zip(READINGS, self._stream.weights.tolist(), strict=True))

    @property
    def dropped_(self) -> tuple[str, ...]:
        return self._stream.frozen.dropped

    @property
    def alarm_(self) -> Alarm | None:
        return self._stream.history.alarm

    @property
    def alarms_(self) -> tuple[Alarm, ...]:
        return tuple(self._stream.history.alarms)

    @property
    def history_(self) -> Frame:
        row, *figures = self._stream.history.points.T
        return table_like(None, dict(zip(HISTORY, [row.astype(np.int64), *figures], strict=True)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may hand over read-only arrays, and the stream writes to its own."""
        super().__setstate__(deepcopy(state))

    @property
    def _labelled_classes(self) -> Array:
        return self._stream.whole.training.classes

    def _sample(self, X: Any) -> tuple[Array, int]:
        values = self._read(X)
        return values[sample_positions(len(values), FIELD_SAMPLE, self._stream.whole.training.seed)], len(values)

    def _follow(self, stream: Stream, costs: Costs, note: Any) -> Self:
        self._publish(stream.whole, stream.classes, costs)
        self._stream, self.note_ = stream, note
        self.columns_.keep_texts(stream.held_values())
        return self
