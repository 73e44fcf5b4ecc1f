"""How letters vary between typefaces and within one, and what a page tells about its own typeface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.moments import Moments

_POOLED_WITHIN, _POOLED_BETWEEN = 0.5, 0.4  # how much of a letter's covariance is taken from all letters
_PRIOR_GLYPHS = 400  # the training faces' noise counts as this many glyphs of each letter on the page
_FOLDS = (2,) * 7 + (6,)  # one number a round; only the last is worth the cost of more
_PRIOR_WEIGHT = 0.25  # what the training faces keep at the end
_FIRST_TEMPERATURE = 5.0
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Shapes:
    """Each face draws a letter's mean shape from N(means, between), and its glyphs from N(that shape, within)."""

    means: Array
    within: Array
    between: Array

    @classmethod
    def learn(cls, rows: Array, members: Array, faces: Array) -> "Shapes":
        """From glyphs' features, their one-hot classes and their faces' numbers."""
        n_classes, n_columns = members.shape[1], rows.shape[1]
        across, freedom = Moments.empty(n_classes, n_columns), np.zeros(n_classes)
        scatter = np.zeros_like(across.scatter)
        for face in np.unique(faces):
            own = Moments.of(rows[faces == face], members[faces == face])
            across += Moments(np.sign(own.counts), own.means, np.zeros_like(own.scatter))
            scatter, freedom = scatter + own.scatter, freedom + np.maximum(own.counts - 1, 0)
        noise = Moments(freedom, across.means, scatter)
        ridge = 1e-3 * rows.var(axis=0).mean() * np.eye(n_columns)
        within, between = (
            (1 - pooled) * moments.covariances + pooled * moments.pooled_covariance + ridge
            for moments, pooled in ((noise, _POOLED_WITHIN), (across, _POOLED_BETWEEN))
        )
        return cls(across.means, within, between)

    def in_any_face(self) -> Gaussians:
        """Each letter's glyphs when nothing is known of the face."""
        return Gaussians(self.means, self.within + self.between)

    def in_face(self, seen: Moments) -> Gaussians:
        """Each letter's next glyph after those `seen` in the same face. A letter not yet seen stays as it was."""
        counts = seen.counts[:, None, None]
        within = (_PRIOR_GLYPHS * self.within + seen.scatter) / (_PRIOR_GLYPHS + np.maximum(counts - 1, 0))
        trust = np.linalg.solve(counts * self.between + within, counts * self.between).mT
        means = self.means + (trust @ (seen.means - self.means)[:, :, None])[:, :, 0]
        return Gaussians(means, within + self.between - trust @ self.between)

    def self_correct(self, rows: Array, scores: Array, decide: Callable[[Array], Array]) -> Array:
        """Decide the glyphs, learn the face from those decisions, and repeat. Return the last log likelihoods.

        `decide` turns log likelihoods into posteriors. The first rounds doubt the shapes, which came from other
        faces. Each glyph is scored by what other glyphs taught, so that no mistake confirms itself.
        """
        scores = scores.copy()
        for temperature, n_folds in zip(np.geomspace(_FIRST_TEMPERATURE, 1, len(_FOLDS)), _FOLDS, strict=True):
            members = decide(scores / temperature)
            members[members < _NEGLIGIBLE] = 0
            for fold in range(n_folds):
                scored = np.arange(len(rows)) % n_folds == fold
                scores[scored] = self.in_face(Moments.of(rows[~scored], members[~scored])).log_densities(rows[scored])
        return (1 - _PRIOR_WEIGHT) * scores + _PRIOR_WEIGHT * self.in_any_face().log_densities(rows)
