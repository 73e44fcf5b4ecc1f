"""The estimator that does the main job."""

import os
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fieldwise.adaptation.diagnosis import Diagnosis
from fieldwise.core.arrays import Array, widened
from fieldwise.core.compiled import map_rows_in_blocks
from fieldwise.core.labels import class_codes
from fieldwise.core.options import read_costs
from fieldwise.core.partitions import in_memory, is_partitioned, map_rows, partition_sizes, sample_positions, take_rows
from fieldwise.core.settings import require_count
from fieldwise.features.columns import as_table
from fieldwise.field.audit import draw_audit, read_audit, read_drawn
from fieldwise.field.base import FieldEstimator
from fieldwise.field.caps import cap_options, read_caps, with_caps
from fieldwise.field.frames import index_of, table_like
from fieldwise.field.model import Model
from fieldwise.field.saving import load_model, save_model
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.teaching.answers import Answers, as_classes, hash_ids, read_answers
from fieldwise.teaching.questions import shortlist

_FORECAST_SAMPLE = 20_000


@dataclass(eq=False, repr=False)
class FieldClassifier(FieldEstimator):
    """A classifier that adapts to unlabelled rows from the field, and forecasts its errors there.

    `fit` learns a frozen model from labelled rows. `adapt` diagnoses how a field differs from them, and corrects
    for that as far as the evidence goes. Tables may be arrays or pandas, Polars, Arrow or Dask frames, with text
    columns and gaps. Nothing needs tuning.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        Takes the place of the built-in experts.
    priors : mapping or sequence, optional
        The field's class shares, if they are known.
    costs : matrix or mapping from (true, decided) pairs, optional
        True classes are rows. Each decision is the one with the least expected cost.
    reject_cost : float, optional
        The cost of a review. `decide` rejects a row whose decision is expected to cost more.
    max_error : float, optional
        `decide` rejects the least confident rows until the others are forecast to err at most this often.
    max_miss, max_false_alarms : mapping from class to rate, optional
        Decisions lean as far as it takes to miss at most that share of the class, or to take at most that share of the
        other rows for it, with 90% confidence.
    kinds : mapping, optional
        The kind of some columns, by name, in place of what their cells suggest: "number", "category", "duration",
        "timestamp", "text" or "image".
    encoder : str or path, optional
        What turns free text or images into vectors: a name on the Hugging Face hub, a folder, or "ngrams".
    unlabelled : label or None, default="auto"
        A value of `y` that means "no label", besides None, NaN and blank text.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : the sorted classes, with any that `teach` has added.
    costs_ : the cost matrix in that order.
    caps_ : for each cap, whether it is `assured` in the field, on what basis, and what it costs.
    columns_ : the feature columns, and why any others were left out.
    diagnosis_ : after `adapt`, what moved, what was done about it and on what evidence.
    held_out_ : the class positions of labelled rows, and their probabilities from cross-validation.
    held_out_accuracy_ : the accuracy of those probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = FieldClassifier().fit(X[:30], y[:30])
    >>> frozen = model.score(X[30:], y[30:])
    >>> model.adapt(X[30:]).score(X[30:], y[30:]) > frozen + 0.03
    True
    """

    _: KW_ONLY
    max_miss: Any = None
    max_false_alarms: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from the labelled rows, then adapt to any rows that have no label.

        Rows that share one of `groups`, such as a patient or a device, are never validated against each other.
        """
        training, field, costs = self._training(X, y, sample_weight, groups)
        caps, model = read_caps(self.max_miss, self.max_false_alarms, training.classes), Model.fit(training)
        return self._become(model if field is None else model.adapted(field), costs, caps)

    def adapt(self, X: Any) -> Self:
        """Learn from unlabelled rows of a field. An earlier batch that was given answers stays, as a source."""
        field = self._sample(X, FIELD_SAMPLE)[1]
        return self._become(self._model.adapted(field), self._costs, self.caps_)

    def remember(self, earlier: "FieldClassifier") -> Self:
        """Take over the batches and answers of an earlier model, which may have been fitted on other labelled rows."""
        self._require_fitted()
        earlier._require_fitted()
        return self._become(self._model.remembering(earlier._model), self._costs, self.caps_)

    def teach(self, X: Any, y: Any, ids: Any = None, *, audit: Any = False) -> Self:
        """Add labels for field rows, keeping the earlier ones. A label may name a new class; a gap is skipped.

        An answer for a row that already has one corrects it. Among rows with the same values, `ids` or else a frame's
        index tell which row is meant; with neither, every answer counts.

        Rows that were drawn by lot can assure a cap. Say so with `audit`: True, or each row's chance of being drawn.
        """
        values, model = self._read(X), self._model
        labels, known = read_answers(y, len(values), self.classes_, self.unlabelled)
        hashed = hash_ids(index_of(X) if ids is None else ids, len(values))
        if not known.any():
            return self
        given = Answers(values[known], as_classes(labels, self.classes_), hashed[known])
        model = model if model.adaptation else model.adapted(self._sample(X, FIELD_SAMPLE)[1])
        assert model.adaptation is not None
        answers = model.answers.adding(given, model.adaptation.field, named=ids is not None)
        audited = model.audit.adding(given.keys, read_drawn(audit, len(values))[known])
        return self._become(replace(model.taught(answers), audit=audited), self._costs, self.caps_)

    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, whatever rows come with it. A Dask table gives a lazy Dask array."""
        now = self._for(X)
        return map_rows(lambda part: now._by_parts(now._model.proba, part), X, np.empty((0, len(self.classes_))))

    def predict(self, X: Any) -> Any:
        """Each row's likeliest class or, given `costs`, its cheapest decision."""
        now, policy = self._for(X), self._policy

        def decisions(values: Array) -> Array:
            return now.classes_[policy.choose(now._model.proba(values))]

        return map_rows(lambda part: now._by_parts(partial(map_rows_in_blocks, decisions), part), X, now.classes_)

    def decide(self, X: Any) -> Any:
        """Each row's `decision`, `confidence`, whether it is `rejected`, and the `reason` for that.

        A frame gives a frame of the same kind with the same index, and an array gives a record array.
        """
        now = self._for(X)
        if not is_partitioned(X):
            return table_like(X, self._decided(partial(self._model.decide, policy=self._policy), X))
        like = now.decide(take_rows(X, np.arange(1)))
        if isinstance(like, np.ndarray):
            return map_rows(now.decide, X, like)
        return X.map_partitions(lambda part: now.decide(part) if len(part) else like[:0], meta=like[:0])

    def forecast(self, X: Any, audit: Any = None, audit_chances: Any = None) -> Forecast:
        """How good the decisions on these rows are likely to be. No labels are needed.

        `audit` has a label for each row that was drawn at random, and None for the others; with it the intervals
        hold whatever has moved. If the rows were not all equally likely, `audit_chances` is the pair that `draw_audit`
        returned, or has a chance for every row.
        An audit row that was also taught is scored by a model that never saw its label.
        """
        _, values, n_rows = self._sample(X, _FORECAST_SAMPLE)
        sample = values if n_rows <= FIELD_SAMPLE else self._sample(X, FIELD_SAMPLE)[1]
        model, policy = self._model, self._policy
        truth, chances = read_audit(audit, audit_chances, n_rows, self.classes_, self.unlabelled)
        forecast = model.forecast(values, sample, policy, n_rows)
        if not len(audited := np.flatnonzero(truth >= 0)):
            return forecast
        proba = in_memory(self.predict_proba(X))
        proba[audited] = model.blind_proba(self._read(take_rows(_table(X), audited)), truth[audited])
        return audited_forecast(forecast, proba, policy.choose(proba), truth, chances, self.costs_, model.training.seed)

    def ask(self, X: Any, n: int = 10) -> Array:
        """The positions of the `n` rows most worth labelling, the best first.

        No two have the same values, and none has those of a taught row, so there may be fewer than `n`. They are a
        biased sample, so they can never serve as an audit.
        """
        return self._questions(X, n)[0]

    def expected_gain(self, X: Any, n: int = 30) -> float:
        """About how much accuracy the labels of the next `n` asked rows would add on the other rows."""
        return self._questions(X, n)[1]

    def draw_audit(self, X: Any, n: int, exclude: Any = None) -> tuple[Array, Array]:
        """Draw `n` rows by lot, so that rare decisions get checked too. Return their positions and their chances."""
        require_count("n", n, 0)
        decided = class_codes(in_memory(self.predict(X)), self.classes_)
        rng = np.random.default_rng([self._model.training.seed, len(self._model.answers)])
        return draw_audit(decided, n, rng, exclude)

    def embed(self, X: Any, corrected: bool = True) -> Array:
        """The rows as points in the model's own space, with or without the correction for the field's drift."""
        values = self._read(X)
        return self._model.points(values) if corrected else self._model.frozen.encoding.points(values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `fieldwise.load`. The file holds the labelled and taught rows and a field sample."""
        self._require_fitted()
        save_model(path, self._model, self._settings(self._model.training) | cap_options(self.caps_))

    def set_params(self, **params: Any) -> Self:
        """A fitted model follows new caps at once."""
        if self.__sklearn_is_fitted__() and params.keys() & {"max_miss", "max_false_alarms"}:
            misses, alarms = (params.get(name, getattr(self, name)) for name in ("max_miss", "max_false_alarms"))
            self._become(replace(self._model, caps=()), self._costs, read_caps(misses, alarms, self.classes_))
        return super().set_params(**params)

    @property
    def caps_(self) -> tuple[Cap, ...]:
        self._require_fitted()
        return self._model.caps

    @property
    def diagnosis_(self) -> Diagnosis:
        if "_model" not in vars(self) or self._model.adaptation is None:
            raise AttributeError("There is no diagnosis until the model has been adapted to a field.")
        return self._model.diagnosis

    def _questions(self, X: Any, n: int) -> tuple[Array, float]:
        """Choose among a random sample, which stands for the field, and the most promising of all the other rows."""
        require_count("n", n, 0)
        positions, values, n_rows = self._sample(X, FIELD_SAMPLE)
        model, weights = self._model.suited_to(values), np.ones(len(values))
        if n_rows > len(values):
            figures = in_memory(map_rows(lambda part: self._by_parts(model.interest, part), X, np.empty((0, 3))))
            others = np.setdiff1d(shortlist(figures, n), positions)
            if len(others):
                positions, weights = (
                    np.r_[positions, others],
                    np.r_[weights, np.full(len(others), len(values) / n_rows)],
                )
                values = np.vstack([values, self._read(take_rows(_table(X), others))])
        if not len(readable := np.flatnonzero(~self.columns_.unreadable(values))):
            return readable, 0.0
        chosen, gain = model.questions(values[readable], weights[readable], n)
        return positions[readable[chosen]], gain

    @property
    def _policy(self) -> Policy:
        return replace(super()._policy, caps=self._model.caps)

    def _become(self, model: Model, costs: Array, caps: tuple[Cap, ...] = ()) -> Self:
        """The thresholds of any `caps` are set anew."""
        frozen, first = model.from_labels, class_codes(model.training.classes, model.classes)
        self._publish(frozen, model.classes, costs)
        self._model = with_caps(model, caps, self.costs_) if caps else model
        self.held_out_ = first[frozen.checked.codes], widened(frozen.held_out, first, len(model.classes))
        self.columns_.keep_texts(model)
        return self

    def _for(self, X: Any) -> Self:
        """The model to apply to `X`. Dask applies it later, by when this one may have learned more."""
        self._require_fitted()
        return copy(self) if is_partitioned(X) else self

    def _sample(self, X: Any, size: int) -> tuple[Array, Array, int]:
        """A random sample's positions and values, and the number of rows that it was drawn from."""
        self._require_fitted()
        sizes = partition_sizes(table := _table(X))
        positions = sample_positions(sum(sizes), size, self._model.training.seed)
        return positions, self._read(take_rows(table, positions, sizes)), sum(sizes)


def load(path: str | os.PathLike[str], estimator: Any = None, encoder: Any = None) -> FieldClassifier:
    """Open a model that `save` wrote. If it was made with your own `estimator`, pass that again: it is refitted.

    `encoder` is a folder with a copy of its pretrained encoder, where that cannot be had from its first place.
    """
    model, settings = load_model(path, estimator, encoder)
    return FieldClassifier(estimator, **settings)._become(model, read_costs(settings["costs"], model.training.classes))


def _table(X: Any) -> Any:
    return X if is_partitioned(X) else as_table(X)
