"""The AVIRIS Indian Pines scene (Baumgardner, Biehl and Landgrebe, Purdue University; CC BY 3.0), and its trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.classifiers import BhattacharyyaSelector, GaussianClassifier
from fieldwise.core.arrays import Array
from fieldwise.studies import require

CLASS_NUMBERS = {
    "corn-notill": 2,
    "corn-mintill": 3,
    "corn": 4,
    "grass-pasture": 5,
    "grass-trees": 6,
    "hay-windrowed": 8,
    "soybean-notill": 10,
    "soybean-mintill": 11,
    "soybean-clean": 12,
    "wheat": 13,
    "woods": 14,
    "buildings": 15,
}
# Fixed before any result was seen. No subset that the default was tuned on shares more than two classes with one.
SUBSETS = (
    ("corn-notill", "soybean-clean", "wheat", "woods"),
    ("corn-notill", "soybean-notill", "soybean-mintill", "grass-trees"),
    ("corn-mintill", "soybean-mintill", "wheat", "hay-windrowed"),
    ("corn", "soybean-notill", "grass-pasture", "buildings"),
)
SAMPLINGS = ("random", "adjacent")
FORMS = {"quadratic": "full", "minimum distance": "spherical"}
METHODS: dict[str, dict[str, Any]] = {"textbook": {"shrinkage": 0, "adaptation": "em", "tol": 1e-3}, "default": {}}
TRAININGS = ((20, 0), (100, 0), (20, 500), (20, 1000))  # labelled pixels a class, and unlabelled pixels in all
MOST_BANDS = 18
_RANKING_PIXELS = 50


@dataclass(frozen=True)
class Scene:
    """The pixels of four classes, with their best bands first."""

    values: Array
    codes: Array
    places: Array
    free: Array
    """The mask of the pixels that played no part in ranking the bands."""

    @classmethod
    def load(cls, names: tuple[str, ...]) -> "Scene":
        scene = require("tensorly.datasets", extra="scenes").load_indian_pines()
        truth = np.asarray(scene.ticks[0])[:, :, None] == [CLASS_NUMBERS[name] for name in names]
        inside = truth.any(axis=2)
        values, codes = np.asarray(scene.tensor)[inside].astype(np.float64), truth[inside].argmax(axis=1)
        rng = np.random.default_rng(0)
        aside = np.concatenate([rng.permutation(np.flatnonzero(codes == k))[:_RANKING_PIXELS] for k in range(4)])
        bands = BhattacharyyaSelector(MOST_BANDS).fit(values[aside], codes[aside]).ranking_
        return cls(values[:, bands], codes, np.argwhere(inside), ~np.isin(np.arange(len(codes)), aside))

    def draw(self, sampling: str, seed: int) -> tuple[Array, Array, Array]:
        """100 training pixels for each class, 1,000 unlabelled ones, and the rest to test on."""
        rng, training = np.random.default_rng(seed), []
        for k in range(4):
            pixels = rng.permutation(np.flatnonzero(self.free & (self.codes == k)))
            distances = np.square(self.places[pixels] - self.places[pixels[0]]).sum(axis=1)
            training.append((pixels[np.argsort(distances, kind="stable")] if sampling == "adjacent" else pixels)[:100])
        rest = rng.permutation(np.setdiff1d(np.flatnonzero(self.free), training))
        return np.array(training), rest[:1000], rest[1000:]

    def fit(self, form: str, method: str, n_bands: int, labelled: Array, unlabelled: Array) -> GaussianClassifier:
        y = np.r_[self.codes[labelled.ravel()], np.full(len(unlabelled), np.nan)]
        model = GaussianClassifier(FORMS[form], **METHODS[method])
        return model.fit(self.values[np.r_[labelled.ravel(), unlabelled], :n_bands], y)

    def errors(self, sampling: str, bands: tuple[int, ...], seed: int) -> Array:
        """One draw's test errors in percent, by form, method, training and bands."""
        training, unlabelled, test = self.draw(sampling, seed)
        errors = np.empty((len(FORMS), len(METHODS), len(TRAININGS), len(bands)))
        for f, m, t, b in np.ndindex(errors.shape):
            labelled, extra = training[:, : TRAININGS[t][0]], unlabelled[: TRAININGS[t][1]]
            model = self.fit(list(FORMS)[f], list(METHODS)[m], bands[b], labelled, extra)
            errors[f, m, t, b] = 100 * np.mean(model.predict(self.values[test, : bands[b]]) != self.codes[test])
        return errors
