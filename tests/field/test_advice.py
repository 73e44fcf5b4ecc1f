"""The advised number of labels does certify a target, and is not wasteful."""

import numpy as np
import pytest

from fieldwise import InputError
from fieldwise.field.advice import (
    certifications,
    certify_accuracy,
    certify_miss_rate,
    read_targets,
    split_labels,
    worth_teaching,
)
from fieldwise.field.audit import draw_audit
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.uncertainty import Uncertainty

CLASSES, COSTS = np.array(["ill", "well"]), 1 - np.eye(2)
COUNTS = [540, 60, 120, 2280]  # 94% are right, and 10% of the ill are missed
TRUTH, DECIDED = np.repeat([0, 0, 1, 1], COUNTS), np.repeat([0, 1, 0, 1], COUNTS)
PROBA = np.array([[1800 / 2200, 400 / 2200], [200 / 7800, 7600 / 7800]])[DECIDED]


def unaudited(doubt=0.1):
    return forecast_decisions(PROBA, DECIDED, Uncertainty(doubt, 0.1, ""), CLASSES, COSTS, len(TRUTH), 0)


def audits(n, times):
    free, rng = unaudited(), np.random.default_rng(0)
    for _ in range(times):
        rows, chances = draw_audit(DECIDED, n, rng)
        truth = np.full(len(TRUTH), -1)
        truth[rows] = TRUTH[rows]
        yield audited_forecast(free, PROBA, DECIDED, truth, chances[np.argsort(rows)], COSTS, 0)


@pytest.mark.parametrize("certify", [lambda f: certify_accuracy(f, 0.9), lambda f: certify_miss_rate(f, "ill", 0.2)])
def test_the_advised_audit_usually_certifies_and_a_third_of_it_usually_does_not(certify):
    advice = certify(unaudited())
    assert advice.outlook == "within reach"
    enough, third = (
        np.mean([certify(forecast).outlook == "certified" for forecast in audits(n, 60)])
        for n in (advice.labels, advice.labels // 3)
    )
    assert enough >= 0.7
    assert third <= 0.6


def test_without_a_mistake_it_takes_about_three_over_the_error_limit():
    assert 59 <= certify_accuracy(unaudited(), 0.95).fewest <= 1.5 * 59


def test_only_an_audit_certifies_or_refutes():
    (audited,) = audits(600, 1)
    assert [certify_accuracy(unaudited(), target).outlook for target in (0.6, 0.99)] == ["within reach", "doubtful"]
    assert [certify_accuracy(audited, target).outlook for target in (0.6, 0.99)] == ["certified", "refuted"]
    assert str(certify_accuracy(audited, 0.6)) == "The audit certifies an accuracy of at least 60%."


def test_no_advice_asks_for_more_labels_than_there_are_rows():
    assert 2700 < certify_accuracy(unaudited(), 0.93999).labels <= len(TRUTH)


def test_the_split_of_the_next_labels_follows_the_target():
    def split(target):
        return split_labels(certifications(unaudited(), target, {}))

    accuracy = unaudited().accuracy
    assert split(None) == split(accuracy - 0.005) == (30, 20)
    assert split(accuracy + 0.02) == (40, 10)
    assert split(accuracy - 0.1) == (10, 40)
    assert split(accuracy - 0.2)[1] == certify_accuracy(unaudited(), accuracy - 0.2).labels


def test_when_to_stop_buying():
    assert worth_teaching(unaudited(), gain=0.02)
    assert not worth_teaching(unaudited(), gain=0.002)
    assert not worth_teaching(unaudited(), gain=0.02, target=0.8)
    assert worth_teaching(unaudited(doubt=3), gain=0.002)


def test_targets_are_checked():
    assert read_targets(0.9, {"Well ": 0.1}, CLASSES) == {1: 0.1}
    with pytest.raises(InputError, match="not 95"):
        read_targets(95, {}, CLASSES)
    with pytest.raises(InputError, match="'sick', which is not"):
        read_targets(None, {"sick": 0.1}, CLASSES)
