"""Runs of values that mean something only together: the vector of a text or an image, or a user's own embedding."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.columns import Columns

VARIANCE = 16.0
"""In a distance between points, a vector counts as much as this many number columns."""
_LEAST_WIDTH = 32
_LOOKED_AT = 200
_LENGTH_ERROR = 0.01
_SMOOTH = 0.2


@dataclass(frozen=True)
class Vector:
    """Centred and scaled as a whole. A few labelled rows cannot tell the spread of each value, and need not."""

    start: int
    centre: Array
    scale: Array

    @classmethod
    def learn(cls, values: Array, span: slice, evenness: float = 0.0) -> "Vector | None":
        """None if the rows do not differ. `evenness` raises values that vary little, as IDF does rare words."""
        rows = values[:, span].clip(-1, 1)
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(rows) < 2 or not np.ptp(rows, axis=0).any():
            return None
        variances = rows.var(axis=0, ddof=1)
        scale = (variances + 0.1 * variances.mean() + 1e-200) ** (evenness / 2)
        return cls(span.start, rows.mean(axis=0), scale * np.sqrt((variances / scale**2).sum() / VARIANCE + 1e-12))

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.centre))

    def filled(self, values: Array) -> Array:
        own = values[:, self.span]
        return np.where(np.isnan(own), self.centre, own)

    def points(self, values: Array) -> Array:
        """A missing one lies at the centre. No value of a unit vector exceeds one, so an outlier is clipped there."""
        points = values[:, self.span].clip(-1, 1)
        points -= self.centre
        points /= self.scale
        points[np.isnan(points)] = 0.0
        return points


def find_vectors(columns: Columns, values: Array, usable: Array) -> list[slice]:
    """The vectors of texts and images, and each run of number columns that holds a whole embedding."""
    embeddings = (
        run for run in _numbered_runs(columns) if usable[run].all() and _is_embedding(values[:_LOOKED_AT, run])
    )
    return sorted([*columns.vectors.values(), *embeddings], key=lambda span: span.start)


def _numbered_runs(columns: Columns) -> Iterator[slice]:
    """Neighbouring number columns whose names differ only in their digits, such as e0 to e383."""
    stems = (
        name.rstrip("0123456789") if categories is None else None
        for name, categories in zip(columns.names, columns.categories, strict=True)
    )
    for stem, run in groupby(zip(stems, columns.spans.values(), strict=True), key=lambda pair: pair[0]):
        spans = [span for _, span in run]
        if stem is not None and len(spans) >= _LEAST_WIDTH:
            yield slice(spans[0].start, spans[-1].stop)


def _is_embedding(rows: Array) -> bool:
    """Whether rows have length one and vary in many columns, and not smoothly as spectra and pixels do."""
    rows = rows[np.nan_to_num(rows).any(axis=1)].clip(-2, 2)
    if len(rows) < 2 or not (np.abs(np.linalg.norm(rows, axis=1) - 1) < _LENGTH_ERROR).all():
        return False
    centred = rows - rows.mean(axis=0)
    variances, with_next = (centred**2).sum(axis=0), np.vdot(centred[:, 1:], centred[:, :-1])
    are_flags = np.isin(rows, (0, 1)).all()
    is_wide = variances.sum() ** 2 > _LEAST_WIDTH * variances @ variances
    return bool(is_wide and with_next < _SMOOTH * variances.sum() and not are_flags)
