"""Audits are fair draws, and their intervals hold however wrong the label-free forecast is."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, binomtest

from fieldwise import InputError
from fieldwise.field.audit import draw_audit, pool_rounds
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.forecast import forecast_decisions, rates
from fieldwise.forecasting.uncertainty import Uncertainty

PLAIN = 1 - np.eye(3)


class Field:
    """Three decisions, one of them rare, and true classes that follow the probabilities or defy them."""

    def __init__(self, world="calibrated", n=1500, costs=PLAIN):
        rng = np.random.default_rng(1)
        self.proba, self.costs = rng.dirichlet([0.6, 0.3, 0.05], n), costs
        self.decided, sure = self.proba.argmax(axis=1), self.proba.max(axis=1)
        self.truth = (self.proba.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
        if world == "confidently wrong":
            self.truth = (self.decided + (sure > 0.9)) % 3
        if world == "rare class hides":
            self.truth = np.where(rng.random(n) < 0.04, 2, self.decided)
        if world == "flawless":
            self.truth = self.decided
        self.confusion = np.bincount(3 * self.truth + self.decided, minlength=9).reshape(3, 3) / n
        self.accuracy = np.mean(self.truth == self.decided)
        self.free = forecast_decisions(self.proba, self.decided, Uncertainty(0.1, 0.1, ""), np.arange(3), costs, n, 0)

    def audit(self, rows, chances=None, labels=None):
        truth = np.full(len(self.truth), -1)
        truth[rows] = self.truth[rows] if labels is None else labels
        chances = None if chances is None else chances[np.argsort(rows)]
        return audited_forecast(self.free, self.proba, self.decided, truth, chances, self.costs, 0)


def inside(intervals, values):
    return (np.asarray(intervals)[..., 0] <= values) & (values <= np.asarray(intervals)[..., 1])


def test_rows_are_drawn_as_often_as_their_chances_say():
    decided, rng = np.repeat([0, 1, 2, 5], [150, 40, 8, 2]), np.random.default_rng(0)
    times, stated = np.zeros(200), np.zeros(200)
    for _ in range(2000):
        rows, chances = draw_audit(decided, 30, rng, exclude=np.array([0, 160]))
        assert len(set(rows)) == 30
        times[rows] += 1
        stated[rows] = chances
    assert times[[0, 160]].sum() == 0
    assert stated.sum() == pytest.approx(30)
    assert stated[-1] == 1
    np.testing.assert_allclose(times / 2000, stated, atol=0.04)


def test_a_draw_of_nothing_or_of_more_than_there_is():
    decided, rng = np.array([0, 1, 1]), np.random.default_rng(0)
    assert [len(part) for part in draw_audit(decided, 0, rng)] == [0, 0]
    rows, chances = draw_audit(decided, 9, rng, exclude=np.array([False, True, False]))
    assert (sorted(rows), list(chances)) == ([0, 2], [1, 1])


@pytest.mark.parametrize("world", ["calibrated", "confidently wrong", "rare class hides"])
@pytest.mark.parametrize("stratified", [False, True])
def test_every_interval_holds_nine_times_in_ten(world, stratified):
    costs = PLAIN * np.array([[1], [1], [8]])
    field, rng, held, guesses = Field(world, costs=costs), np.random.default_rng(0), [], []
    for _ in range(150):
        draw = draw_audit(field.decided, 50, rng) if stratified else (rng.choice(1500, 50, replace=False),)
        f = field.audit(*draw)
        per_class = inside([f.share_intervals, f.recall_intervals, f.precision_intervals], rates(field.confusion))
        overall = inside([f.interval, f.cost_interval], np.array([field.accuracy, (field.confusion * costs).sum()]))
        held.append([*overall, *per_class.ravel()])
        guesses.append(f.accuracy)
    assert np.min(np.mean(held, axis=0)) >= 0.85
    assert np.mean(held) >= 0.9
    assert np.mean(guesses) == pytest.approx(field.accuracy, abs=0.04)


def test_telling_confidence_narrows_the_exact_interval():
    field, rng, ratios = Field(), np.random.default_rng(0), []
    for _ in range(40):
        rows = rng.choice(1500, 50, replace=False)
        exact = binomtest(int((field.truth == field.decided)[rows].sum()), 50).proportion_ci(0.9)
        ratios.append(np.ptp(field.audit(rows).interval) / np.ptp(exact))
    assert np.mean(ratios) < 0.96


def test_in_a_large_field_with_flat_confidence_it_is_the_exact_interval():
    field = Field("flawless", n=200_000)
    field.proba = np.eye(3)[field.decided]
    labels = (field.decided[:50] + (np.arange(50) < 9)) % 3
    assert field.audit(np.arange(50), labels=labels).audit_interval == pytest.approx(
        binomtest(41, 50).proportion_ci(0.9), abs=1e-3
    )


@pytest.mark.parametrize("expected", [0.6, 0.8, 0.95])
def test_a_forecast_shortens_the_interval_if_it_is_right_and_cannot_break_it_if_not(expected):
    """The chance of each outcome of 40 rows is summed, for every true accuracy."""
    field, outcomes, accuracies = Field("flawless", n=4000), np.arange(41), np.linspace(0.3, 0.99, 70)[:, None]
    field.proba = np.eye(3)[field.decided]
    field.free = replace(field.free, accuracy=expected, interval=expit(logit(expected) + np.array([-0.5, 0.5])))
    found = [field.audit(np.arange(40), labels=(field.decided[:40] + (np.arange(40) >= k)) % 3) for k in outcomes]
    near, exact = (np.array([getattr(each, name) for each in found]) for name in ("interval", "audit_interval"))
    holds = (binom.pmf(outcomes, 40, accuracies) * inside(near, accuracies)).sum(axis=1)
    assert holds.min() > 0.86 and holds.mean() > 0.9
    assert binom.pmf(outcomes, 40, expected) @ (np.ptp(near, axis=1) / np.ptp(exact, axis=1)) < 0.85


def test_a_flawless_model_is_inside_its_interval():
    assert Field("flawless").audit(np.arange(50)).interval[1] == 1


def test_twenty_right_answers_do_not_promise_perfection():
    field = Field()
    assert 0.9 < field.audit(np.flatnonzero(field.truth == field.decided)[:20]).accuracy < 0.98


def test_an_audit_of_every_row_is_the_truth():
    field = Field(n=300)
    forecast = field.audit(np.arange(300))
    np.testing.assert_allclose(forecast.confusion, field.confusion)
    np.testing.assert_allclose(forecast.interval, field.accuracy, atol=1e-5)
    assert forecast.audited == 300


def test_the_parts_of_an_audited_forecast_agree():
    field = Field("confidently wrong")
    forecast = field.audit(*draw_audit(field.decided, 60, np.random.default_rng(0)))
    np.testing.assert_allclose(forecast.confusion.sum(axis=0), field.confusion.sum(axis=0))
    assert forecast.cost == pytest.approx(1 - forecast.accuracy) == forecast.accepted_errors[0]
    assert forecast.cost_interval == pytest.approx(1 - np.array(forecast.interval)[::-1])
    assert field.audit(np.array([], dtype=int)) is field.free


def test_a_class_never_met_is_an_error_and_no_known_class():
    field = Field("flawless")
    forecast = field.audit(np.arange(200), labels=np.where(np.arange(200) % 2, 3, field.decided[:200]))
    assert inside(forecast.interval, 0.5) and forecast.interval[1] < 0.6
    assert forecast.confusion.sum() == pytest.approx(1)
    assert "never met turned up in 100" in forecast.assumes


def test_rows_that_were_not_drawn_by_lot_stand_only_for_themselves():
    field = Field("flawless")
    drawn, chosen = np.flatnonzero(field.decided < 2)[:40], np.flatnonzero(field.decided == 2)[:10]
    labels = np.r_[field.decided[drawn], np.zeros(10, int)]
    forecast = field.audit(np.r_[drawn, chosen], np.r_[np.full(40, 0.03), np.ones(10)], labels)
    assert forecast.audited == 40
    assert forecast.interval[0] > 0.9
    assert forecast.precision_intervals[2, 1] > 0.7


def test_rounds_spread_over_different_decisions_pool_into_one_fair_audit():
    field, rng, held, widths = Field("confidently wrong"), np.random.default_rng(0), [], []
    for _ in range(150):
        first, first_chances = draw_audit(field.proba[:, 0] > 0.97, 10, rng)
        second, second_chances = draw_audit(field.decided, 70, rng, exclude=first)
        chances = pool_rounds(np.r_[first_chances, second_chances], np.repeat([1, 2], [10, 70]))
        interval = field.audit(np.r_[first, second], chances).interval
        held.append(inside(interval, field.accuracy))
        widths.append(np.ptp(interval))
    assert np.mean(held) >= 0.88
    assert np.mean(widths) < 0.21


@pytest.mark.parametrize("chances", [[0, 0.1], [0.1, 1.5], [np.nan, 0.1], [1, 1]])
def test_impossible_chances_are_refused(chances):
    with pytest.raises(InputError, match="Every audited row"):
        Field().audit(np.arange(2), np.array(chances))
