"""The shipped meta-model: what must hold whatever it has learned."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from fieldwise import FieldClassifier, Tracker
from fieldwise.checking.check import check
from fieldwise.core.arrays import one_hot
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.uncertainty import NORMAL_SCORES, Uncertainty
from fieldwise.meta import model, network
from fieldwise.meta.calibration import Calibration
from fieldwise.meta.evidence import SHARES_GIVEN, Evidence
from training import examples, scenes


@pytest.fixture(scope="module")
def evidence(crop_frame):
    adapted = FieldClassifier().fit(*crop_frame(30, spread=2)).adapt(crop_frame(200, 1, spread=2, drift=3)[0])
    return adapted._model.adaptation.weighed.evidence


def reordered(evidence, candidates, classes):
    table = evidence.table(names := list(evidence.features))[candidates][:, classes]
    return Evidence(evidence.proba[candidates][..., classes], dict(zip(names, table.transpose(2, 0, 1), strict=True)))


def test_the_weights_are_small():
    assert len(model.WEIGHTS.read_bytes()) < 2_000_000


def test_the_order_of_classes_and_of_candidates_does_not_matter(evidence):
    candidates, classes = np.r_[0, np.arange(len(evidence.proba) - 1, 0, -1)], np.array([2, 0, 1])
    other = reordered(evidence, candidates, classes)
    first, second = model.weigh(evidence), model.weigh(other)
    assert np.count_nonzero(first.weights) > 1
    assert second.weights == pytest.approx(first.weights[candidates], abs=1e-5)
    assert second(other.proba) == pytest.approx(first(evidence.proba)[:, classes], abs=1e-5)
    quantiles = [model.uncertainty_of(*pair, "").quantiles for pair in ((evidence, first), (other, second))]
    assert quantiles[0] == pytest.approx(quantiles[1], abs=1e-3)


def test_the_quantiles_rise_and_any_features_may_be_lacking_or_wild(evidence):
    names = list(evidence.features)
    for features in evidence.features, {}, dict.fromkeys(names[::2], 1e30), dict.fromkeys(names, -np.inf):
        weighing = model.weigh(told := Evidence(evidence.proba, features))
        quantiles = model.uncertainty_of(told, weighing, "").quantiles
        assert weighing(told.proba).sum(axis=1) == pytest.approx(1)
        assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all()


def test_the_temperature_leaves_a_rare_class_its_share():
    proba = softmax(np.random.default_rng(0).normal([3.2, 0], 0.4, (2000, 2)), axis=1)
    outputs = np.zeros((1, 2, 4)) + np.array([0, 0.6, 0, 0])
    power, logs = network.calibration(outputs, np.ones(1), proba.mean(axis=0), True, np)
    assert power > 1.3
    assert Calibration(power.item(), np.exp(logs))(proba)[:, 1].mean() == pytest.approx(proba[:, 1].mean(), rel=0.1)
    assert Calibration(power.item())(proba)[:, 1].mean() < 0.5 * proba[:, 1].mean()


def test_given_shares_are_not_changed_by_class_weights(evidence):
    weighing = model.weigh(told := evidence.adding({SHARES_GIVEN: True}))
    shares, calibration = weighing.weights @ told.proba.mean(axis=1), weighing.calibration
    ratios = calibration.class_weights / (shares + 1e-4) ** (1 - calibration.power)
    assert ratios == pytest.approx(ratios[0], rel=1e-4)


def test_a_forecast_follows_the_quantiles():
    proba = np.tile([[0.9, 0.1], [0.3, 0.7]], (50, 1))
    accuracies = np.interp(NORMAL_SCORES, [-2.6, -1.645, 0, 1.645, 2.6], [0.2, 0.4, 0.7, 0.75, 0.8])
    uncertainty = Uncertainty.around(0.8, np.arcsin(accuracies**0.5), "")
    forecast = forecast_decisions(proba, proba.argmax(axis=1), uncertainty, np.arange(2), 1 - np.eye(2), 10**7, 0)
    assert (forecast.accuracy, *forecast.interval) == pytest.approx((0.7, 0.4, 0.75), abs=0.01)
    assert forecast.accepted_errors[0] == pytest.approx(0.3)
    assert forecast.confusion.sum(axis=0) == pytest.approx([0.5, 0.5])


def test_the_weights_know_every_feature_that_a_caller_supplies(crop_frame):
    """A feature that is new or renamed is ignored until `make meta-model` has run."""
    rng, (X, y) = np.random.default_rng(0), crop_frame(135)
    field, truth = crop_frame(120, 1, drift=4)
    scores, sites = (
        softmax(rng.normal(size=(135, 3)) + 2 * one_hot(pd.factorize(y)[0], 3), axis=1),
        np.arange(135) // 45,
    )
    with examples.recording() as recorder:
        FieldClassifier().fit(X, y, groups=sites).adapt(field).teach(field[:20], truth[:20]).adapt(X).predict(X)
        FieldClassifier(priors=[1, 1, 2]).fit(X, y).adapt(field).teach(field[:20], truth[:20]).predict(field)
        Tracker().fit(X, y).track(field)
        check(scores, y, scores)
        told = recorder.taken()
        told += [each.evidence for each in scenes.mapped(X.assign(label=y, domain="all"), recorder, rng)]
    names = {name for each in told for name in each.features}
    assert {"sources", "answers", "stream", "scores", "map"} <= {name.partition(":")[0] for name in names}
    assert names - set(model.shipped().forecaster.features) == set()
    assert {name for name in names if not name.startswith("stream")} - set(model.shipped().weigher.features) == set()
