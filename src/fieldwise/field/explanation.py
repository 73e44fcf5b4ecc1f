"""Why each row got its decision: the columns that tell most for it, by occlusion, and the nearest labelled rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.neighbours import nearest
from fieldwise.features.typical import typical_values
from fieldwise.field.model import Model
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.training import FIELD_SAMPLE

_TRIED = 10  # columns of each row, at least. Of more, a linear surrogate picks that many
_RIDGE = 0.1
_NOISE = 1e-4


@dataclass(frozen=True)
class Explainer:
    model: Model
    policy: Policy

    def explain(self, values: Array, n_columns: int, n_neighbours: int) -> dict[str, Array]:
        model, names = self.model, np.array([*self.model.training.columns.names, ""], dtype=object)
        proba = model.proba(values)
        decided = self.policy.choose(proba)
        table = {"decision": model.classes[decided], "confidence": proba[np.arange(len(values)), decided]}
        for rank, (column, effect) in enumerate(zip(*self.telling(values, proba, n_columns), strict=True), 1):
            table |= {f"column_{rank}": names[column], f"value_{rank}": self._described(values, column)}
            table[f"effect_{rank}"] = effect
        for rank, (row, label) in enumerate(zip(*self._nearest(values, n_neighbours), strict=True), 1):
            table |= {f"neighbour_{rank}": row, f"label_{rank}": label}
        return table

    def telling(self, values: Array, proba: Array, n: int) -> tuple[Array, Array]:
        """By rank and row: the column whose typical value lowers the decision's probability most, and by how much.

        Once no other column tells for the decision, the column is -1.
        """
        decided, rows = self.policy.choose(proba), np.arange(len(values))
        tried = self._candidates(values, proba, decided, max(_TRIED, 2 * n))
        effects = np.empty(tried.shape)
        for rank, column in enumerate(tried):
            occluded = np.where(self._column_of == column[:, None], self._typical, values)
            effects[rank] = proba[rows, decided] - self.model.proba(occluded)[rows, decided]
        best = np.argsort(-effects, axis=0, kind="stable")[:n]
        tells = (effects := effects[best, rows]) > _NOISE * proba[rows, decided] * (1 - proba[rows, decided])
        return np.where(tells, tried[best, rows], -1), np.where(tells, effects, 0.0)

    def _candidates(self, values: Array, proba: Array, decided: Array, n: int) -> Array:
        """By rank and row, the columns that a linear surrogate expects to part the decision most from its rivals."""
        firsts = self.model.training.columns.firsts
        if len(firsts) <= n:
            return np.broadcast_to(np.arange(len(firsts))[:, None], (len(firsts), len(values)))
        contrast = np.eye(proba.shape[1])[decided] - proba
        parts = np.add.reduceat(self._unusual(values) * (contrast @ self._slopes.T), firsts, axis=1)
        # A category or a gap has no slope. It is tried if it is not the typical one, unless numbers tell more.
        untypical = (values != self._typical)[:, firsts] & (self._is_code | np.isnan(values))[:, firsts]
        parts = np.where(untypical, np.maximum(parts, np.sort(parts, axis=1)[:, [-n // 2]]), parts)
        return np.argsort(-parts, axis=1, kind="stable")[:, :n].T

    def _unusual(self, values: Array) -> Array:
        """Each number's distance from the typical one, in spreads, and whether each category is another."""
        numbers = np.nan_to_num(np.arcsinh((values - self._typical) / self._spread))
        return np.where(self._is_code, values != self._typical, numbers)

    def _described(self, values: Array, column: Array) -> Array:
        columns, words = self.model.training.columns, np.full(len(values), "", dtype=object)
        for j in np.unique(column[column >= 0]):
            cells, categories = values[column == j, columns.firsts[j]], columns.categories[j]
            if categories is None:
                found = np.where(cells > self._typical[columns.firsts[j]], "high", "low")
            elif categories:
                found = np.array([*map(str, categories), "unknown"])[np.nan_to_num(cells).astype(np.intp)]
            else:
                found = np.full(len(cells), "")
            words[column == j] = np.where(np.isnan(cells), "empty", found)
        return words

    def _nearest(self, values: Array, n: int) -> tuple[Array, Array]:
        """By rank and row, the numbers and labels of the nearest labelled rows."""
        training = self.model.training
        if not len(training.places):
            return np.empty((0, len(values)), np.int64), np.empty((0, len(values)), object)
        places, first = np.unique(training.places, return_index=True)
        anchors = self.model.frozen.encoding.points(self.model.labelled_values[places])
        found = map_rows_in_blocks(lambda some: nearest(self.model.points(some), anchors, n)[0], values).T[:n]
        return training.numbers[first][found], training.classes[training.rows.codes[places]][found]

    @cached_property
    def _slopes(self) -> Array:
        """Values by classes: ridge regression of the log probabilities, solved on the shorter side."""
        inputs, scores = self._unusual(self._sample), np.log(self.model.proba(self._sample) + 1e-6)
        inputs, scores = inputs - inputs.mean(axis=0), scores - scores.mean(axis=0)
        ridge = _RIDGE * len(inputs) * np.eye(min(inputs.shape))
        if len(inputs) < inputs.shape[1]:
            return inputs.T @ scipy.linalg.solve(inputs @ inputs.T + ridge, scores, assume_a="pos")
        return scipy.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ scores, assume_a="pos")

    @cached_property
    def _sample(self) -> Array:
        """Rows of the field or, before there is one, labelled rows."""
        return self.model.sample.values if self.model.sample else self.model.training.rows.values[:FIELD_SAMPLE]

    @cached_property
    def _typical(self) -> Array:
        """A text's or an image's is the mean vector, since the median of each coordinate sides with the majority."""
        typical = typical_values(self._sample, self._is_code)
        for vector in self.model.training.columns.vectors.values():
            if (known := ~np.isnan(self._sample[:, vector.start])).any():
                typical[vector] = self._sample[known, vector].mean(axis=0)
        return typical

    @cached_property
    def _spread(self) -> Array:
        deviations = np.where(self._is_code, 0, np.abs(np.nan_to_num(self._sample - self._typical)))
        spread = np.minimum(deviations, np.quantile(deviations, 0.99, axis=0)).mean(axis=0)
        return np.where(spread > 0, spread, np.inf)

    @cached_property
    def _is_code(self) -> Array:
        return self.model.training.columns.is_text

    @cached_property
    def _column_of(self) -> Array:
        """For each value, the position of the user's column that it comes from."""
        columns = self.model.training.columns
        return np.repeat(np.arange(len(columns.names)), np.diff(columns.firsts, append=columns.width))
