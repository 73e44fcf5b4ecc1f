"""Where rows come from, and how to average a decision rule over each class.

Every measure is one such average. A rule turns the rows' likelihoods, known up to a factor a row, into the
probability of each decision.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from scipy.integrate import trapezoid
from scipy.special import expit, softmax

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.partitions import take_rows
from fieldwise.errors import InputError

DecisionRule: TypeAlias = Callable[[Array], Array]

GROUPS = 50  # for the jackknife
_LEVELS = expit(np.linspace(-23, 23, 1001))  # quantiles from 1e-10 to 1 - 1e-10, closer together in the tails
_TOLERANCE = 1e-8
_MOST_VALUES = 1_000_000  # a discrete distribution with more is sampled


def sampled_rates(decisions: Array, members: Array) -> Array:
    """The mean decision of each class's members: first over all rows, then without each group of rows in turn."""
    order = np.argsort(members.argmax(axis=1), kind="stable")
    groups = [order[start::GROUPS] for start in range(min(GROUPS, len(order)))]
    sums = np.array([members[rows].T @ decisions[rows] for rows in groups])
    return normalise(np.maximum(sums.sum(axis=0) - np.r_[np.zeros_like(sums[:1]), sums], 0))


@dataclass(frozen=True)
class Distribution:
    """One face for SciPy's two generations of distributions and for scikit-learn's density models."""

    model: Any

    def __post_init__(self) -> None:
        if not (self._method("logpdf", "logpmf", "score_samples") and self._method("rvs", "sample")):
            raise InputError(f"A class needs a SciPy distribution or a fitted density model, not {self.model!r}.")

    def _method(self, *names: str) -> Any:
        return next((getattr(self.model, name) for name in names if hasattr(self.model, name)), None)

    @cached_property
    def quantile(self) -> Any:
        """The inverse of the distribution function, or None if there are several columns."""
        return self._method("ppf", "icdf")

    @cached_property
    def is_discrete(self) -> bool:
        return hasattr(self.model, "pmf") and (not hasattr(self.model, "pdf") or self.model.pmf(self.quantile(0.5)) > 0)

    def log(self, rows: Array) -> Array:
        if hasattr(self.model, "score_samples"):
            return self.model.score_samples(rows)
        function = self.model.logpmf if self.is_discrete else self.model.logpdf
        with np.errstate(divide="ignore"):
            return np.reshape(function(rows[:, 0] if self.quantile else rows), len(rows))

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        if hasattr(self.model, "rvs"):
            rows = self.model.rvs(size=n, random_state=rng)
        elif self.quantile:
            rows = self.model.sample(n, rng=rng)
        else:
            rows = self._draw_from_estimator(n, rng)
        return np.asarray(rows, dtype=np.float64).reshape(n, -1)

    def _draw_from_estimator(self, n: int, rng: np.random.Generator) -> Array:
        """A mixture keeps its seed as a parameter, and returns its rows sorted by component, beside their labels."""
        model, seed = copy(self.model), int(rng.integers(2**31))
        if "random_state" in signature(model.sample).parameters:
            rows = model.sample(n, random_state=seed)
        else:
            rows = model.set_params(random_state=seed).sample(n)
        return rng.permutation(rows[0] if isinstance(rows, tuple) else rows)


