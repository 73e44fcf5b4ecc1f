"""Plans for classes whose truth is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from fieldwise import FieldClassifier
from fieldwise.errors import InputError
from fieldwise.planning import plan

BAYES_ERROR = 0.158655


def gaussians(counts, means=(0, 2), n_columns=4, seed=0):
    y = np.arange(len(counts)).repeat(counts)
    X = np.random.default_rng(seed).normal(size=(len(y), n_columns))
    X[:, 0] += np.array(means)[y]
    return X, y


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.fixture(scope="module")
def two():
    return plan(*gaussians([150, 150]), alarm=1, max_false_alarms=0.1)


def test_the_floor_and_the_overlap_are_those_of_the_densities(two):
    assert holds(two.floor, BAYES_ERROR) and two.floor.high - two.floor.low < 0.15
    assert two.overlap.rho[0, 1] == approx(0.4496, abs=0.1)


def test_more_labels_never_do_worse_and_never_beat_the_floor(two):
    errors = [two.forecast(n).error.value for n in (2, 10, 100, 300, 3000, 10**9)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] == approx(two.floor.value, abs=1e-3) and errors[-1] >= two.floor.value


@pytest.mark.parametrize("corrected", [False, True])
def test_the_forecast_for_a_lopsided_mix_holds(two, corrected):
    model = FieldClassifier(priors=[1, 1] if corrected else None).fit(*gaussians([480, 120], seed=1))
    X, y = gaussians([2000, 2000], seed=2)
    false_alarms, detections = np.bincount(y, model.predict(X)) / 2000
    outlook = two.forecast(600, mix=[80, 20], corrected=corrected)
    assert holds(outlook.rate(0, 1), false_alarms) and holds(outlook.rate(1, 1), detections)
    assert outlook.counts.tolist() == [480, 120] and outlook.confusion.sum(axis=1) == approx([0.5, 0.5])


def test_labels_for_inverts_the_forecast_or_says_never(two):
    needed = two.labels_for(two.forecast(1000).error.value)
    assert needed.labels.value == approx(1000, rel=0.1) and "About" in str(needed)
    never = two.labels_for(0.01)
    assert not never.reachable and never.chance < 0.05 and str(never).startswith("No number of labels")


def test_both_ways_keep_false_alarms_under_the_cap(two):
    X, y = gaussians([3000, 3000], seed=3)
    false_alarms, detections = np.bincount(y, two.model.predict_proba(X)[:, 1] > two.cap.threshold) / 3000
    assert 0.02 < false_alarms <= 0.1 and holds(two.cap.threshold_detection, detections)
    n = two.cap_false_alarms(1, 0.1, labels=400).alarm_labels
    assert 0.02 < FieldClassifier().fit(*gaussians([400 - n, n], seed=4)).predict(X[y == 0]).mean() <= 0.1
    assert two.cap_false_alarms(1, 0.1, confidence=0.99, labels=400).alarm_labels < n


def test_a_cap_too_tight_for_the_pilot_gets_no_threshold(two):
    cap = two.cap_false_alarms(1, 0.001)
    assert cap.threshold is None and cap.rows_needed == 2302 and "2,302" in str(cap)


def test_more_labels_support_more_columns(two):
    assert two.columns_supported(2000).value == approx(10 * two.columns_supported(200).value, rel=0.15)


def test_a_class_that_is_harder_to_find_is_forecast_so():
    """A tight class inside a wide one: the best rule finds 93% of the first and 71% of the second."""
    X, y = gaussians([300, 300], means=(0, 0), n_columns=1)
    outlook = plan(X * np.where(y, 5, 1)[:, None], y).outlook
    assert outlook.rates.diagonal() == approx([0.933, 0.714], abs=0.06)


def test_noise_promises_nothing():
    result = plan(*gaussians([60, 60], means=(0, 0), n_columns=20), target_error=0.25)
    assert result.outlook.error.value > 0.38 and not result.needed.reachable


def test_it_finds_the_classes_that_overlap_whatever_their_names_and_order():
    X, y = gaussians([30] * 4, means=(0, 10, 10.5, 20))
    result = plan(X, y)
    renamed = plan(X[::-1] * 1e6, np.array(["d", "c", "b", "a"])[y][::-1])
    assert (result.pairs()[0].first, result.pairs()[0].second) == (1, 2) and result.pairs()[1].error.value < 0.05
    assert result.outlook.rates[0, 0] > 0.95 and result.outlook.rates[1, 2] > 0.25
    assert renamed.outlook.rates[::-1, ::-1] == approx(result.outlook.rates, abs=1e-3)


def test_frames_with_text_gaps_and_unlabelled_rows():
    X, y = gaussians([30, 30])
    columns = {"size": [None, *X[1:, 1]], "colour": [*np.where(X[:-1, 0] > 1, "red", "blue").tolist(), None]}
    labels = [None, None, *np.array(["no", "yes"])[y[2:]].tolist()]
    texts = {str(plan(frame(columns), labels, priors={"no": 9, "yes": 1})) for frame in (pd.DataFrame, pl.DataFrame)}
    (text,) = texts
    assert "58 labels" in text and "10.0% ('yes') to 90.0% ('no'), as given" in text and "no label (2)" in text


def test_near_copies_in_groups_do_not_narrow_the_interval():
    X, y = gaussians([20, 20])
    copies = X.repeat(5, axis=0) + np.random.default_rng(0).normal(0, 0.01, (200, 4))
    result = plan(copies, y.repeat(5), groups=np.arange(40).repeat(5), alarm=1, max_false_alarms=0.1)
    assert result.pilot.redundancy == approx(5, rel=0.1)
    assert result.now.error.high - result.now.error.low > 0.15 and result.cap.threshold is None


@pytest.mark.parametrize("counts", [[1, 1], [20, 1], [2, 2, 2]])
def test_a_tiny_pilot_gets_a_wide_interval_and_a_reason(counts):
    result = plan(*gaussians(counts, means=(0, 2, 4)), priors=np.ones(len(counts)), target_error=0.1)
    assert result.outlook.error.high - result.outlook.error.low > 0.2
    assert "rough guess" in str(result)


def test_columns_that_never_vary_promise_nothing():
    result = plan(np.ones((60, 2)), np.arange(60) % 2)
    assert result.floor.value > 0.45 and "nan" not in str(result)


def test_many_classes():
    result = plan(*gaussians([6] * 25, means=3 * np.arange(25), n_columns=1))
    assert result.outlook.rates.sum(axis=1) == approx(np.ones(25))
    assert abs(result.pairs()[0].first - result.pairs()[0].second) == 1 and "The other 5 classes" in str(result)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.forecast(1), "whole number"),
        (lambda result: result.forecast(2.5), "whole number"),
        (lambda result: result.forecast(mix=[1, 0]), "mix must give every class"),
        (lambda result: result.forecast(mix={0: 1}), "mix must give a share"),
        (lambda result: result.labels_for(5), "target error"),
        (lambda result: result.cap_false_alarms("x", 0.1), "'x'"),
        (lambda result: result.cap_false_alarms(1, 0.1, confidence=90), "confidence"),
        (lambda result: plan([[1], [2]], [0, 1], alarm=1), "both"),
        (lambda result: plan([[1], [2]], [0, 0]), "one class"),
        (lambda result: plan([[1], [2]], [None, None]), "No row has a label"),
        (lambda result: plan([[1], [2]], [0, 1], groups=[1]), "groups"),
    ],
)
def test_a_mistake_is_named(two, ask, message):
    with pytest.raises(InputError, match=message):
        ask(two)
