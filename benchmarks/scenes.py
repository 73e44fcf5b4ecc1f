"""Maps beside a random forest with a 5 x 5 majority filter, and their areas beside Olofsson's normal intervals.

    python benchmarks/scenes.py FOLDER [accuracy] [dates] [areas] [--seeds 3]

FOLDER holds amazon_sentinel2, slovenia_sentinel2 and carolina_landsat, each with scene.tif, truth.tif and any polygons.
Indian Pines comes with tensorly. Where there are no polygons, they are the patches of the truth.
"""

import argparse
import warnings
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio.features import rasterize
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score

from fieldwise import map_scene
from fieldwise.core.boxes import Box
from fieldwise.spatial.areas import Areas, Audit, draw_pixels

PROTOCOLS = ["ten_pixels", "half_the_polygons"]

warnings.simplefilter("ignore")
scratch, serial = TemporaryDirectory(), count()


def fresh(suffix=""):
    return Path(scratch.name, f"{next(serial)}{suffix}")


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


def write(bands, like=None, **more):
    place = {"crs": "EPSG:32616", "transform": rasterio.Affine(20, 0, 500_000, 0, -20, 4_480_000)}
    if like:
        with rasterio.open(like) as raster:
            place = {"crs": raster.crs, "transform": raster.transform}
    count, height, width = bands.shape
    with rasterio.open(
        path := fresh(".tif"), "w", "GTiff", width, height, count, dtype=bands.dtype, **place | more
    ) as to:
        to.write(bands)
    return path


