"""All that has been learned about a kind of scene. Each step gives a new model."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from fieldwise.adaptation.calibration import power_for, tempered
from fieldwise.adaptation.diagnosis import Step
from fieldwise.core.arrays import Array, widened
from fieldwise.core.boxes import Box, Pixels, near_each_other
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.forecast import Forecast, Uncertainty, forecast_decisions
from fieldwise.spatial.evidence import weigh
from fieldwise.spatial.features import Features
from fieldwise.spatial.network import Proba, faster
from fieldwise.spatial.sampling import Sample

LARGE = 400_000
"""From so many pixels, training a network takes less time than it saves."""
_SURVEYED = 5000
_FORECAST_BLOCKS = 400


@dataclass(frozen=True)
class Survey:
    """A scene, and the features of a random sample of its pixels."""

    scene: Pixels
    sample: Sample
    features: Features
    seed: int

    @cached_property
    def pixels(self) -> Array:
        return np.random.default_rng(self.seed).permutation(self.sample.pixels())

    @cached_property
    def values(self) -> Array:
        return self.features.at(self.scene, self.pixels)

    @cached_property
    def table(self) -> pa.Table:
        """The first of them, for the classifier."""
        return _table(self.features, self.values[:_SURVEYED])


@dataclass(frozen=True)
class SceneModel:
    features: Features
    classifier: FieldClassifier
    """Its classes are whole numbers from zero."""
    smoothing: tuple[int, ...]
    steps: tuple[Step, ...]
    """What spatial context was tried, and why it was kept or refused."""
    examples: Array
    """The features of the labelled pixels."""
    seed: int
    power: float = 1.0
    """Brings the smoothed probabilities to the forecast accuracy."""

    @classmethod
    def fit(
        cls, scene: Pixels, features: Features, pixels: Array, values: Array, codes: Array, groups: Array, seed: int
    ) -> "SceneModel":
        """From labelled pixels in random order, and their `values` of the features with context."""
        choice = weigh(scene, features, pixels, values, codes, groups, seed)
        features = features if choice.context else replace(features, steps=())
        values, grouped = values[:, : len(features.names)], len(np.unique(groups)) < len(groups)
        classifier = FieldClassifier(kinds=dict.fromkeys(features.names, "number"), random_state=seed)
        classifier.fit(_table(features, values), codes, groups=groups if grouped else None)
        return cls(features, classifier, choice.smoothing, choice.steps, values, seed)

    def adapted(self, survey: Survey) -> "SceneModel":
        return replace(self, features=survey.features, classifier=copy(self.classifier).adapt(survey.table))

    def taught(self, values: Array, codes: Array) -> "SceneModel":
        classifier = copy(self.classifier).teach(_table(self.features, values), codes)
        return replace(self, classifier=classifier, examples=np.vstack([self.examples, values]))

    def questions(self, survey: Survey, n: int, answered: Array) -> Array:
        """The pixels most worth labelling."""
        free = ~np.isin(pixels := survey.pixels[:_SURVEYED], answered)
        return pixels[free][self.classifier.ask(survey.table.filter(free), n)] if n and free.any() else pixels[:0]

    def mapper(self, survey: Survey) -> "Mapper":
        proba: Proba = _Classify(self.classifier, self.features)
        if np.prod(survey.scene.shape) >= LARGE:
            proba = faster(proba, survey.values, self.examples, self.seed)
        return Mapper(self.features, proba, self.classifier.classes_, self.smoothing, self.power)

    def forecast(self, survey: Survey, mapper: "Mapper", classes: Array) -> tuple[Forecast, float]:
        """The classifier's forecast, spread over the classes as the smoothed map is, and the `power` that agrees."""
        own = self.classifier.forecast(survey.table)
        proba = mapper.proba_at(survey.scene, survey.sample.pixels(_FORECAST_BLOCKS))
        power = power_for(proba, own.accuracy)
        belief = widened(tempered(proba, power), mapper.classes, len(classes))
        spread = Uncertainty.spanning(own.interval[0], belief.max(axis=1).mean(), own.interval[1], own.assumes)
        size, costs = int(np.prod(survey.scene.shape)), 1 - np.eye(len(classes))
        return forecast_decisions(belief, belief.argmax(axis=1), spread, classes, costs, size, self.seed), power


@dataclass(frozen=True)
class Mapper:
    """Decides any box of a scene, and gives each pixel the same result whichever box it comes in."""

    features: Features
    classify: Proba
    classes: Array
    smoothing: tuple[int, ...]
    power: float

    @property
    def window(self) -> int:
        """The side of a box that takes no more than some 200 MB."""
        return 512 if max(len(self.features.bands), len(self.features.names), 2 * len(self.classes)) <= 48 else 256

    def decide(self, scene: Pixels, box: Box) -> tuple[Array, Array]:
        """Each pixel's class, or -1 if it has no data, and the probability of that class."""
        proba, valid = self.proba(scene, box)
        best, top = np.zeros(valid.shape, np.int16), proba[0].copy()
        for code, layer in enumerate(proba[1:], 1):  # faster than argmax across layers
            np.putmask(best, layer > top, code)
            np.maximum(top, layer, out=top)
        confidence = 1 / ((proba / top).clip(1e-6) ** np.float32(self.power)).sum(axis=0)
        return np.where(valid, self.classes.astype(np.int16)[best], -1), np.where(valid, confidence, np.nan)

    def proba(self, scene: Pixels, box: Box) -> tuple[Array, Array]:
        """Classes by rows by columns, and which pixels have data."""
        patch = self.features.read(scene, box.grown(sum(self.smoothing), scene.shape))
        layers, valid = patch.layers.reshape(len(patch.layers), -1), patch.valid.ravel()
        if valid.all():
            proba = self.classify(layers)
        else:
            proba = np.ones((len(self.classes), len(valid)), np.float32)
            if valid.any():
                proba[:, valid] = self.classify(layers.compress(valid, axis=1))
        proba = patch.neighbours().mean(proba.reshape(-1, *patch.valid.shape), self.smoothing)
        return box.cut(proba, patch.box), box.cut(patch.valid, patch.box)

    def proba_at(self, scene: Pixels, pixels: Array) -> Array:
        """Pixels by classes."""
        proba = np.empty((len(pixels), len(self.classes)))
        for positions, rows, columns in near_each_other(pixels, scene.shape[1], 256):
            box = Box.holding(rows, columns)
            proba[positions] = box.pick(self.proba(scene, box)[0], rows, columns).T
        return proba


@dataclass(frozen=True)
class _Classify:
    classifier: FieldClassifier
    features: Features

    def __call__(self, layers: Array) -> Array:
        return self.classifier.predict_proba(_table(self.features, layers.T)).T.astype(np.float32)


def _table(features: Features, values: Array) -> pa.Table:
    return pa.table(list(np.array(values.T, np.float64, order="C")), features.names)
