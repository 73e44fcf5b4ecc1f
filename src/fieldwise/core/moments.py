"""The sufficient statistics that every model here is estimated from."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array


@dataclass(frozen=True)
class Moments:
    """The weight, mean and scatter of each of several groups of rows.

    The scatter is the weighted sum of squared deviations from the group's own mean, so a large offset does not
    cancel it away. It is a matrix a group, or just the diagonals.

    Adding two gives the moments of all their rows. Multiplying reweights the rows, which is both forgetting and
    a conjugate prior: `0.9 * old + new` fades the past, and `old.capped(20) + new` lets it count as 20 rows.

    >>> old, new = Moments.of([[0.0], [2.0]]), Moments.of([[4.0], [6.0]])
    >>> (old + new).means, (old + new).variances
    (array([[3.]]), array([[5.]]))
    >>> (0.5 * old + new).counts
    array([3.])
    """

    counts: Array
    """The total weight of each group."""
    means: Array
    """Groups by columns. An empty group's mean is a placeholder, and has no effect on a sum."""
    scatter: Array
    """Groups by columns by columns, or groups by columns."""

    __array_ufunc__ = None  # makes `array * moments` call __rmul__

    @classmethod
    def of(cls, values: Array, members: Array | None = None, *, diagonal: bool = False) -> "Moments":
        """Summarise rows without missing values. `members` is rows by groups: the weight of each row in each group."""
        values = np.asarray(values, dtype=np.float64)
        members = np.ones((len(values), 1)) if members is None else np.asarray(members, dtype=np.float64)
        found = cls.empty(members.shape[1], values.shape[1], diagonal=diagonal)
        found.counts[:] = members.sum(axis=0)
        for group in np.flatnonzero(found.counts):
            inside = np.flatnonzero(members[:, group])
            weights, origin = members[inside, group], values[inside[members[inside, group].argmax()]]
            deviations = values[inside] - origin
            shift = weights @ deviations / found.counts[group]
            deviations = (deviations - shift) * np.sqrt(weights)[:, None]
            found.means[group] = origin + shift
            found.scatter[group] = np.square(deviations).sum(axis=0) if diagonal else deviations.T @ deviations
        return found

    @classmethod
    def empty(cls, n_groups: int, n_columns: int, *, diagonal: bool = False) -> "Moments":
        """The moments of no rows."""
        shape = (n_groups, n_columns)
        return cls(np.zeros(n_groups), np.zeros(shape), np.zeros(shape if diagonal else (*shape, n_columns)))

    @classmethod
    def about(cls, origins: Array, counts: Array, sums: Array, squares: Array) -> "Moments":
        """From weighted sums of deviations and of their products, taken from `origins` near the means."""
        shifts = sums / _or_one(counts)[:, None]
        products = sums * shifts if squares.ndim == 2 else sums[:, :, None] * shifts[:, None, :]
        return cls(counts, origins + shifts, squares - products)

    @classmethod
    def stack(cls, parts: list["Moments"]) -> "Moments":
        """The groups of all these, one after another."""
        return cls(*map(np.concatenate, zip(*((part.counts, part.means, part.scatter) for part in parts), strict=True)))

    @property
    def diagonal(self) -> bool:
        return self.scatter.ndim == 2

    @property
    def covariances(self) -> Array:
        """The maximum-likelihood covariance of each group, shaped like `scatter`."""
        return self.scatter / self._each(_or_one(self.counts))

    @property
    def variances(self) -> Array:
        """Groups by columns."""
        squares = self.scatter if self.diagonal else np.diagonal(self.scatter, axis1=1, axis2=2)
        return np.maximum(squares, 0) / _or_one(self.counts)[:, None]

    @property
    def pooled_covariance(self) -> Array:
        """The covariance within groups, averaged over their rows."""
        return self.scatter.sum(axis=0) / _or_one(self.counts.sum())

    def __add__(self, other: "Moments") -> "Moments":
        counts = self.counts + other.counts
        share = other.counts / _or_one(counts)
        step = other.means - self.means
        between = step * step if self.diagonal else step[:, :, None] * step[:, None, :]
        means = np.where(share[:, None] == 1, other.means, self.means + share[:, None] * step)
        return Moments(counts, means, self.scatter + other.scatter + self._each(self.counts * share) * between)

    def __mul__(self, factor: float | Array) -> "Moments":
        """Reweight all rows by one factor, or by one factor a group."""
        factors = np.broadcast_to(factor, self.counts.shape)
        return Moments(self.counts * factors, self.means, self.scatter * self._each(factors))

    __rmul__ = __mul__

    def __getitem__(self, groups: Array | slice) -> "Moments":
        return Moments(self.counts[groups], self.means[groups], self.scatter[groups])

    def capped(self, rows: float | Array) -> "Moments":
        """Forget just enough that no group counts as more than `rows` rows."""
        return self * np.minimum(1, rows / _or_one(self.counts))

    def total(self) -> "Moments":
        """All groups as one."""
        between = Moments.of(self.means, self.counts[:, None], diagonal=self.diagonal)
        return Moments(between.counts, between.means, between.scatter + self.scatter.sum(axis=0))

    def _each(self, numbers: Array) -> Array:
        return numbers.reshape(-1, *[1] * (self.scatter.ndim - 1))


def _or_one(counts: Array) -> Array:
    return np.where(counts > 0, counts, 1.0)
