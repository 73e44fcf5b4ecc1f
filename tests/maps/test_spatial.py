from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

from fieldwise import FieldClassifier
from fieldwise.core.boxes import Box, tiles
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.meta.calibration import Calibration
from fieldwise.spatial import areas, network, sampling
from fieldwise.spatial.areas import Areas, Audit, draw_pixels
from fieldwise.spatial.calibration import PixelCalibration
from fieldwise.spatial.dates import match_dates
from fieldwise.spatial.evidence import LabelledPixels, choose_context
from fieldwise.spatial.features import Features
from fieldwise.spatial.filters import Neighbours
from fieldwise.spatial.model import SceneModel, Survey
from fieldwise.spatial.sampling import Sample


@dataclass
class InMemory:
    values: np.ndarray
    sizes: np.ndarray | None = None

    @property
    def shape(self):
        return self.values.shape[-2:]

    @property
    def names(self):
        return tuple(map(str, range(len(self.values))))

    def read(self, box):
        return self.classes(box).astype(np.float32)

    def classes(self, box):
        return box.cut(self.values, Box(0, 0, *self.shape))

    def hectares(self, box):
        return box.cut(self.sizes, Box(0, 0, *self.shape))


def features_of(scene):
    sample = Sample.draw(scene, 0)
    return Features.learn(scene.names, sample, sample)


@pytest.mark.parametrize("shape", [(7, 9), (1, 3), (5, 1)])
def test_the_filter_against_brute_force(shape):
    rng = np.random.default_rng(0)
    layers, guide = rng.random((2, 2, *shape), np.float32)
    valid, expected = rng.random(shape) > 0.2, layers.astype(float)
    for offset in (0, 1), (1, 0), (0, 4), (4, 0):
        before = expected.copy()
        for at in map(tuple, np.argwhere(valid)):
            near = [tuple(np.add(at, np.multiply(side, offset))) for side in (-1, 0, 1)]
            near = [each for each in near if min(each) >= 0 and np.less(each, shape).all() and valid[each]]
            weights = [np.exp(-((guide[:, *at] - guide[:, *each]) ** 2).sum()) for each in near]
            expected[:, *at] = np.average([before[:, *each] for each in near], axis=0, weights=weights)
    assert Neighbours(valid, guide).mean(layers, (1, 4)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n_bands", [4, 24])
def test_features_have_no_seams(n_bands):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_bands, 40, 50))
    values[rng.random(values.shape) < 0.01], values[:, 9:14, 20:30] = np.nan, np.nan
    features = features_of(scene := InMemory(values))
    whole = features.read(scene, Box(0, 0, 40, 50))
    assert len(whole.layers) == 3 * min(n_bands, 16) and np.isfinite(whole.layers).all()
    for box in tiles(scene.shape, 13):
        assert np.allclose(features.read(scene, box).layers, whole.within(box).layers, atol=1e-5)


def test_a_gap_is_filled_from_the_other_bands():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(40, 50)) * np.array([1, 2, -3])[:, None, None] + 0.05 * rng.normal(size=(3, 40, 50))
    values = np.vstack([truth, np.ones((1, 40, 50))])
    values[2, :10], values[0, 5:15] = np.nan, np.nan
    features = features_of(scene := InMemory(values))
    assert features.used.tolist() == [0, 1, 2]
    assert np.abs(features.read(scene, Box(0, 0, 40, 50)).layers[:3] - truth).max() < 0.5


def test_a_scene_that_is_mostly_empty_is_sampled_until_there_is_enough(monkeypatch):
    monkeypatch.setattr(sampling, "_PIXELS", 500)
    values = np.full((1, 300, 300), np.nan)
    values[0, 259:, 250:] = 1
    pixels = Sample.draw(InMemory(values), 0).pixels()
    assert 500 <= len(set(pixels)) == len(pixels) < 41 * 50 and (values.ravel()[pixels] == 1).all()


def choice(bands, pixels, codes, groups):
    features = features_of(scene := InMemory(bands))
    return choose_context(scene, features, LabelledPixels(pixels, features.at(scene, pixels), codes, groups), 0)


def test_neighbours_count_in_fields_and_not_in_speckle(gis):
    rng = np.random.default_rng(0)
    bands, truth = gis.landscape(noise=700)
    pixels = rng.permutation(truth.size)[:200]
    assert choice(bands, pixels, truth.flat[pixels], np.arange(200)).smoothing != ()
    speckle = rng.integers(3, size=truth.shape)
    chosen = choice(speckle + 0.2 * rng.normal(size=(2, *truth.shape)), pixels, speckle.flat[pixels], np.arange(200))
    assert (chosen.context, chosen.smoothing) == (False, ())


def test_the_pixels_of_one_polygon_do_not_vouch_for_each_other():
    """The classes are drawn at random, so only a polygon's own pixels can tell its class."""
    rng = np.random.default_rng(1)
    polygons = np.arange(30).reshape(5, 6).repeat(10, 0).repeat(10, 1)
    bands = rng.normal(size=(3, 30))[:, polygons] + rng.normal(size=(3, 50, 60))
    pixels = rng.permutation(polygons.size)[:400]
    groups = polygons.flat[pixels]
    codes = rng.permutation(30)[groups] % 3
    assert choice(bands, pixels, codes, np.arange(400)).context
    assert not choice(bands, pixels, codes, groups).context


