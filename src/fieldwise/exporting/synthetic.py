"""Rows like the real ones, for the teacher to label: MUNGE, of Bucila, Caruana and Niculescu-Mizil (2006)."""

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.neighbours import nearest
from fieldwise.exporting.teacher import Teacher
from fieldwise.features.encoding import Encoding
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.kinds.raw_text import RawText
from fieldwise.field.model import Model

_NEIGHBOURS, _STRANGERS, _SEARCHED = 10, 0.1, 3000
_MOST_SWAPPED, _MOST_NOISE = 0.6, 0.7
_LEVELS = 12  # a column with no more values than this gets none between them
_MISSING, _UNKNOWN, _OUTLYING, _ELSEWHERE = 0.06, 0.02, 0.03, 0.03  # shares of the rows


class Munge:
    """Each row takes some cells from a neighbour, and its numbers move by about as much as the two differ."""

    def __init__(self, teacher: Teacher, seeds: Array, rng: np.random.Generator) -> None:
        self._teacher, self._rng, self._columns = teacher, rng, teacher.whole.training.columns
        self._seeds = seeds = rng.permutation(seeds)
        encoding = teacher.whole.frozen.encoding
        self._vectors = [span for span in encoding.spans if not self._is_raw(span)]
        self._alone = np.r_[np.ones(self._columns.width, bool), False]
        for span in [*encoding.spans, *(self._columns.spans[name] for name in self._columns.vectors)]:
            self._alone[span] = False
        self._is_number = self._alone & ~np.r_[self._columns.is_text, True]
        self._spread = Encoding.learn(seeds, ~self._is_number, self._is_number)
        self._is_smooth = self._is_number.copy()
        self._is_smooth[self._is_number] = [len(np.unique(cells)) > _LEVELS for cells in seeds.T[self._is_number]]

        self._neighbours, points = np.empty((len(seeds), _NEIGHBOURS), np.intp), encoding.points(seeds[:, :-1])
        for source in np.unique(seeds[:, -1]):
            own = np.flatnonzero(seeds[:, -1] == source)
            found = nearest(points[own], points[own[:_SEARCHED]], _NEIGHBOURS, same=True)[0]
            self._neighbours[own] = own[found[:, np.arange(_NEIGHBOURS) % found.shape[1]]]
        decided = teacher.policy.choose(teacher.map(Model.proba, seeds))
        self._shares = normalise(np.bincount(decided)[decided] ** -0.5)  # so that a rare decision is not lost

    def like_seeds(self, n: int) -> Array:
        rng, seeds = self._rng, self._seeds
        chosen = rng.choice(len(seeds), n, p=self._shares)
        partners = self._neighbours[chosen, rng.integers(_NEIGHBOURS, size=n)]
        strangers = rng.integers(len(seeds), size=n)
        far = (rng.random(n) < _STRANGERS) & (seeds[strangers, -1] == seeds[chosen, -1])
        rows, others, smooth = seeds[chosen], seeds[np.where(far, strangers, partners)], self._is_smooth
        apart = np.nan_to_num(rows[:, smooth] - others[:, smooth])
        np.copyto(rows, others, where=self._cells(n, self._alone, rng.uniform(0, _MOST_SWAPPED, (n, 1))))
        moved = rows[:, smooth] + apart * rng.standard_normal(apart.shape) * rng.uniform(0, _MOST_NOISE, (n, 1))
        rows[:, smooth] = moved.clip(np.fmin.reduce(seeds[:, smooth]), np.fmax.reduce(seeds[:, smooth]))
        for span in self._vectors:
            rows[:, span] = self._between(rows[:, span], others[:, span], seeds[strangers, span])
        return rows

    def spoiled(self, rows: Array) -> Array:
        """Some get what requests will bring, though no seed has it: missing values, new categories and outliers."""
        rng, spread, rows, n = self._rng, self._spread, rows.copy(), len(rows)
        outlying = self._few_cells(n, self._is_number, _OUTLYING)[:, spread.numbers]
        hit, columns = outlying.nonzero()
        rows[hit, spread.numbers[columns]] += spread.unit[columns] * np.sinh(rng.normal(0, 2.5, len(hit)))
        rows[self._few_cells(n, self._alone & ~self._is_number, _UNKNOWN)] = UNKNOWN
        rows[self._few_cells(n, self._alone, _MISSING)] = np.nan
        for name in self._columns.vectors:
            rows[rng.random(n) < _UNKNOWN, self._columns.spans[name]] = np.nan
        elsewhere = rng.random(n) < _ELSEWHERE
        rows[elsewhere, -1] = rng.integers(len(self._teacher.models), size=elsewhere.sum())
        return rows

    def _between(self, vectors: Array, near: Array, far: Array) -> Array:
        """A new text shares part of a known one's vector, and the rest lies in any direction."""
        rng, n = self._rng, len(vectors)
        near, far = np.nan_to_num(near - vectors), np.nan_to_num(far - near)
        noise = np.abs(far) * rng.standard_normal(far.shape, np.float32) * rng.uniform(0, _MOST_NOISE, (n, 1))
        mixed = vectors + rng.uniform(0, _MOST_SWAPPED, (n, 1)) * near + rng.normal(0, 0.25, (n, 1)) * far + noise
        return mixed * np.sqrt(np.vecdot(vectors, vectors) / (np.vecdot(mixed, mixed) + 1e-30))[:, None]

    def _few_cells(self, n: int, columns: Array, share: float) -> Array:
        """A mask of these columns in a share of the rows. Most of those have one or two, and a few have nearly all."""
        hit, mask = np.flatnonzero(self._rng.random(n) < share), np.zeros((n, len(columns)), bool)
        mask[hit] = self._cells(len(hit), columns, (columns.sum() + 1.0) ** -np.cbrt(self._rng.random((len(hit), 1))))
        return mask

    def _cells(self, n: int, columns: Array, rates: Array) -> Array:
        mask = np.zeros((n, len(columns)), bool)
        mask[:, columns] = self._rng.random((n, columns.sum()), np.float32) < rates
        return mask

    def _is_raw(self, span: slice) -> bool:
        """A user's pipeline reads the text itself, and there is none for a vector between two others."""
        columns = self._columns
        return any(span == own and isinstance(columns.kind_of(name), RawText) for name, own in columns.vectors.items())
