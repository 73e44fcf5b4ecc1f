"""Decisions whose true classes have become known: their realised metrics, and whom those speak for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from fieldwise.core.arrays import Array
from fieldwise.forecasting.metrics import TITLES, Ranked, of_decisions, of_scores

_BY_CHANCE, _UNEVEN = 0.01, 0.8


@dataclass(frozen=True)
class Scored:
    counts: Array
    """By true class and decision. Two more rows follow: any class that the model does not know, and no label."""
    truth: Array
    scores: Array
    """Of some or all of the labelled rows."""

    @classmethod
    def of(cls, truth: Array, decided: Array, scores: Array) -> "Scored":
        """Classes are positions, with -1 for no label. A row whose scores are NaN counts in no ranking."""
        n_classes, ranked = scores.shape[1], (truth >= 0) & ~np.isnan(scores[:, 0])
        counts = np.bincount(truth % (n_classes + 2) * n_classes + decided, minlength=(n_classes + 2) * n_classes)
        return cls(counts.reshape(-1, n_classes), truth[ranked], scores[ranked])

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        truth, scores = (np.concatenate([getattr(part, name) for part in parts]) for name in ("truth", "scores"))
        return cls(np.sum([part.counts for part in parts], axis=0), truth, scores)

    @property
    def labelled(self) -> Array:
        """How many rows of each decision have a label."""
        return self.counts[:-1].sum(axis=0)

    @property
    def is_complete(self) -> bool:
        return not self.counts[-1].any()

    @property
    def is_selective(self) -> bool:
        """Whether rows of some decisions are clearly less likely to have a label, as refused loans are."""
        if self.is_complete:
            return False
        rows = (every := self.counts.sum(axis=0))[every > 0]
        labelled = self.labelled[every > 0]
        rate = labelled.sum() / rows.sum()
        misfit = np.sum((labelled - rate * rows) ** 2 / (rows * rate * (1 - rate) + 1e-12))
        return bool(
            chdtrc(len(rows) - 1, misfit) < _BY_CHANCE and min(labelled / rows) < _UNEVEN * max(labelled / rows)
        )

    @property
    def has_one_class(self) -> bool:
        """Whether only some rows have a label, and all the same one, as in a list of the defaults alone."""
        return not self.is_complete and np.count_nonzero(self.counts[:-1].sum(axis=1)) == 1

    @property
    def is_representative(self) -> bool:
        """Whether nothing shows the labelled rows to be unlike the others."""
        return not (self.is_selective or self.has_one_class)

    def ranked(self, code: int) -> Ranked:
        return Ranked.of(self.scores[:, code], self.truth == code)

    def metrics(self, costs: Array, positive: int | None) -> dict[str, float]:
        """Of the labelled rows. Unless those are representative, only the means over rows are given.

        A class that the model does not know has the dearest of each decision's errors.
        """
        all_costs = 1 - np.eye(len(costs) + 1)
        all_costs[:, :-1] = np.vstack([costs, costs.max(axis=0)])
        found = of_decisions(np.pad(self.counts[:-1], ((0, 0), (0, 1))), all_costs, positive)
        if not self.is_representative:
            found = {name: found[name] for name in found.keys() & {"accuracy", "cost"}}
        elif len(self.truth):
            found |= of_scores([self.ranked(code) for code in (range(len(costs)) if positive is None else [positive])])
        return {name: float(found[name]) for name in TITLES if np.isfinite(found.get(name, np.nan))}

    def coverage(self, classes: Sequence[str]) -> str:
        """A sentence on whom the metrics cover."""
        n_labelled, rows = self.labelled.sum(), self.counts.sum(axis=0)
        if self.is_complete:
            return f"They cover all {n_labelled:,} rows."
        some = f"They cover {n_labelled:,} of the {rows.sum():,} rows"
        if self.has_one_class:
            some += ", which are all of one class"
        elif self.is_selective:
            rates = self.labelled / np.maximum(rows, 1)
            ends = int(rates.argmax()), int(np.where(rows > 0, rates, 2).argmin())
            most, least = (f"{self.labelled[at]:,} of the {rows[at]:,} decided “{classes[at]}”" for at in ends)
            some += f": {most}, but {least}"
        return f"{some}. They say nothing of the others."
