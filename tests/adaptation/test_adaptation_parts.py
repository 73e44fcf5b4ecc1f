"""The steps of an adaptation, each alone."""

import numpy as np
import pytest
from scipy.special import softmax

from fieldwise.adaptation.column_shift import ColumnShift
from fieldwise.adaptation.corrections.clusters import Clusters, SoftClasses
from fieldwise.adaptation.corrections.drift import Matcher
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.adaptation.shares import estimate_shares
from fieldwise.core.arrays import normalise, one_hot
from fieldwise.core.shares import tilt
from fieldwise.features.encoding import Encoding
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.policy import Policy
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.labelled import Labelled

NUMBERS, ALL = np.zeros(2, bool), np.ones(2, bool)


def two_classes(n, share, seed, apart=2.0):
    """Points, their classes, and the exact probabilities for equal shares."""
    rng = np.random.default_rng(seed)
    codes = (rng.random(n) < share).astype(np.intp)
    points = rng.standard_normal((n, 2)) + np.outer(codes - 0.5, [apart, 0])
    return points, codes, softmax(np.outer(points[:, 0], [0, apart]), axis=1)


def test_the_mixture_finds_the_shares_and_tells_a_shift_from_chance():
    points, codes, _ = two_classes(500, 0.5, 0)
    mixture, field = ClassMixture(points, one_hot(codes, 2)), two_classes(600, 0.1, 1)[0]
    assert mixture.compare(field).shares == pytest.approx([0.9, 0.1], abs=0.06)
    assert mixture.compare(field).misfit < 1 < 10 < mixture.compare(field + np.array([0, 1])).misfit


@pytest.mark.parametrize(("share", "changed"), [(0.5, False), (0.15, True)])
def test_shares_change_only_on_evidence(share, changed):
    _, codes, held_out = two_classes(400, 0.5, 0)
    estimate = estimate_shares(two_classes(2000, share, 1)[2], held_out, one_hot(codes, 2), misfit=0)
    assert round(estimate.changed) == changed
    assert estimate.shares[1] == pytest.approx(share, abs=0.04)


def test_moved_classes_make_new_shares_harder_to_believe():
    _, codes, held_out = two_classes(400, 0.5, 0)
    proba = two_classes(2000, 0.3, 1)[2]
    steady, moved = (estimate_shares(proba, held_out, one_hot(codes, 2), misfit).changed for misfit in (0, 10))
    assert moved < 0.2 < 0.9 < steady


def test_tilt_reaches_the_shares():
    proba = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    assert normalise(proba * tilt(proba, np.array([0.7, 0.2, 0.1]))).mean(axis=0) == pytest.approx([0.7, 0.2, 0.1])


def test_an_alignment_at_the_true_shares_undoes_the_drift_despite_gaps_and_a_wild_cell():
    points, codes, _ = two_classes(2000, 0.5, 0)
    labelled, field = Labelled.gather(points, codes, np.ones(2000), None, 2, 0), two_classes(2000, 0.1, 1)[0]
    drifted = field * [3, 0.5] + [10, -4]
    drifted[0], drifted[1] = np.nan, 999_999
    alignment = Matcher(Encoding.learn(points, NUMBERS, ALL), labelled, drifted).at(np.array([0.9, 0.1]))
    assert np.abs(alignment(drifted) - field)[2:].mean() < 0.1
    assert np.isnan(alignment(drifted)[0]).all()


def test_the_discriminant_is_linear_discriminant_analysis():
    points, codes, _ = two_classes(500, 0.3, 0)
    slopes = SoftClasses(points).fit(one_hot(codes, 2)).slopes
    means = np.array([points[codes == code].mean(axis=0) for code in (0, 1)])
    ridge = points.var(axis=0).mean() * 0.05 / 0.95 * np.eye(2)
    within = np.cov((points - means[codes]).T, bias=True) + ridge
    assert slopes[:, 1] - slopes[:, 0] == pytest.approx(np.linalg.solve(within, means[1] - means[0]))


@pytest.mark.parametrize("refine", [Clusters.smooth, Clusters.regroup])
def test_clusters_outvote_scattered_errors(refine):
    points, codes, _ = two_classes(400, 0.5, 0, apart=10)
    noisy = 0.2 + 0.6 * one_hot(np.where(np.arange(400) < 60, 1 - codes, codes), 2)
    clusters = Clusters(Embedding.learn(points, NUMBERS, ALL), points, None)
    assert np.mean(refine(clusters, noisy[None])[0].argmax(axis=1) == codes) > 0.98
    (true,), (scattered,) = clusters.graph.features(np.array([codes, noisy.argmax(axis=1)]), 2)["cut"]
    assert true < 0.02 < 0.2 < scattered


@pytest.mark.parametrize("refine", [Clusters.blend, Clusters.diffuse, Clusters.smooth, Clusters.regroup])
def test_a_stack_is_refined_as_each_of_it_alone(refine):
    points, codes, proba = two_classes(200, 0.5, 0)
    labelled = Labelled.gather(points[:20], codes[:20], np.ones(20), None, 2, 0)
    clusters = Clusters(Embedding.learn(points, NUMBERS, ALL), points, labelled)
    stack = np.array([proba, normalise(proba * [1, 5]), proba[:, ::-1]])
    assert refine(clusters, stack) == pytest.approx(
        np.array([refine(clusters, each[None])[0] for each in stack]), abs=1e-5
    )


@pytest.mark.parametrize("rounded", [False, True])
def test_the_columns_that_held_still_give_the_shares_and_the_others_are_named(rounded):
    rng = np.random.default_rng(0)

    def rows(n, share):
        codes = (rng.random(n) < share).astype(np.intp)
        values = 10 * (rng.standard_normal((n, 6)) + codes[:, None])
        return values.round() if rounded else values, codes

    labelled, field = Labelled.gather(*rows(600, 0.5), np.ones(600), None, 2, 0), rows(1000, 0.15)[0]
    field[:, :2] += 15.3
    encoding = Encoding.learn(labelled.values, np.zeros(6, bool), np.ones(6, bool))
    known, points = encoding.points(labelled.values), encoding.points(field)
    found = ColumnShift.estimate(encoding, labelled, known, field, points, None)
    assert found.shares[1] == pytest.approx(0.15, abs=0.06)
    assert found.drifted.round().tolist() == [1, 1, 0, 0, 0, 0]
    assert found.rescaled == rounded


def test_chows_threshold_accepts_all_that_the_limit_allows():
    def least_confidence(confidence, max_error):
        return Policy(np.arange(2), 1 - np.eye(2), max_error=max_error).threshold(confidence)

    confidence = np.array([1.0, 1.0, 0.9, 0.8, 0.6, 0.6])
    assert least_confidence(confidence, 0.08) == 0.8
    assert least_confidence(confidence, 0.15) == 0.8  # one of the two equal rows would fit, but not both
    assert least_confidence(confidence[-2:], 0.05) == 0.95


def test_intervals_of_exact_probabilities_hold_at_their_level():
    costs, held = np.array([[0, 1], [5, 0]]), []
    for seed in range(40):
        _, codes, proba = two_classes(300, 0.5, seed)
        decided = proba.argmax(axis=1)
        forecast = forecast_decisions(proba, decided, Uncertainty(0, 0, ""), np.arange(2), costs, 300, seed)
        truths = np.mean(codes == decided), costs[codes, decided].mean(), decided[codes == 1].mean()
        intervals = forecast.interval, forecast.cost_interval, forecast.recall_intervals[1]
        held += [low <= truth <= high for truth, (low, high) in zip(truths, intervals, strict=True)]
    assert 0.82 < np.mean(held) < 0.99