def test_dates_are_matched_on_the_pixels_that_did_not_change():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 3))
    after = (before + 0.05 * rng.normal(size=before.shape)) * [2, 0.5, 1] + [10, 0, -3]
    after[:600] = [9, 5, 0] + 0.1 * rng.normal(size=(600, 3))  # a flood
    gains, offsets, (step,) = match_dates(before, after)
    assert step.kept and (after * gains + offsets)[600:] == pytest.approx(before[600:], abs=0.3)
    gains, offsets, (step,) = match_dates(before, rng.permutation(after[600:]).repeat(2, axis=0)[:2000])
    assert not step.kept and (gains == 1).all() and not offsets.any()


def test_pixels_are_calibrated_as_rows_are():
    proba = softmax(np.random.default_rng(0).normal(size=(200, 3)), axis=1)
    calibration = Calibration(1.5, np.array([1, 0.5, 0.1]))
    best, confidence = PixelCalibration.of(calibration, 3).decide(proba.T)
    assert np.array_equal(best, calibration(proba).argmax(axis=1))
    assert confidence == pytest.approx(calibration(proba).max(axis=1))


def test_shares_that_contradict_the_labelled_pixels_are_refused(gis, monkeypatch):
    bands, truth = gis.landscape(noise=300)
    truth[:, 24:], bands[:, :, 24:] = 0, np.tile(bands[:, :12, :12], (4, 3))
    scene, pixels = InMemory(bands), np.random.default_rng(0).permutation(truth.size)[:90]
    features = features_of(scene)
    labelled = LabelledPixels(pixels, features.at(scene, pixels), truth.flat[pixels], np.arange(90))
    model = SceneModel.fit(scene, features, labelled, 0)
    survey = Survey(scene, Sample.draw(scene, 0), model.features, 0)
    misjudged = FieldClassifier(priors=[1e-9, 1 - 2e-9, 1e-9]).fit(survey.table[:90], truth.flat[survey.pixels[:90]])
    monkeypatch.setattr("fieldwise.spatial.model.copy", lambda classifier: misjudged)
    adapted = model.adapted(survey, labelled)
    assert not adapted.steps[-1].kept and "rarer classes" in adapted.steps[-1].reason
    assert adapted.classifier.score(survey.table, truth.flat[survey.pixels]) > 0.85


def test_the_network_stands_in_only_where_it_is_as_good():
    sample = np.random.default_rng(0).normal(1000, 100, (10_000, 3))

    def smooth(layers):
        return softmax(layers / 50, axis=0)

    fast, layers = (
        network.faster(smooth, sample, sample[:0], 0),
        np.array([[900, 1100, 1000], [9e5, 0, 9e5]], np.float32).T,
    )
    assert fast is not smooth and fast(layers)[:, 0] == pytest.approx(smooth(layers)[:, 0], abs=0.05)
    assert fast(layers)[:, 1].tolist() == [0.5, 0, 0.5]

    def jagged(layers):
        return softmax(9 * np.sin(layers), axis=0)

    assert network.faster(jagged, sample, sample[:0], 0) is jagged


def forecast_of(n_classes):
    same = np.eye(n_classes)
    return forecast_decisions(same, np.arange(n_classes), Uncertainty(1, 1, ""), np.arange(n_classes), 1 - same, 100, 0)


def test_the_audit_reaches_a_rare_class_and_its_chances_are_true(monkeypatch):
    monkeypatch.setattr(areas, "_TILE", 8)
    monkeypatch.setattr(areas, "_MINIATURE", 100)
    codes = np.zeros((20, 20), np.int16)
    codes[:3], codes[9:, 9:], codes[4, 4:7] = -1, 1, 2
    weights = np.zeros(400)
    for seed in range(300):
        pixels, chances = draw_pixels(InMemory(codes), 3, 18, np.random.default_rng(seed), np.array([399]))
        assert len(set(pixels)) == 18 and 2 in codes.flat[pixels]
        weights[pixels] += 1 / chances / 300
    assert not weights[:60].any() and not weights[399]
    assert weights[60:399].min() > 0.2 and np.bincount(codes.flat[60:], weights[60:]) == pytest.approx(
        [216, 120, 3], rel=0.05
    )


def test_area_intervals_hold_where_pixels_differ_in_size():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, (60, 60), p=[0.7, 0.25, 0.05])
    wrong = rng.random(truth.shape) < np.linspace(0, 0.5, 60)[:, None]
    sizes = np.linspace(0.2, 2, 60)[:, None] * np.ones(60)
    made, real, forecast = (
        InMemory(np.where(wrong, 1, truth), sizes),
        np.bincount(truth.ravel(), sizes.ravel()),
        forecast_of(3),
    )
    found = []
    for seed in range(100):
        pixels, chances = draw_pixels(made, 3, 200, np.random.default_rng(seed), np.zeros(0, int))
        found.append(Areas.estimate(made, forecast, Audit(pixels, truth.flat[pixels], chances, np.ones(200)), seed))
    low, high = np.transpose([each.intervals for each in found], (2, 0, 1))
    assert ((low <= real) & (real <= high)).mean(axis=0).min() >= 0.88 and (high - low).mean() < 0.15 * sizes.sum()
    assert np.mean([each.estimated for each in found], axis=0) == pytest.approx(real, abs=0.01 * sizes.sum())
