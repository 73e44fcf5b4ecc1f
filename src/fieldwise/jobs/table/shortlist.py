"""The rows of a whole field that may be worth asking about, gathered while it is decided."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.field.predictor import Predictor
from fieldwise.jobs.rows.field import FieldRows
from fieldwise.jobs.rows.fingerprints import row_hashes


@dataclass(frozen=True)
class Shortlist:
    """The `size` most doubtful and the `size` most unfamiliar different rows, however the field is cut into chunks."""

    rows: FieldRows
    figures: Array
    size: int

    @classmethod
    def of(cls, model: Predictor, rows: FieldRows, decisions: pa.Table, size: int) -> "Shortlist":
        """An unfamiliar row is always rejected, so the others need no second look."""
        rejected, doubt = np.asarray(decisions["rejected"]), 1 - np.asarray(decisions["confidence"])
        novelty = np.zeros(len(rows))
        if rejected.any():
            novelty[rejected] = model.novelty(rows.inputs.filter(rejected))
        kept = np.flatnonzero(_highest(doubt, rows.features, size) | (novelty > 1))
        rows = rows.take(kept)
        return cls(rows, np.column_stack([doubt[kept], novelty[kept], row_hashes(rows.features)]), size)._shortened()

    def followed_by(self, later: "Shortlist") -> "Shortlist":
        both = FieldRows.union([self.rows, later.rows]), np.vstack([self.figures, later.figures])
        return Shortlist(*both, self.size)._shortened()

    def moved(self, by: int) -> "Shortlist":
        return replace(self, rows=replace(self.rows, table=replace(self.rows.table, rows=self.rows.table.rows + by)))

    def _shortened(self) -> "Shortlist":
        first = np.unique(self.figures[:, 2], return_index=True)[1]
        doubtful, unfamiliar = (first[np.argsort(-self.figures[first, j], kind="stable")][: self.size] for j in (0, 1))
        kept = np.union1d(doubtful, unfamiliar[self.figures[unfamiliar, 1] > 1])
        return Shortlist(self.rows.take(kept), self.figures[kept], self.size)


def _highest(figures: Array, features: pa.Table, size: int) -> Array:
    """A mask that holds the `size` different rows with the highest figures, and seldom many more."""
    high = figures >= np.sort(figures)[-min(2 * size, len(figures))]
    return high | (len(np.unique(row_hashes(features.filter(high)))) < size)
