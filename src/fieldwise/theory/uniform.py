"""Closed forms for two uniform classes (equations 23 to 31)."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import uniform

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.aliases import SharesLike
from fieldwise.errors import InputError
from fieldwise.theory.problem import Problem, read_shares
from fieldwise.theory.results import Overlap, Performance

_CLASSES = np.arange(2)


@dataclass(frozen=True)
class UniformClasses:
    """H0 is uniform about zero, and H1 about `offset`. With unit widths the offset is the paper's K.

    The paper's forms need supports that overlap in part. These take the length of the overlap as it is,
    so they also hold for supports that are nested or apart.

    >>> classes = UniformClasses(offset=0.5)
    >>> round(classes.training_set_measure(mix=0.8).detection, 5), classes.map_test().detection
    (0.92308, 0.75)
    """

    offset: float
    widths: tuple[float, float] = (1.0, 1.0)
    prior: float = 0.5
    """The prior of H1."""

    def __post_init__(self) -> None:
        if not (np.isfinite([self.offset, *self.widths]).all() and min(self.widths) > 0 and 0 < self.prior < 1):
            raise InputError("Uniform classes need a finite offset, widths above zero and a prior between 0 and 1.")

    @property
    def shared(self) -> tuple[float, float]:
        """The ends of the stretch that both classes cover. They are in reverse order if there is none."""
        half0, half1 = self.widths[0] / 2, self.widths[1] / 2
        return max(-half0, self.offset - half1), min(half0, self.offset + half1)

    def problem(self) -> Problem:
        """The same classes, for the general measures and the simulator."""
        pairs = zip((0, self.offset), self.widths, strict=True)
        return Problem.from_distributions([uniform(centre - width / 2, width) for centre, width in pairs], self.prior)

    def overlap(self) -> Overlap:
        """Equations 23 to 25."""
        return Overlap(_CLASSES, self._rates(self._priors / self.widths) / self._priors, np.zeros((2, 2)))

    def training_set_measure(self, mix: SharesLike) -> Performance:
        """Equations 26 to 29."""
        return self._performance(self.overlap().rho * read_shares(mix, _CLASSES, "mix"))

    def nearest_neighbour_limit(self, mix: SharesLike) -> Performance:
        """With equal widths, detection is K + (1 - K) mix and the false-alarm rate (1 - K) mix."""
        shares = read_shares(mix, _CLASSES, "mix")
        return self._performance(self._rates(shares / self.widths) if shares.all() else np.array([shares, shares]))

    def map_test(self) -> Performance:
        """Equations 30 and 31, for any priors and widths."""
        heights = self._priors / self.widths
        return self._performance(self._rates(np.isclose(heights, heights.max(), rtol=1e-9, atol=0) * 1.0))

    @property
    def _priors(self) -> Array:
        return np.array([1 - self.prior, self.prior])

    def _rates(self, odds: Array) -> Array:
        """The rates of a rule that is right outside the shared stretch, and decides by these odds inside it."""
        inside = max(self.shared[1] - self.shared[0], 0) / np.array(self.widths)
        return np.diag(1 - inside) + np.outer(inside, normalise(odds))

    def _performance(self, rates: Array) -> Performance:
        return Performance(_CLASSES, self._priors, self._priors[:, None] * rates, np.empty((0, 2, 2)))
