"""The estimator that does the main job."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from fieldwise.adaptation.diagnosis import Diagnosis
from fieldwise.core.arrays import Array, widened
from fieldwise.core.inputs.audits import read_audit, read_drawn
from fieldwise.core.inputs.frames import index_of, table_of
from fieldwise.core.inputs.labels import class_codes, read_answers
from fieldwise.core.inputs.options import read_costs
from fieldwise.core.inputs.partitions import in_memory, row_count, sample_positions
from fieldwise.core.inputs.settings import require_count
from fieldwise.core.network import WORTH_IMITATING
from fieldwise.field.audit import draw_audit
from fieldwise.field.by_source import SourceModels, audited_sources
from fieldwise.field.caps import cap_options, read_caps, with_caps, with_class_audit
from fieldwise.field.explanation import Explainer
from fieldwise.field.groups import Groups, column_of, without_column
from fieldwise.field.model import Model
from fieldwise.field.routing import Routing
from fieldwise.field.saving import load_model, save_model
from fieldwise.field.suspects import Taught, suspect_labels
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.teaching.answers import Answers, as_classes, hash_ids
from fieldwise.teaching.questions import sample_size
from fieldwise.teaching.screen import shortlist

_FORECAST_SAMPLE = 20_000


@dataclass(eq=False, repr=False)
class FieldClassifier(Routing):
    """`fieldwise.FieldClassifier` without scikit-learn's base classes. The options are described there."""

    _: KW_ONLY
    max_miss: Any = None
    max_false_alarms: Any = None
    _taught = Taught({})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, row_numbers: Any = None) -> Self:
        """Learn from the labelled rows, then adapt to any rows that have no label.

        Rows that share one of `groups`, such as a patient or a device, are never validated against each other. Here
        and in every other method, `groups` has a value for each row or is the name of a column.
        `explain` and `suspect_labels` call each row by its position, or by its whole number in `row_numbers`.
        """
        column = groups if isinstance(groups, str) else None
        if column is not None:
            groups, X = column_of(X, column), without_column(X, column)
        training, field, costs = self._training(X, y, sample_weight, groups)
        caps = read_caps(self.max_miss, self.max_false_alarms, training.classes)
        model = Model.fit(training.numbered(row_numbers))
        model, self.groups_column_ = model if field is None else model.adapted(field), column
        self._taught = Taught({})
        return self._become(model, costs, caps)

    def adapt(self, X: Any, groups: Any = None) -> Self:
        """Learn from unlabelled rows of a field. An earlier batch that was given answers stays, as a source.

        Each large one of `groups` that differs from the others gets a model of its own, and the rest share one.
        """
        sources, n_rows = self._adapted(X, groups)
        if groups is not None:
            self.groups_column_ = groups if isinstance(groups, str) else None
        self._become(sources.whole, self._costs, self.caps_, sources.own)
        return self.distil(X) if n_rows >= WORTH_IMITATING else self

    def distil(self, X: Any) -> Self:
        """Train a small network to decide this field's easy rows, far faster. The others are decided as before.

        `adapt` does this for 400,000 rows or more, and `teach` undoes it. It needs 10,000 rows. It is passed over where
        exact probabilities count, as for costs, rejects and caps, and if sources have models of their own.
        """
        self._require_fitted()
        if not (self._own or self.caps_) and self.costs is self.reject_cost is self.max_error is None:
            self._model = self._model.distilled(self._sample(X, _FORECAST_SAMPLE)[1])
        return self

    def remember(self, earlier: "FieldClassifier") -> Self:
        """Take over the batches and answers of an earlier model, which may have been fitted on other labelled rows."""
        self._require_fitted()
        earlier._require_fitted()
        return self._become(self._model.remembering(earlier._model), self._costs, self.caps_)

    def teach(self, X: Any, y: Any, ids: Any = None, groups: Any = None, *, audit: Any = False) -> Self:
        """Add labels for field rows, keeping the earlier ones. A label may name a new class; a gap is skipped.

        An answer for a row that already has one corrects it. Among rows with the same values, `ids` or else a frame's
        index tell which row is meant; with neither, every answer counts. The models of all sources learn from it.

        Rows that were drawn by lot can assure a cap. Say so with `audit`: True, or each row's chance of being drawn.
        If they were drawn from within a capped class, they only set its threshold.
        """
        self._require_fitted()
        if not (row_count(y) or row_count(X)):
            return self
        values, model = self._read(X), self._model
        labels, known = read_answers(y, len(values), self.classes_, self.unlabelled)
        hashed = hash_ids(names := index_of(X) if ids is None else ids, len(values))
        if not known.any():
            return self
        given = Answers(values[known], as_classes(labels, self.classes_), hashed[known])
        sources = self._sources if model.adaptation else self._adapted(X, groups)[0]
        model = sources.whole
        assert model.adaptation is not None
        if audit is True and (held := with_class_audit(model, given, self.caps_)):
            return self._become(held, self._costs, self.caps_)
        answers = model.answers.adding(given, model.adaptation.field, named=ids is not None)
        audited = model.audit.adding(given.keys, read_drawn(audit, len(values))[known])
        own = {name: each.taught(answers) for name, each in sources.own.items()}
        self._become(replace(model.taught(answers), audit=audited), self._costs, self.caps_, own)
        self._taught = self._taught.adding(values, names)
        return self

    def predict_proba(self, X: Any, groups: Any = None) -> Any:
        """Each row's class probabilities, whatever rows come with it. A Dask table gives a lazy Dask array."""
        self._require_fitted()
        return self._map(Model.proba, X, groups, np.empty((0, len(self.classes_))))

    def predict(self, X: Any, groups: Any = None) -> Any:
        """Each row's likeliest class or, given `costs`, its cheapest decision."""
        policy = self._policy
        return self._map(lambda model, values: model.predict(values, policy), X, groups, self.classes_)

    def decide(self, X: Any, groups: Any = None) -> Any:
        """Each row's `decision`, `confidence`, whether it is `rejected`, and the `reason` for that.

        A frame gives a frame of the same kind with the same index, and an array gives a record array.
        """
        policy = self._policy
        return self._tabulate(lambda model, values: model.decide(values, policy), X, groups)

    def explain(self, X: Any, columns: int = 3, neighbours: int = 3, groups: Any = None) -> Any:
        """Each row's decision, the `columns` that tell most for it, and its nearest labelled rows.

        `column_1` names the first, `value_1` says whether it is high or low, and `effect_1` is how far the decision's
        probability falls when it gets a typical value. `neighbour_1` and `label_1` are the nearest labelled row.
        """
        require_count("columns", columns, 0)
        require_count("neighbours", neighbours, 0)
        policy = self._policy
        return self._tabulate(
            lambda model, rows: Explainer(model, policy).explain(rows, columns, neighbours), X, groups
        )

    def suspect_labels(self) -> Any:
        """The labelled rows and answers for which another class is `likelier` than their `label`, the worst first.

        Where classes overlap, many are just hard rows. `firm` marks those that the other rows firmly contradict.
        """
        self._require_fitted()
        return table_of(self.columns_.library, suspect_labels(self._model, self._taught))

    def forecast(self, X: Any, audit: Any = None, audit_chances: Any = None, groups: Any = None) -> Forecast:
        """How good the decisions on these rows are likely to be. No labels are needed.

        `audit` has a label for each row that was drawn at random, and None for the others; with it the intervals
        hold whatever has moved. If the rows were not all equally likely, `audit_chances` is the pair that `draw_audit`
        returned, or has a chance for every row.
        An audit row that was also taught is scored by a model that never saw its label.
        With `groups`, the result also has a forecast for each of the largest `sources`.
        """
        positions, values, n_rows = self._sample(X, _FORECAST_SAMPLE)
        policy, seed = self._policy, self._model.training.seed
        truth, chances = read_audit(audit, audit_chances, n_rows, self.classes_, self.unlabelled)
        if sampled := self._groups(X, groups, positions):
            forecast = self._sources.forecast(values, sampled, policy, n_rows)
        else:
            sample = values if n_rows <= FIELD_SAMPLE else self._sample(X, FIELD_SAMPLE)[1]
            forecast = self._model.forecast(values, sample, policy, n_rows)
        if not len(audited := np.flatnonzero(truth >= 0)):
            return forecast
        proba, known = in_memory(self.predict_proba(X, groups)), self._groups(X, groups)
        answered = self._read_rows(X, audited)
        proba[audited] = self._sources.blind_proba(answered, truth[audited], known and known[audited])
        sources = audited_sources(forecast, known, proba, truth, chances, policy, seed) if known else {}
        whole = audited_forecast(forecast, proba, policy.choose(proba), truth, chances, self.costs_, seed)
        return replace(whole, sources=sources)

    def is_own_field(self, X: Any, groups: Any = None) -> bool:
        """Whether these rows could be from the model's field. If not, it may be too sure of them: `adapt` again."""
        positions, values, _ = self._sample(X, FIELD_SAMPLE)
        return self._sources.knows(values, self._groups(X, groups, positions))

    def novelty(self, X: Any, groups: Any = None) -> Any:
        """How far each row lies from the nearest labelled or taught row. `decide` rejects those over one."""
        return self._map(Model.novelty_of, X, groups, np.empty(0))

    def ask(self, X: Any, n: int = 10, groups: Any = None) -> Array:
        """The positions of the `n` rows most worth labelling, the best first.

        No two have the same values, and none has those of a taught row, so there may be fewer than `n`. They are a
        biased sample, so they can never serve as an audit.
        """
        return self._questions(X, n, groups)[0]

    def expected_gain(self, X: Any, n: int = 30, groups: Any = None) -> float:
        """About how much accuracy the labels of the next `n` asked rows would add on the other rows."""
        return self._questions(X, n, groups)[1]()

    def draw_audit(self, X: Any, n: int, exclude: Any = None, groups: Any = None) -> tuple[Array, Array]:
        """Draw `n` rows by lot, so that rare decisions get checked too. Return their positions and their chances."""
        require_count("n", n, 0)
        decided = class_codes(in_memory(self.predict(X, groups)), self.classes_)
        rng = np.random.default_rng([self._model.training.seed, len(self._model.answers)])
        return draw_audit(decided, n, rng, exclude)

    def embed(self, X: Any, corrected: bool = True, groups: Any = None) -> Array:
        """The rows as points in the model's own space, with or without the correction for the field's drift."""
        values = self._read(X)
        if not corrected:
            return self._model.frozen.encoding.points(values)
        return self._sources.points(values, self._groups(X, groups))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `fieldwise.load`. The file holds the labelled and taught rows and a field sample."""
        self._require_fitted()
        settings = self._settings(self._model.training) | cap_options(self.caps_)
        save_model(path, self._model, settings | {"groups_column": self.groups_column_}, self._own)

    @classmethod
    def load(cls, path: str | os.PathLike[str], estimator: Any = None, encoder: Any = None) -> Self:
        """The same as `fieldwise.load`."""
        model, own, settings = load_model(path, estimator, encoder)
        costs, column = read_costs(settings["costs"], model.training.classes), settings.pop("groups_column", None)
        classifier = cls(estimator, **settings)
        classifier.groups_column_ = column
        return classifier._become(model, costs, own=own)

    @property
    def caps_(self) -> tuple[Cap, ...]:
        self._require_fitted()
        return self._model.caps

    @property
    def diagnosis_(self) -> Diagnosis:
        if "_model" not in vars(self) or self._model.adaptation is None:
            raise AttributeError("There is no diagnosis until the model has been adapted to a field.")
        return self._model.diagnosis

    @property
    def sources_(self) -> dict[str, Diagnosis]:
        return {name: model.diagnosis for name, model in self._sources.own.items() if name}

    def _questions(self, X: Any, n: int, groups: Any) -> tuple[Array, Callable[[], float]]:
        """The rows to ask about, and a function that gives their expected gain."""
        require_count("n", n, 0)
        _, field, n_rows = self._sample(X, FIELD_SAMPLE)
        by_source = self._sources.own and self._named(X, groups) is not None
        sources = self._sources if by_source else SourceModels(self._model.suited_to(field))
        positions, weights = self._askable(X, n_rows, n, groups, sources)
        values = self._read_rows(X, positions)
        if not len(readable := np.flatnonzero(~self.columns_.unreadable(values))):
            return readable, lambda: 0.0
        values, known = values[readable], self._groups(X, groups, positions[readable])
        chosen, gains = sources.questions(values, weights[readable], known, n)
        return positions[readable[chosen]], lambda: float(gains @ (1 - sources.map(Model.proba, values, known).max(1)))

    def _askable(self, X: Any, n_rows: int, n: int, groups: Any, sources: SourceModels) -> tuple[Array, Array]:
        """The positions and weights of a random sample, new in each round, and of the most promising other rows."""
        n_answers = len(sources.whole.answers)
        size = FIELD_SAMPLE if sources.own else sample_size(n_answers, n)
        positions = sample_positions(n_rows, size, self._model.training.seed + n_answers)
        if n_rows == len(positions):
            return positions, np.ones(n_rows)
        figures = in_memory(self._map(Model.interest, X, groups, np.empty((0, 3)), sources))
        others = np.setdiff1d(shortlist(figures, n, size // 8), positions)
        return np.r_[positions, others], np.r_[np.ones(size), np.full(len(others), size / n_rows)]

    @property
    def _caps(self) -> tuple[Cap, ...]:
        return self._model.caps

    def _become(
        self, model: Model, costs: Array, caps: tuple[Cap, ...] = (), own: dict[str, Model] | None = None
    ) -> Self:
        """The thresholds of any `caps` are set anew. They hold for one model, so no source then has its `own`."""
        frozen, first = model.from_labels, class_codes(model.training.classes, model.classes)
        self._publish(frozen, model.classes, costs)
        self._model = with_caps(model, caps, self.costs_) if caps else model
        self.held_out_ = first[frozen.checked.codes], widened(frozen.held_out, first, len(model.classes))
        self._own = own if own and not caps else {}
        self.columns_.keep_texts((model, *self._own.values()))
        return self

    def _adapted(self, X: Any, groups: Any) -> tuple[SourceModels, int]:
        """The models for a field, and its number of rows."""
        _, field, n_rows = self._sample(X, FIELD_SAMPLE)
        if self._named(X, groups) is None or self.caps_:
            return SourceModels(self._model.adapted(field)), n_rows
        positions, values, _ = self._sample(X, _FORECAST_SAMPLE)
        known = Groups.read(X, self._named(X, groups), positions)
        return SourceModels(self._model.adapted(field)).split(values, known), n_rows