@dataclass
class Case:
    name: str
    scene: Path
    truth: np.ndarray
    polygons: np.ndarray
    """Each pixel's polygon, from 1."""
    shapes: tuple | None = None

    @classmethod
    def indian_pines(cls):
        from tensorly.datasets import load_indian_pines

        data = load_indian_pines()
        truth = np.asarray(data.ticks[0]).astype(np.uint8)
        return cls.of_patches(
            "Indian Pines", write(np.moveaxis(np.asarray(data.tensor), 2, 0).astype(np.float32)), truth
        )

    @classmethod
    def of_patches(cls, name, scene, truth):
        polygons = np.zeros(truth.shape, int)
        for code in np.unique(truth)[1:]:
            polygons += (truth == code) * (ndimage.label(truth == code, np.ones((3, 3)))[0] + polygons.max())
        return cls(name, scene, truth, polygons)

    @classmethod
    def of(cls, name, folder):
        if not any(folder.glob("polygons.*")):
            return cls.of_patches(name, folder / "scene.tif", read(folder / "truth.tif")[0])
        about, _, shapes, _ = pyogrio.raw.read(next(folder.glob("polygons.*")))
        with rasterio.open(folder / "truth.tif") as raster:
            truth, numbered = raster.read(1), zip(shapely.from_wkb(shapes), count(1))
            polygons = rasterize(numbered, truth.shape, transform=raster.transform, dtype="int32") * (truth > 0)
        return cls(name, folder / "scene.tif", truth, polygons, (shapes, about["crs"]))

    def ten_pixels(self, seed):
        """The labelled pixels, the scored ones, and a file of the labels."""
        rng, labelled = np.random.default_rng(seed), np.zeros(self.truth.shape, bool)
        for code in np.unique(self.truth)[1:]:
            labelled.flat[rng.permutation(np.flatnonzero(self.truth == code))[:10]] = True
        return labelled, (self.truth > 0) & ~ndimage.binary_dilation(labelled, np.ones((5, 5))), self._raster(labelled)

    def half_the_polygons(self, seed):
        """Of each class, rounded up."""
        rng, chosen = np.random.default_rng(seed), {}
        for code in np.unique(self.truth)[1:]:
            own = rng.permutation(np.unique(self.polygons[self.truth == code]))
            chosen |= dict.fromkeys(own[: (len(own) + 1) // 2], int(code))
        labelled = np.isin(self.polygons, list(chosen))
        if self.shapes is None:
            return labelled, (self.truth > 0) & ~labelled, self._raster(labelled)
        shapes, codes = self.shapes[0][np.array(list(chosen)) - 1], np.array(list(chosen.values()))
        pyogrio.raw.write(
            path := fresh(".gpkg"), shapes, [codes], ["class"], geometry_type="Unknown", crs=self.shapes[1]
        )
        return labelled, (self.truth > 0) & ~labelled, path

    def _raster(self, labelled):
        return write((self.truth * labelled)[None], self.scene, nodata=0)


def forest_and_filter(case, labelled, seed, field=None):
    bands, mapped = read(case.scene), read(field or case.scene)
    forest = RandomForestClassifier(100, random_state=seed).fit(bands[:, labelled].T, case.truth[labelled])
    decided = forest.predict(mapped.reshape(len(mapped), -1).T).reshape(labelled.shape)
    votes = [ndimage.uniform_filter(1.0 * (decided == code), 5) for code in forest.classes_]
    return forest.classes_[np.argmax(votes, axis=0)]


def compare(title, case, split, seeds, field=None):
    """Print the mean accuracies, and return the lead."""
    rows = []
    for seed in range(seeds):
        labelled, scored, labels = split(seed)
        mapped = map_scene(case.scene, labels, out := fresh(), field=field, ask=0, audit=0, seed=seed)
        maps = read(out / "map.tif")[0], forest_and_filter(case, labelled, seed, field)
        ours, peer = (np.mean((each == case.truth)[scored]) for each in maps)
        whole, (low, high) = np.mean((maps[0] == case.truth)[case.truth > 0]), mapped.forecast.interval
        rows.append([ours, peer, whole, mapped.forecast.accuracy, low <= whole <= high, high - low])
        rows[-1] += [mapped.model.steps[0].kept]
        rows[-1] += [
            recall_score(case.truth[scored], each[scored], labels=np.unique(case.truth[scored]), average="macro")
            for each in maps
        ]
    ours, peer, *others = np.array(rows).T * 100
    print(f"{title:<40}", *(f"{each.mean():8.1f}" for each in (ours, peer, *others)), end=" ")
    print(f"{(ours - peer).min():8.1f}", ours.round(1), flush=True)
    return ours.mean() - peer.mean()


@dataclass
class Checkable:
    """A map where its truth is known."""

    codes: np.ndarray
    grid: object

    @property
    def shape(self):
        return self.codes.shape

    def classes(self, box):
        return box.cut(self.codes, Box(0, 0, *self.shape))

    def hectares(self, box):
        return self.grid.hectares(box)


def normal_intervals(mapped, said, true):
    """Equations 9 and 10 of Olofsson et al. (2014), at 90%."""
    counts = np.zeros((len(mapped), len(mapped)))
    np.add.at(counts, (said, true), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(sizes, 1)
    error = np.sqrt(mapped**2 @ (shares * (1 - shares) / np.maximum(sizes - 1, 1)))
    return (mapped @ shares)[:, None] + 1.645 * error[:, None] * [-1, 1]


def areas(case, draws=200, points=200):
    mapped = map_scene(case.scene, case.ten_pixels(0)[2], out := fresh(), ask=0, audit=0)
    codes = np.array(mapped.legend.codes)
    known = Checkable(np.where(case.truth > 0, np.searchsorted(codes, read(out / "map.tif")[0]), -1), mapped.grid)
    truth, sizes = np.searchsorted(codes, case.truth), known.hectares(Box(0, 0, *known.shape))
    real, found = np.bincount(truth[case.truth > 0], sizes[case.truth > 0]), []
    for seed in range(draws):
        pixels, chances = draw_pixels(known, len(codes), points, np.random.default_rng(seed), np.zeros(0, int))
        ours = Areas.estimate(known, mapped.forecast, Audit(pixels, truth.flat[pixels], chances, np.ones(points)), seed)
        found.append([ours.intervals, normal_intervals(ours.mapped, known.codes.flat[pixels], truth.flat[pixels])])
    for name, (low, high) in zip(("fieldwise", "normal"), np.transpose(found, (1, 3, 0, 2)), strict=True):
        held = ((low <= real + 1e-9) & (real <= high + 1e-9)).mean(axis=0)
        print(f"{case.name:<14}{name:<11}{held.mean():6.1%}{held.min():13.1%}{(high - low).mean() / real.sum():9.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["accuracy", "dates", "areas"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--protocols", nargs="+", default=PROTOCOLS, choices=PROTOCOLS)
    parser.add_argument("--only", default="", help="the start of a scene's name")
    options = parser.parse_args()
    slovenia = Case.of("Slovenia", options.folder / "slovenia_sentinel2")
    cases = [Case.indian_pines(), slovenia, Case.of("Amazon", options.folder / "amazon_sentinel2")]
    cases.append(Case.of("Carolina", options.folder / "carolina_landsat"))
    cases = [case for case in cases if case.name.startswith(options.only)]
    if {"accuracy", "dates"} & set(options.parts):
        names = "ours", "peer", "whole", "forecast", "holds", "width", "context", "recall", "peer's", "worst"
        print(" " * 40, *(name.rjust(8) for name in names), "by seed")
    for protocol in options.protocols * ("accuracy" in options.parts):
        leads = [compare(f"{case.name}, {protocol}", case, getattr(case, protocol), options.seeds) for case in cases]
        print(f"Mean lead {np.mean(leads):.1f}")
    for field in sorted(slovenia.scene.parent.glob("scene_*.tif")) * ("dates" in options.parts):
        for protocol in options.protocols:
            compare(f"{field.stem}, {protocol}", slovenia, getattr(slovenia, protocol), options.seeds, field)
    if "areas" in options.parts:
        print(f"{'':<25} holds  worst class    width")
        for case in cases:
            areas(case)
