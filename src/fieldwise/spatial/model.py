"""All that has been learned about a kind of scene. Each step gives a new model."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from fieldwise.adaptation.diagnosis import Step
from fieldwise.core.arrays import Array, one_hot, widened
from fieldwise.core.boxes import Box, Pixels
from fieldwise.core.network import WORTH_IMITATING
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.forecast import LEVEL, Forecast, forecast_decisions
from fieldwise.meta.calibration import Calibration
from fieldwise.meta.evidence import Evidence, log_odds, log_ratio
from fieldwise.meta.model import uncertainty_of, weigh
from fieldwise.spatial.calibration import PixelCalibration
from fieldwise.spatial.dates import MATCH
from fieldwise.spatial.evidence import LabelledPixels, choose_context
from fieldwise.spatial.features import Features
from fieldwise.spatial.network import Proba, faster
from fieldwise.spatial.sampling import Sample, at_pixels

_SURVEYED = 5000
_SMOOTHED_BLOCKS = 400  # of the sample, for the forecast. Each takes a window of its own in a large scene
_MOST_LOST = 0.1
_HIDDEN_BY_CLOUDS = 0.99  # the share of pixels that may be wrong with no sign of it
_LEAST_SHARE = 0.02  # of the labels. A class with much less is so overrated that adapting can give it the whole scene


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
    """What use of neighbours, and of another date, was tried, and why it was kept or refused."""
    examples: Array
    """The features of the labelled pixels."""
    seed: int
    calibration: PixelCalibration | None = None

    @classmethod
    def fit(cls, scene: Pixels, features: Features, labelled: LabelledPixels, seed: int) -> "SceneModel":
        choice = choose_context(scene, features, labelled, seed)
        features = features if choice.context else replace(features, steps=())
        examples, classifier = labelled.values[:, : len(features.names)], _fit(features, labelled, seed)
        return cls(features, classifier, choice.smoothing, choice.steps, examples, seed)

    def adapted(self, survey: Survey, labelled: LabelledPixels | None = None) -> "SceneModel":
        """Give the `labelled` pixels if they lie in the surveyed scene: no correction may then contradict them.

        A common class rightly takes doubtful pixels from a rare one. If a rare one takes labelled pixels from a common
        one, the shares have been misjudged.
        """
        adapted = copy(self.classifier).adapt(survey.table)
        if labelled is None:
            return replace(self, classifier=adapted)
        shares, own = self.classifier.predict_proba(survey.table).mean(axis=0), _table(self.features, self.examples)
        before, after = (each.predict_proba(own).argmax(axis=1) for each in (self.classifier, adapted))
        lost = np.average(shares[after] < shares[before], weights=shares[before] / np.bincount(before)[before])
        if lost <= _MOST_LOST:
            return replace(self, classifier=adapted)
        reason = f"The estimate gave {lost:.0%} of the labelled pixels to rarer classes, so a plain tally stands in."
        adapted = _fit(self.features, labelled, self.seed, shares).adapt(survey.table)
        return replace(self, classifier=adapted, steps=(*self.steps, Step("estimate the class shares", False, reason)))

    def taught(self, values: Array, codes: Array) -> "SceneModel":
        classifier = copy(self.classifier).teach(_table(self.features, values), codes)
        return replace(self, classifier=classifier, examples=np.vstack([self.examples, values]))

    def questions(self, survey: Survey, n: int, answered: Array) -> Array:
        """The pixels most worth labelling."""
        free = ~np.isin(pixels := survey.pixels[:_SURVEYED], answered)
        return pixels[free][self.classifier.ask(survey.table.filter(free), n)] if n and free.any() else pixels[:0]

    def mapper(self, survey: Survey) -> "Mapper":
        proba: Proba = partial(_classify, self.classifier, self.features)
        if np.prod(survey.scene.shape) >= WORTH_IMITATING:
            proba = faster(proba, survey.values, self.examples, self.seed)
        calibration = self.calibration or PixelCalibration.of(Calibration(), len(self.classifier.classes_))
        return Mapper(self.features, proba, self.classifier.classes_, self.smoothing, calibration)

    def calibrated(
        self, survey: Survey, classes: Array, n_groups: int, level: float = LEVEL
    ) -> tuple["SceneModel", "Mapper", Forecast]:
        """Calibrated to the scene, and with the forecast for its map. `n_groups` were labelled one by one."""
        mapper, own = self.mapper(survey), self.classifier.forecast(survey.table)
        rows = np.flatnonzero(np.isin(survey.pixels, survey.sample.pixels(_SMOOTHED_BLOCKS)))[:_SURVEYED]
        proba = mapper.proba_at(survey.scene, survey.pixels[rows])
        weighing = weigh(evidence := self._evidence(survey.values[rows], proba, own, n_groups))
        calibration = PixelCalibration.of(weighing.calibration, proba.shape[1])
        decided = mapper.classes[calibration.decide(proba.T)[0]]
        calibrated = widened(calibration(proba.T).T, mapper.classes, len(classes))
        may_be_clouds = any(step.name == MATCH and not step.kept for step in self.steps)
        uncertainty = uncertainty_of(evidence, weighing, own.assumes, hidden=_HIDDEN_BY_CLOUDS * may_be_clouds)
        size, costs = int(np.prod(survey.scene.shape)), 1 - np.eye(len(classes))
        forecast = forecast_decisions(calibrated, decided, uncertainty, classes, costs, size, self.seed, level=level)
        return replace(self, calibration=calibration), replace(mapper, calibration=calibration), forecast

    def forecast(self, survey: Survey, classes: Array, level: float) -> Forecast:
        """For the map of more of the scene that it was adapted to."""
        groups, n_answers = self.classifier._model.training.rows.groups, len(self.classifier._model.answers)
        n_groups = len(self.examples) if groups is None else len(np.unique(groups)) + n_answers
        return self.calibrated(survey, classes, n_groups, level)[2]

    def _evidence(self, values: Array, smoothed: Array, own: Forecast, n_groups: int) -> Evidence:
        """On the pixels with these features, given the classifier's `own` forecast for single pixels."""
        codes, held_out = self.classifier.held_out_
        single = self.classifier.predict_proba(_table(self.features, values))
        decided, alone = smoothed.argmax(axis=1), single.argmax(axis=1)
        counts = [np.bincount(each, minlength=single.shape[1]) / len(each) for each in (decided, alone)]
        features = {
            "map: smoothing": np.log1p(sum(self.smoothing)),
            "map: context": bool(self.features.steps),
            "map: groups a class": np.log(n_groups / single.shape[1]),
            "map: pixels a group": np.log(len(self.examples) / n_groups),
            "map: agreement with single pixels": np.mean(decided == alone),
            "map: decided against single pixels": log_ratio(*counts),
            "map: single pixels' confidence": log_odds(single.max(axis=1).mean()),
            "map: single pixels' accuracy": log_odds(own.accuracy),
            "map: room below": own.accuracy - own.interval[0],
            "map: room above": own.interval[1] - own.accuracy,
        }
        return Evidence.of(smoothed[None], held_out, one_hot(codes, single.shape[1]), features)


