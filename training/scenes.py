"""Scenes painted from a table's rows, so that no real scene is needed to train, and all are left to test on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, spatial

from fieldwise.core.boxes import Box
from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.spatial.evidence import LabelledPixels
from fieldwise.spatial.features import Features
from fieldwise.spatial.model import SceneModel, Survey
from fieldwise.spatial.sampling import Sample
from training.examples import NOT_SCORED, Example, Recorder
from training.tables import measurements

_SIDE = 60


@dataclass(frozen=True)
class Scene:
    bands: np.ndarray
    truth: np.ndarray
    clear: np.ndarray
    """Each pixel's class, and whether it is a clear example of that. People label no others."""
    parcels: np.ndarray

    @classmethod
    def paint(cls, table: pd.DataFrame, rng: np.random.Generator) -> "Scene":
        """Parcels each have a class and a look of their own. Pixels vary about that, and are mixed along the edges."""
        cells = table[rng.permutation(measurements(table))[: rng.integers(3, 14)]].astype(float)
        cells, codes = cells.fillna(cells.median()).to_numpy(), pd.factorize(table["label"])[0]
        n_classes, n_parcels = min(codes.max() + 1, 14), round(np.exp(rng.uniform(np.log(15), np.log(200))))
        shares = rng.dirichlet(np.full(n_classes, np.exp(rng.uniform(-1.6, 1.3))))
        classes = np.r_[np.arange(n_classes), rng.choice(n_classes, n_parcels, p=shares)]
        sizes = np.r_[np.full(n_classes, 0.02), np.zeros(n_parcels)]  # a class may have one small parcel alone
        pixels = np.indices((_SIDE, _SIDE)).reshape(2, -1).T / _SIDE
        parcels = (spatial.distance.cdist(pixels, rng.random((len(classes), 2))) + sizes).argmin(axis=1)

        def rows_of(wanted: np.ndarray) -> np.ndarray:
            order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
            return cells[order[(np.cumsum(counts) - counts)[wanted] + rng.integers(counts[wanted])]]

        means, own = np.array([cells[codes == code].mean(axis=0) for code in range(n_classes)]), rng.uniform(0.15, 0.9)
        looks = means[classes] + own**0.5 * (rows_of(classes) - means[classes])
        other = (np.arange(len(classes)) >= n_classes) & (
            rng.random(len(classes)) < rng.choice([0, 0.2, 0.5, 0.8, 0.93])
        )
        mixed_in = rng.uniform(0.15, 0.55, (other.sum(), 1))
        looks[other] += mixed_in * (rows_of(rng.integers(n_classes, size=other.sum())) - looks[other])
        values = looks[parcels] + (1 - own) ** 0.5 * (rows_of(classes[parcels]) - means[classes[parcels]])
        blur = rng.uniform(0.2, 0.9)
        bands = ndimage.gaussian_filter(values.T.reshape(-1, _SIDE, _SIDE), (0, blur, blur))
        return cls(bands.astype(np.float32), classes[parcels], ~other[parcels], parcels)

    @property
    def shape(self) -> tuple[int, int]:
        return _SIDE, _SIDE

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"band {n}" for n in range(len(self.bands)))

    def read(self, box: Box) -> np.ndarray:
        return box.cut(self.bands, Box(0, 0, *self.shape)).copy()

    def labelled(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Pixels and their groups: points of each class, or polygons. People often keep away from the edges."""
        parcels = self.parcels.reshape(self.shape)
        inside = ndimage.minimum_filter(parcels, 3) == ndimage.maximum_filter(parcels, 3)
        pixels = rng.permutation(np.flatnonzero(self.clear & (inside.ravel() | (rng.random() < 0.5))))
        table = pd.DataFrame({"pixel": pixels, "class": self.truth[pixels], "parcel": self.parcels[pixels]})
        if rng.random() < 0.6:
            pixels = table.groupby("class").head(rng.choice([3, 5, 10, 10, 20, 40]))["pixel"].to_numpy()
            return pixels, np.arange(len(pixels))
        chosen = table.drop_duplicates("parcel").groupby("class").head(rng.integers(1, 7))["parcel"]
        table = table[table["parcel"].isin(chosen)].groupby("parcel").head(rng.choice([10, 30])).head(600)
        return table["pixel"].to_numpy(), table["parcel"].to_numpy()


def mapped(table: pd.DataFrame, recorder: Recorder, rng: np.random.Generator) -> Iterator[Example]:
    """The evidence on single pixels, and on the smoothed map."""
    scene = Scene.paint(table, rng)
    (pixels, groups), sample = scene.labelled(rng), Sample.draw(scene, 0)
    classes, codes = np.unique(scene.truth[pixels], return_inverse=True)
    if len(classes) < 2:
        return
    features = Features.learn(scene.names, sample, sample)
    labelled = LabelledPixels(pixels, features.at(scene, pixels), codes, groups)
    model = SceneModel.fit(scene, features, labelled, 0)
    survey = Survey(scene, sample, model.features, 0)
    known = np.isin(scene.truth, classes) & ~np.isin(np.arange(len(scene.truth)), pixels)
    if rng.random() < 0.6:  # a map is often judged on clear examples too, and the interval has to allow for either
        known &= scene.clear
    truth = np.where(known, classes.searchsorted(scene.truth), NOT_SCORED)[survey.pixels]
    recorder.taken()
    model = model.adapted(survey, labelled)
    sampled = sample_positions(len(truth), FIELD_SAMPLE, model.classifier._model.training.seed)
    yield Example.of("adapt", "pixels", recorder.taken()[0], truth[sampled])
    model.calibrated(survey, classes, len(np.unique(groups)))
    yield Example.of("map", "points" if len(set(groups)) == len(groups) else "polygons", recorder.taken()[-1], truth)
