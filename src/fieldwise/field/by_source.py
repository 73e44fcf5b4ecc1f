"""A field that holds several sources: a model for the whole of it, and one for each source that stands apart."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.own_field import distance_between, is_own_field
from fieldwise.core.arrays import Array
from fieldwise.core.keys import row_keys
from fieldwise.field.groups import Groups
from fieldwise.field.model import Model
from fieldwise.field.readaptation import Readaptations
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.parts import joined
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.frozen.training import FIELD_SAMPLE

LEAST_ROWS, MOST_MODELS, MOST_LISTED = 100, 20, 40
OTHERS = ""  # the name of the model for all sources that have none of their own
_APART = 5.0  # a smaller difference is not worth the rows that a source gives up
_LEAST_AUDITED = 10


@dataclass(frozen=True)
class SourceModels:
    """Each learns from all answers: a site gains more from the answers of the others than their style costs it."""

    whole: Model
    own: dict[str, Model] = field(default_factory=dict)

    def split(self, values: Array, groups: Groups) -> "SourceModels":
        """Adapt to each source in a random sample of the field, where that is of use."""
        own, others, large = {}, np.ones(len(values), bool), self._large(groups)
        models = side_by_side(self.whole.training, [partial(self._own_model, values, rows) for rows in large.values()])
        for (name, rows), model in zip(large.items(), models, strict=True):
            if model:
                own[str(name)], others[rows] = model, False
        if own and others.sum() >= LEAST_ROWS and (model := self._own_model(values, others)):
            own[OTHERS] = model
        return replace(self, own=own)

    def map(self, function: Callable[[Model, Array], Any], values: Array, groups: Groups | None) -> Any:
        """An array or a dict of arrays with one result a row, each from the model of that row's source."""
        if groups is None or not self.own:
            return function(self.whole, values)
        parts = self._parts(groups)
        results = [function(model, values[rows]) for model, rows in parts]
        order = np.argsort(np.concatenate([np.flatnonzero(rows) for _, rows in parts]))
        if isinstance(results[0], dict):
            return {name: np.concatenate([result[name] for result in results])[order] for name in results[0]}
        return np.concatenate(results)[order]

    def applying(self, function: Callable[[Model, Array], Any], groups: Groups | None) -> Callable[[Array], Any]:
        """`map` as a function that is given the values of one run of rows after another."""
        done = 0

        def apply(values: Array) -> Any:
            nonlocal done
            done += len(values)
            return self.map(function, values, groups and groups[done - len(values) : done])

        return apply

    def out_of_fold_proba(self, values: Array, codes: Array, groups: Groups | None) -> Array:
        return self.map(
            lambda model, rows: model.out_of_fold_proba(values[rows], codes[rows]), np.arange(len(codes)), groups
        )

    def points(self, values: Array, groups: Groups | None) -> Array:
        """In the space of the whole field's model. A source that has other columns is placed by that model too."""

        def placed(model: Model, some: Array) -> Array:
            return (model if np.array_equal(model.frozen.usable, self.whole.frozen.usable) else self.whole).points(some)

        return self.map(placed, values, groups)

    def forecast(
        self, values: Array, groups: Groups, policy: Policy, n_rows: int, readapted: Readaptations, level: float
    ) -> Forecast:
        """From a random sample. A large source that is unlike its model's field is judged as a field of its own."""

        def of(model: Model, rows: Array, like: Array) -> Forecast:
            return model.forecast(
                values[rows], readapted(model, values[like][:FIELD_SAMPLE]), policy, round(n_rows * rows.mean()), level
            )

        listed, large, sources, pieces = groups.largest(ENOUGH_ROWS, MOST_LISTED), self._large(groups), {}, []
        for model, rest in self._parts(groups):
            names = [name for name, rows in listed.items() if rest[rows].all()]
            for name in (name for name in names if name in large):
                if not model.is_adapted_to(values[large[name]][:FIELD_SAMPLE]):
                    sources[name], rest = of(model, large[name], large[name]), rest & ~large[name]
                    pieces.append(sources[name])
            pieces += [of(model, rest, rest)] if rest.any() else []
            for name in (name for name in names if name not in sources):
                sources[name] = pieces[-1] if np.array_equal(listed[name], rest) else of(model, listed[name], rest)
        return replace(joined(pieces), rows=n_rows, sources={name: sources[name] for name in listed})

    def questions(self, values: Array, weights: Array, groups: Groups | None, n: int) -> tuple[Array, Array]:
        """Each model asks of its own rows. They take turns in proportion to their expected errors, by Sainte-Laguë."""
        if groups is None or not self.own:
            return self.whole.questions(values, weights, n)
        keys, parts = row_keys(values), self._parts(groups)
        fresh = ~np.isin(keys, self.whole.answers.keys)
        errors = weights * (1 - self.map(Model.proba, values, groups).max(axis=1)) + 1e-12
        due = [(np.arange(len(np.unique(keys[rows & fresh]))) + 0.5) / errors[rows].sum() for _, rows in parts]
        turns = np.repeat(np.arange(len(parts)), list(map(len, due)))[np.argsort(np.concatenate(due))[:n]]
        chosen, gains = np.empty(len(turns), np.intp), np.zeros(len(values))
        for number, (model, rows) in enumerate(parts):
            asked, own_gains = model.questions(values[rows], weights[rows], int((turns == number).sum()))
            chosen[turns == number] = np.flatnonzero(rows)[asked]
            gains[rows] = own_gains * weights[rows].sum() / weights.sum()
        return chosen[np.sort(np.unique(keys[chosen], return_index=True)[1])], gains

    def knows(self, values: Array, groups: Groups | None) -> bool:
        """Whether each model's part of a random sample could be from that model's field."""
        parts = [(self.whole, np.ones(len(values), bool))] if groups is None else self._parts(groups)
        return all(
            is_own_field(model.frozen, model.adaptation.field if model.adaptation else None, values[rows])
            for model, rows in parts
        )

    def _parts(self, groups: Groups) -> list[tuple[Model, Array]]:
        """Each model that decides some of these rows, and their mask."""
        models, which = [*self.own.values(), self.own.get(OTHERS, self.whole)], groups.among(list(self.own))
        return [(models[number], which == number) for number in np.unique(which)]

    def _large(self, groups: Groups) -> dict[Any, Array]:
        # A group that goes with its class differs from the others by that, and realigning it would undo just that.
        return {} if self.whole.training.rows.groups_go_with_classes else groups.largest(LEAST_ROWS, MOST_MODELS)

    def _own_model(self, values: Array, rows: Array) -> Model | None:
        """A model for these rows, if they differ from the other rows."""
        sample, others = values[rows][:FIELD_SAMPLE], values[~rows]
        if len(others) < ENOUGH_ROWS or distance_between(self.whole.frozen, others, sample) < _APART:
            return None
        model = self.whole.adapted_to_part(sample)
        return model if np.array_equal(model.classes, self.whole.classes) else None


def audited_sources(
    forecast: Forecast, groups: Groups, proba: Array, truth: Array, inclusion: Array | None, policy: Policy, seed: int
) -> dict[Any, Forecast]:
    """The sources' forecasts, each with its part of the audit if that is large enough to tell anything."""
    sources, which = dict(forecast.sources), groups.among(list(forecast.sources))
    sampled = (truth >= 0) if inclusion is None else (truth >= 0) & (inclusion < 1)
    for number, (name, source) in enumerate(forecast.sources.items()):
        if sampled[rows := which == number].sum() >= _LEAST_AUDITED:
            own = proba[rows], policy.choose(proba[rows]), truth[rows], None if inclusion is None else inclusion[rows]
            sources[name] = audited_forecast(source, *own, policy.costs, seed)
    return sources
