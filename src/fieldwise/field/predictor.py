"""Apply a fitted model to a table in memory or to each Dask partition, each row by the model of its source.

Nothing here imports scikit-learn, which takes longer than `fieldwise predict` needs for a small file.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.adaptation.diagnosis import Diagnosis
from fieldwise.core.arrays import Array, widened
from fieldwise.core.inputs.aliases import (
    Classifier,
    EncoderLike,
    Frame,
    GroupsLike,
    Label,
    LabelsLike,
    PathLike,
    TableLike,
)
from fieldwise.core.inputs.audits import read_audit
from fieldwise.core.inputs.frames import table_like
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.options import Costs
from fieldwise.core.inputs.partitions import (
    in_memory,
    is_partitioned,
    map_rows,
    partition_sizes,
    sample_positions,
    take_rows,
)
from fieldwise.core.inputs.settings import require_count
from fieldwise.features.columns import as_table
from fieldwise.field.base import FieldEstimator
from fieldwise.field.by_source import SourceModels, audited_sources
from fieldwise.field.caps import with_caps
from fieldwise.field.explanation import Explainer
from fieldwise.field.groups import Groups, by_partition, has_column
from fieldwise.field.guessed.model import GuessedModel
from fieldwise.field.model import Model
from fieldwise.field.readaptation import Readaptations
from fieldwise.field.saving import load_model
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.forecasting.metrics import OF_SCORES, read_metric, read_positive
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.guesses.accuracy import GuessSource

if TYPE_CHECKING:
    from fieldwise.field.tracker import Tracker

FORECAST_SAMPLE = 20_000

Decider: TypeAlias = "Predictor | Tracker"


@dataclass(eq=False, repr=False)
class Predictor(FieldEstimator):
    """The part of `FieldClassifier` that learns nothing: a model for the whole field, and some sources' own."""

    _: KW_ONLY
    max_miss: Mapping[Any, float] | None = None
    max_false_alarms: Mapping[Any, float] | None = None
    metric: str | None = None
    positive: Label | None = None
    guesses: Sequence[str | int] | Mapping[str, str | None] | str | None = None
    descriptions: Mapping[Any, str | None] | Sequence[Any] | None = None

    _model: Model = field(init=False)
    _own: dict[str, Model] = field(init=False)
    groups_column_: str | None = field(init=False)

    def predict_proba(self, X: TableLike, groups: GroupsLike | None = None) -> Array:
        """Each row's class probabilities, whatever rows come with it. A Dask table gives a lazy Dask array."""
        self._require_fitted()
        return self._map(Model.proba, X, groups, np.empty((0, len(self.classes_))))

    def predict(self, X: TableLike, groups: GroupsLike | None = None) -> Array:
        """Each row's likeliest class or, given `costs`, its cheapest decision, or that which serves the `metric`."""
        policy = self._policy
        return self._map(lambda model, values: model.predict(values, policy), X, groups, self.classes_)

    def decide(self, X: TableLike, groups: GroupsLike | None = None) -> Frame:
        """Decide each row, or reject it for review.

        Returns
        -------
        The columns `decision`, `confidence`, `rejected` and `reason`. A frame gives a frame of the same kind with the
        same index, and an array gives a record array.
        """
        policy = self._policy
        return self._tabulate(lambda model, values: model.decide(values, policy), X, groups)

    def explain(self, X: TableLike, columns: int = 3, neighbours: int = 3, groups: GroupsLike | None = None) -> Frame:
        """Each row's decision, the columns that tell most for it, and its nearest labelled rows.

        Parameters
        ----------
        columns, neighbours : how many of each to give.

        Returns
        -------
        A table as from `decide`. `column_1` names the first column, `value_1` says whether it is high or low, and
        `effect_1` is how far the decision's probability falls when it gets a typical value. `neighbour_1` and `label_1`
        are the nearest labelled row.
        """
        require_count("columns", columns, 0)
        require_count("neighbours", neighbours, 0)
        policy = self._policy
        return self._tabulate(
            lambda model, rows: Explainer(model, policy).explain(rows, columns, neighbours), X, groups
        )

    def forecast(
        self,
        X: TableLike,
        audit: LabelsLike | None = None,
        audit_chances: tuple[Array, Array] | ArrayLike | None = None,
        groups: GroupsLike | None = None,
        *,
        level: float = LEVEL,
    ) -> Forecast:
        """How good the decisions on these rows are likely to be. No labels are needed.

        Parameters
        ----------
        X : the field's rows. If they are not from the model's field, a copy is adapted to them to judge by.
        audit : a label for each row of a random sample, and None for the others. With it the intervals hold whatever
            has moved. An audit row that was also taught is scored by a model that never saw its label.
        audit_chances : the pair that `draw_audit` returned, or every row's inclusion probability. By default, equal.
        groups : the result then has a forecast for each of the largest, in `sources`.
        level : how often each interval is meant to hold. By default, 0.9.

        Returns
        -------
        The `metrics`, and each class's share, recall and precision, with intervals.
        """
        positions, values, n_rows = self._sample(X, FORECAST_SAMPLE)
        policy, seed = self._policy, self._model.training.seed
        truth, inclusion = read_audit(audit, audit_chances, n_rows, self.classes_, self.unlabelled)
        if sampled := self._groups(X, groups, positions):
            forecast = self._sources.forecast(values, sampled, policy, n_rows, self._readapted, level)
        else:
            sample = values if n_rows <= FIELD_SAMPLE else self._sample(X, FIELD_SAMPLE)[1]
            forecast = self._model.forecast(values, self._readapted(self._model, sample), policy, n_rows, level)
        if not len(audited := np.flatnonzero(truth >= 0)):
            return forecast
        proba, known = in_memory(self.predict_proba(X, groups)), self._groups(X, groups)
        answered = self._read_rows(X, audited)
        proba[audited] = self._sources.out_of_fold_proba(answered, truth[audited], known and known[audited])
        sources = audited_sources(forecast, known, proba, truth, inclusion, policy, seed) if known else {}
        whole = audited_forecast(forecast, proba, policy.choose(proba), truth, inclusion, self.costs_, seed)
        return replace(whole, sources=sources)

    def is_own_field(self, X: TableLike, groups: GroupsLike | None = None) -> bool:
        """Whether these rows could be from the model's field. If not, it may be too sure of them: `adapt` again."""
        positions, values, _ = self._sample(X, FIELD_SAMPLE)
        return self._sources.knows(values, self._groups(X, groups, positions))

    def novelty(self, X: TableLike, groups: GroupsLike | None = None) -> Array:
        """An out-of-distribution score: the distance to the nearest labelled or taught row. Over one is rejected."""
        return self._map(Model.novelty_of, X, groups, np.empty(0))

    @classmethod
    def load(cls, path: PathLike, estimator: Classifier | None = None, encoder: EncoderLike | None = None) -> Self:
        """The same as `fieldwise.load`."""
        model, own, settings = load_model(path, estimator, encoder)
        column, stored = settings.pop("groups_column", None), settings["costs"]
        costs = Costs.read(
            stored, model.classes if np.shape(stored)[:1] == model.classes.shape else model.training.classes
        )
        classifier = cls(estimator, **settings)
        classifier.groups_column_ = column
        return Predictor._become(classifier, model, costs, own=own)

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

    @property
    def guesses_(self) -> dict[str, GuessSource]:
        self._require_fitted()
        return self._model.sources_of_guesses(None, LEVEL) if isinstance(self._model, GuessedModel) else {}

    @property
    def metric_(self) -> str:
        return read_metric(self.metric, has_costs=self.costs is not None)

    @property
    def _policy(self) -> Policy:
        policy, model, metric = super()._policy, self._model, self.metric_
        if model.is_guessed:  # it may have no label
            shares = model.frozen.training.rows.shares
        else:
            shares = widened(model.training.rows.shares, self._labelled_codes, len(self.classes_))
        policy = replace(policy, caps=model.caps, positive=read_positive(self.positive, self.classes_, shares))
        return policy if self.metric is None or metric in ("cost", *OF_SCORES) else model.aimed(policy, metric)

    def _become(
        self, model: Model, costs: Costs, caps: tuple[Cap, ...] = (), own: dict[str, Model] | None = None
    ) -> Self:
        """The thresholds of any `caps` are set anew. They hold for one model, so no source then has its `own`."""
        frozen, first = model.from_labels, class_codes(model.training.classes, model.classes)
        self._publish(frozen, model.classes, costs)
        self._model, self._labelled_codes = model, first
        loss = self._policy.loss
        self._model = with_caps(model, caps, loss) if caps else model
        self.held_out_ = first[frozen.checked.codes], widened(frozen.held_out, first, len(model.classes))
        self._own, self._readapted = own if own and not caps else {}, Readaptations()
        self.columns_.keep_texts(values for each in (model, *self._own.values()) for values in each.held_values())
        return self

    @property
    def _sources(self) -> SourceModels:
        self._require_fitted()
        return SourceModels(self._model, self._own)

    def _map(
        self,
        function: Callable[[Model, Array], Array],
        X: Any,
        groups: Any,
        like: Array,
        sources: SourceModels | None = None,
    ) -> Any:
        """Apply a function of a model and some values to every row, with the model of that row's source."""
        now, models = self._for(X), sources or self._sources

        def apply(part: Any, given: Any = None) -> Any:
            return now._by_parts(models.applying(function, None if given is None else Groups.read(part, given)), part)

        return map_rows(apply, X, like, self._by_partition(X, groups))

    def _decide_with_proba(self, X: Any) -> tuple[Any, Array]:
        decide = partial(Model.decide, policy=self._policy, with_proba=True)
        columns = self._decided(self._sources.applying(decide, self._groups(X, None)), X)
        proba = columns.pop("proba")
        return table_like(X, columns), proba

    def _tabulate(self, function: Callable[[Model, Array], dict[str, Array]], X: Any, groups: Any) -> Any:
        """Like `_map`, for a function that gives the columns of a table."""
        if not is_partitioned(X):
            return table_like(X, self._decided(self._sources.applying(function, self._groups(X, groups)), X))
        now = self._for(X)

        def table(part: Any, given: Any = None) -> Any:
            return now._tabulate(function, part, given)

        like, beside = table(take_rows(X, np.arange(1))), self._by_partition(X, groups)
        if isinstance(like, np.ndarray):
            return map_rows(table, X, like, beside)

        def tabulated(part: Any, partition_info: Any = None) -> Any:
            return table(part, beside and beside[partition_info["number"]]) if len(part) else like[:0]

        return X.map_partitions(tabulated, meta=like[:0])

    def _named(self, X: Any, groups: Any) -> Any:
        """The groups as given, or else the column that gave them before, if these rows have it."""
        column = self.groups_column_
        return column if groups is None and column is not None and has_column(X, column) else groups

    def _groups(self, X: Any, groups: Any, rows: Array | None = None) -> Groups | None:
        return None if (named := self._named(X, groups)) is None else Groups.read(X, named, rows)

    def _by_partition(self, X: Any, groups: Any) -> list[Any] | None:
        return None if (named := self._named(X, groups)) is None else by_partition(X, named)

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

    def _read_rows(self, X: Any, positions: Array) -> Array:
        return self._read(take_rows(_table(X), positions))


def _table(X: Any) -> Any:
    return X if is_partitioned(X) else as_table(X)
