"""The full model as the teacher of an exported one, and the real rows that there are to learn from and to test on.

A row here is a model's values, and then the number of the model that decides its source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, ranks_within
from fieldwise.core.inputs.audits import read_audit
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.partitions import is_partitioned, row_count, sample_positions
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.core.network import TESTED
from fieldwise.features.columns import as_table
from fieldwise.field.by_source import OTHERS
from fieldwise.field.model import Model
from fieldwise.field.predictor import FORECAST_SAMPLE, Predictor
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.copies import are_distinctive
from fieldwise.frozen.experts.kernel_ridge import ANCHORS

_WANTED_HELD_OUT = 200  # up to so many, half of the field's rows are held out, and beyond it a third
_MOST_TILT = 7.0  # in log odds


@dataclass(frozen=True)
class RealRows:
    field: Array
    """Those that the student may learn from."""
    labelled: Array
    """With the answered rows. The teacher knows them by heart, so they cannot test the student."""
    held_out: Array
    audited: Array
    truth: Array
    """Rows whose labels neither the teacher nor the student has learned from, and their class positions."""


@dataclass(frozen=True)
class Teacher:
    predictor: Predictor

    @property
    def whole(self) -> Model:
        return self.predictor._sources.whole

    @cached_property
    def sources(self) -> list[str]:
        """Those with a model of their own."""
        return [name for name in self.predictor._sources.own if name != OTHERS]

    @cached_property
    def models(self) -> list[Model]:
        """One for each of those, and last the one for any other source."""
        own = self.predictor._sources.own
        return [*(own[name] for name in self.sources), own.get(OTHERS, self.whole)]

    @cached_property
    def policy(self) -> Policy:
        return self.predictor._policy

    @cached_property
    def stakes(self) -> tuple[Array, Array]:
        """What an error on each class weighs by the policy, and the loss so weighed. The mean error is one."""
        loss, names = self.policy.loss - self.policy.loss.min(axis=1, keepdims=True), self.policy.classes.tolist()
        by_cost = loss.sum(axis=1) / (len(loss) - 1)
        weights = by_cost = np.maximum(by_cost, np.exp(-_MOST_TILT) * (by_cost.max() or 1))
        for cap in (cap for cap in self.policy.caps if cap.changed):
            covered = cap.covers(len(names), names.index(cap.name))
            beyond_costs = cap.threshold - np.log(by_cost[covered].mean() / by_cost[~covered].mean())
            weights = weights * np.exp(covered * np.clip(beyond_costs, 0, _MOST_TILT))
        weights = weights / (self.whole.typical_proba.mean(axis=0) @ weights)
        return weights, loss * (weights / by_cost)[:, None]

    def map(self, function: Callable[[Model, Array], Array], rows: Array) -> Array:
        """A function of a model and some values, for each row by the model of its source."""
        parts = [(model, np.flatnonzero(rows[:, -1] == number)) for number, model in enumerate(self.models)]
        results = np.concatenate([function(model, rows[own, :-1]) for model, own in parts if len(own)])
        return results[np.argsort(np.concatenate([own for _, own in parts]))]

    def read(self, X: Any, groups: Any, positions: Array) -> Array:
        known = self.predictor._groups(X, groups, positions) if self.sources else None
        numbers = -1 if known is None else known.among(self.sources)
        return self._numbered(self.predictor._read_rows(X, positions), numbers)

    def real_rows(self, X: Any, audit: Any, groups: Any, rng: np.random.Generator) -> RealRows:
        """The student is tested on rows of `X` or, without that, of the field sample that the model holds."""
        whole, stored = self.whole, self._stored_field()
        earlier = [batch.answers.values for batch in whole.batches]
        labelled = self._numbered(np.vstack([whole.answers.values, *earlier, whole.training.rows.values]))
        audited, truth, field, more = labelled[:0], np.empty(0, np.intp), stored, stored[:0]
        if X is not None:
            n_rows = row_count(X if is_partitioned(X) else as_table(X))
            positions = sample_positions(n_rows, FORECAST_SAMPLE, whole.training.seed)
            codes = read_audit(audit, None, n_rows, whole.classes, self.predictor.unlabelled)[0]
            given = self.read(X, groups, positions := np.union1d(positions, np.flatnonzero(codes >= 0)))
            is_audited, more = codes[positions] >= 0, stored[~among(stored, given)]
            field, audited, truth = given[~is_audited], given[is_audited], codes[positions][is_audited]

        is_new = partial(_is_new, labelled[are_distinctive(labelled[:, :-1])], whole.answers.keys)
        field, more, fresh = rng.permutation(field[is_new(field)]), more[is_new(more)], is_new(audited)
        audited, truth = audited[fresh], truth[fresh]
        n_held = min(max(len(field) // 3, min(len(field) // 2, _WANTED_HELD_OUT)), TESTED)
        learned, held_out = np.vstack([field[n_held:], more]), np.vstack([field[:n_held], audited])
        if whole.untaught is not None:
            kept = self._numbered(whole.untaught.values)
            new, learned = ~among(kept, audited) & is_new(kept), learned[~among(learned, kept)]
            codes = class_codes(whole.untaught.labels, whole.classes)
            audited, truth = np.vstack([audited, kept[new]]), np.r_[truth, codes[new]]
        return RealRows(learned, labelled, held_out, audited, truth)

    def seeds(self, field: Array, labelled: Array) -> Array:
        """The rows to make synthetic ones from. Labelled rows show the rare classes, unless the field has left them."""
        labelled = labelled[: 2 * ANCHORS if len(self.whole.answers) else ANCHORS]
        familiar = self.map(Model.novelty_of, labelled) <= 1
        return np.vstack([field, labelled[familiar] if len(field) > 1 else labelled])

    def _stored_field(self) -> Array:
        rows = self._numbered(self.whole.answers.values[:0])
        for number, model in enumerate(self.models):
            if model.adaptation is not None:
                own = self._numbered(model.adaptation.field, number)
                rows = np.vstack([rows, own[~among(own, rows)] if model is self.whole else own])
        return rows

    def _numbered(self, values: Array, numbers: Any = -1) -> Array:
        return np.column_stack([values, np.broadcast_to(numbers, len(values)) % len(self.models)])


def _is_new(distinctive: Array, answered: Array, rows: Array) -> Array:
    """The mask of the rows that the teacher did not learn a label from. Of twins, only as many go as were answered."""
    keys = row_keys(rows[:, :-1])
    return (ranks_within(keys) >= occurrences(keys, answered)) & ~among(rows, distinctive)


def among(rows: Array, others: Array) -> Array:
    """The mask of the rows whose values one of the others has."""
    return np.isin(row_keys(rows[:, :-1]), row_keys(others[:, :-1]))