@dataclass(frozen=True)
class Mapper:
    """Decides any box of a scene, and gives each pixel the same result whichever box it comes in."""

    features: Features
    classify: Proba
    classes: Array
    smoothing: tuple[int, ...]
    calibration: PixelCalibration

    @property
    def window(self) -> int:
        """The side of a box that takes no more than some 200 MB."""
        return 512 if max(len(self.features.bands), len(self.features.names), 2 * len(self.classes)) <= 48 else 256

    def decide(self, scene: Pixels, box: Box) -> tuple[Array, Array]:
        """Each pixel's class, or -1 if it has no data, and the probability of that class."""
        proba, valid = self.proba(scene, box)
        best, confidence = self.calibration.decide(proba.reshape(len(proba), -1))
        classes = self.classes.astype(np.int16)[best].reshape(valid.shape)
        return np.where(valid, classes, -1), np.where(valid, confidence.reshape(valid.shape), np.nan)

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

    def classes_at(self, scene: Pixels, pixels: Array) -> Array:
        return self.classes[self.calibration.decide(self.proba_at(scene, pixels).T)[0]]

    def proba_at(self, scene: Pixels, pixels: Array) -> Array:
        """Pixels by classes."""
        return at_pixels(lambda box: self.proba(scene, box)[0], len(self.classes), pixels, scene.shape[1])


def _classify(classifier: FieldClassifier, features: Features, layers: Array) -> Array:
    return classifier.predict_proba(_table(features, layers.T)).T.astype(np.float32)


def _fit(features: Features, labelled: LabelledPixels, seed: int, shares: Array | None = None) -> FieldClassifier:
    codes, groups = labelled.codes, labelled.groups if len(np.unique(labelled.groups)) < len(labelled.groups) else None
    weights = np.maximum(_LEAST_SHARE * len(codes) / np.bincount(codes)[codes], 1)
    classifier = FieldClassifier(priors=shares, kinds=dict.fromkeys(features.names, "number"), random_state=seed)
    return classifier.fit(_table(features, labelled.values[:, : len(features.names)]), codes, weights, groups)


def _table(features: Features, values: Array) -> pa.Table:
    return pa.table(list(np.array(values.T, np.float64, order="C")), features.names)
