"""The rows of a whole field that may be worth asking about, gathered while it is decided."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.field.classifier import FieldClassifier
from fieldwise.jobs.field import FieldRows
from fieldwise.jobs.fingerprints import row_hashes
from fieldwise.teaching.questions import shortlist


@dataclass(frozen=True)
class Shortlist:
    """The `size` most doubtful and the `size` most unfamiliar different rows, however the field is cut into chunks."""

    rows: FieldRows
    figures: Array
    size: int

    @classmethod
    def of(cls, model: FieldClassifier, rows: FieldRows, decisions: dict[str, Array], size: int) -> "Shortlist":
        """An unfamiliar row is always rejected, so the others need no second look."""
        rejected, novelty = decisions["rejected"], np.zeros(len(rows))
        if rejected.any():
            novelty[rejected] = model.novelty(rows.inputs.filter(rejected))
        figures = np.column_stack([1 - decisions["confidence"], novelty, row_hashes(rows.features)])
        return cls(rows, figures, size)._shortened()

    def followed_by(self, later: "Shortlist") -> "Shortlist":
        both = FieldRows.union([self.rows, later.rows]), np.vstack([self.figures, later.figures])
        return Shortlist(*both, self.size)._shortened()

    def moved(self, by: int) -> "Shortlist":
        return replace(self, rows=replace(self.rows, table=replace(self.rows.table, rows=self.rows.table.rows + by)))

    def _shortened(self) -> "Shortlist":
        kept = shortlist(self.figures, 0, self.size)
        return Shortlist(self.rows.take(kept), self.figures[kept], self.size)
