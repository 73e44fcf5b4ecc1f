"""How the field differs from the labelled rows, before anything is corrected."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.adaptation.column_shift import ColumnShift
from fieldwise.adaptation.comparison import COMPARED_ROWS, ENOUGH_ROWS, ShiftTest, View
from fieldwise.adaptation.shares import ShareEstimate, estimate_shares
from fieldwise.core.arrays import Array
from fieldwise.frozen.pool import Frozen
from fieldwise.meta.evidence import SHARES_GIVEN, log_ratio

_PLENTY = 100  # labelled rows a class
_MOVED_MISFIT = 0.8
_MOVED_STANDARD_ERRORS = 5.0


@dataclass(frozen=True)
class Shift:
    """What the test found in a random sample of the field. The corrections start from this."""

    field: Array
    view: View
    """Of the rows as they are."""
    on_vectors: bool
    """Whether the frozen model's decisions rest mainly on vectors."""
    suggested_shares: Array | None = None
    """If the field is known to be a new source, the shares that the labelled sources suggest for it."""

    @classmethod
    def find(cls, test: ShiftTest, field: Array, suggested_shares: Array | None = None) -> "Shift":
        # Sources are compared by their candidates, so all of them must get the same ones.
        frozen, is_source = test.frozen, suggested_shares is not None
        on_vectors = bool(frozen.encoding.vectors) and (is_source or frozen.rests_on_vectors(field[:COMPARED_ROWS]))
        return cls(field, View.of(test, field), on_vectors, suggested_shares)

    @property
    def test(self) -> ShiftTest:
        return self.view.test

    @property
    def frozen(self) -> Frozen:
        return self.test.frozen

    @property
    def enough(self) -> bool:
        return len(self.field) >= ENOUGH_ROWS

    @property
    def expected_shares(self) -> Array:
        """The given ones, or else those of the labelled rows."""
        return self.frozen.shares if (priors := self.frozen.training.priors) is None else priors

    @cached_property
    def shares(self) -> ShareEstimate | None:
        """The field's class shares, if they are not known and there are rows enough to estimate them."""
        if not self.enough or self.frozen.training.priors is not None:
            return None
        known = self.test.held_out, self.test.labelled.members
        return estimate_shares(self.view.proba, *known, self.view.mismatch.misfit, on_vectors=self.on_vectors)

    @cached_property
    def columns(self) -> ColumnShift:
        frozen, known = self.frozen, (self.test.labelled, self.test.points)
        return ColumnShift.estimate(frozen.encoding, *known, self.field, self.view.points, frozen.training.priors)

    @property
    def moved(self) -> bool:
        """Whether no mixture of the labelled classes explains the field: as a whole, row by row, or in a column."""
        far = self.view.distance.excess > _MOVED_STANDARD_ERRORS * self.view.distance.standard_error
        return self.view.mismatch.misfit > _MOVED_MISFIT or far or self._cannot_be_a_part

    @property
    def among_labelled(self) -> bool:
        """Whether the rows lie where labelled rows do, like a part of the same population."""
        return self.view.distance.local_excess < 0 and not self._cannot_be_a_part

    @property
    def plainly_unmoved(self) -> bool:
        """Whether there are labels enough to show any change that matters, and none shows.

        A user's own estimator may still gain from the field's clusters, however many labels it has.
        """
        frozen = self.frozen
        plenty = frozen.training.estimator is None and len(frozen.checked) >= _PLENTY * len(frozen.shares)
        return plenty and not self.moved and not (self.shares and self.shares.changed > 0.5)

    @property
    def features(self) -> dict[str, Any]:
        """For the meta-model: what holds for the field as a whole."""
        frozen, encoding, usual = self.frozen, self.frozen.encoding, self.test.labelled.shares
        weights, rows = frozen.weights, frozen.training.rows
        features = self.columns.features | {
            "columns: shares": log_ratio(self.columns.shares, usual),
            "columns: share change": np.abs(self.columns.shares - usual).sum() / 2,
            SHARES_GIVEN: frozen.training.priors is not None,
            "moved": self.moved,
            "among labelled": self.among_labelled,
            "on vectors": self.on_vectors,
            "columns": np.log(encoding.width),
            "share of numbers": len(encoding.numbers) / encoding.width,
            "columns lost": np.sqrt(np.mean(~frozen.usable)),
            "own estimator": frozen.training.estimator is not None,
            "pool weight": np.log(weights.sum() + 0.1),
            "first expert's weight": weights[0] / (weights.sum() + 0.1),
            "weight of the shares": frozen.prior_weight,
            "grouped": rows.groups is not None,
            "groups go with classes": rows.groups_go_with_classes,
        }
        if frozen.training.priors is not None:
            features["given shares"] = log_ratio(frozen.training.priors, usual)
        if self.suggested_shares is not None:
            features["sources: suggested shares"] = log_ratio(self.suggested_shares, usual)
        return features | (self.shares.features if self.shares else {})

    @property
    def _cannot_be_a_part(self) -> bool:
        return self.suggested_shares is not None or (self.enough and self.columns.rescaled)