@dataclass(frozen=True)
class Distributions:
    """A distribution a class. One column is summed or integrated, and several are sampled."""

    densities: Sequence[Distribution]
    n_samples: int
    seed: int

    def __post_init__(self) -> None:
        if len({bool(density.is_discrete) for density in self.densities}) > 1:
            raise InputError("The classes must be all discrete or all continuous.")
        if len({density.draw(2, np.random.default_rng(0)).shape for density in self.densities}) > 1:
            raise InputError("The classes' distributions must have the same number of columns.")

    def likelihoods(self, X: Any) -> Array:
        rows = np.asarray(X, dtype=np.float64).reshape(len(X), -1)
        logs = np.column_stack([density.log(rows) for density in self.densities])
        return softmax(np.clip(logs, -1e300, 1e300), axis=1)

    def rates(self, rule: DecisionRule) -> Array:
        if all(density.quantile for density in self.densities):
            if not self.densities[0].is_discrete:
                return self._integrate(rule)[None]
            if self._masses is not None:
                return normalise(self._masses.T @ rule(normalise(self._masses)))[None]
        return sampled_rates(rule(self._sample[0]), self._sample[1])

    def draw(self, training: Array, test: Array, n_sets: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Sets by rows by columns, for training and for testing, with these many rows of each class in turn."""
        drawn = [
            density.draw(n_sets * (n + m), rng).reshape(n_sets, n + m, -1)
            for density, n, m in zip(self.densities, training, test, strict=True)
        ]
        return _split(drawn, training)

    def rows(self, drawn: Array) -> Any:
        return drawn

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        rng, codes = np.random.default_rng(self.seed), np.arange(len(self.densities)).repeat(self.n_samples)
        rows = np.concatenate([density.draw(self.n_samples, rng) for density in self.densities])
        return self.likelihoods(rows), one_hot(codes, len(self.densities))

    @cached_property
    def _masses(self) -> Array | None:
        """Values by classes, if whole steps from each class's lowest value reach all of its mass."""
        ends = [density.quantile(_LEVELS[[0, -1]]) for density in self.densities]
        if not all(high - low < _MOST_VALUES for low, high in ends):
            return None
        values = np.unique(np.concatenate([np.arange(low, high + 1) for low, high in ends]))
        masses = np.column_stack([density.model.pmf(values) for density in self.densities])
        return masses if np.allclose(masses.sum(axis=0), 1) else None

    def _integrate(self, rule: DecisionRule) -> Array:
        """Integrate against each distribution function, and halve the cells in which the rule still jumps.

        General quadrature can step over a jump or a narrow class. Here every class lays down its own quantiles.
        """
        places = np.empty(0)
        decisions = masses = np.empty((0, len(self.densities)))
        new = np.unique([density.quantile(_LEVELS) for density in self.densities])
        if not np.isfinite(new).all():
            raise InputError("A distribution has no finite quantiles. Check its parameters.")
        while len(new):
            order = np.argsort(np.r_[places, new])
            places = np.r_[places, new][order]
            decisions = np.r_[decisions, rule(self.likelihoods(new))][order]
            masses = np.r_[masses, np.column_stack([density.model.cdf(new) for density in self.densities])][order]
            doubt = np.abs(np.diff(decisions, axis=0)).max(axis=1) * np.diff(masses, axis=0).max(axis=1)
            new = np.setdiff1d((places[:-1] / 2 + places[1:] / 2)[doubt > _TOLERANCE], places)
        return normalise(np.array([trapezoid(decisions, mass, axis=0) for mass in masses.T]))


@dataclass(frozen=True)
class ScoredRows:
    """Rows with posteriors from a model that did not train on them."""

    X: Any
    members: Array
    """Rows by classes: the labels or, for rows that have none, the posteriors."""
    labelled: bool
    held_out: Array
    """The rows' likelihoods."""
    likelihoods: Callable[[Any], Array]

    def rates(self, rule: DecisionRule) -> Array:
        return sampled_rates(rule(self.held_out), self.members)

    def draw(self, training: Array, test: Array, n_sets: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Sets by positions. No row is both trained and tested on; test rows repeat only if too few are left."""
        if not self.labelled:
            raise InputError("Training sets can only be drawn from labelled rows.")
        drawn = []
        for member, n, m in zip(self.members.T, training, test, strict=True):
            pool = np.flatnonzero(member)
            if n >= len(pool):
                raise InputError(f"A class has {len(pool)} rows, too few to train on {n} and test on the rest.")
            chosen = np.array([rng.choice(pool, min(n + m, len(pool)), replace=False) for _ in range(n_sets)])
            drawn.append(chosen[:, np.r_[:n, n + np.arange(m) % (len(pool) - n)]])
        return _split(drawn, training)

    def rows(self, drawn: Array) -> Any:
        return take_rows(self.X, drawn)


def _split(drawn: list[Array], training: Array) -> tuple[Array, Array]:
    pairs = [(rows[:, :n], rows[:, n:]) for rows, n in zip(drawn, training, strict=True)]
    return np.concatenate([pair[0] for pair in pairs], axis=1), np.concatenate([pair[1] for pair in pairs], axis=1)
