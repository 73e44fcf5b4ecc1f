"""Caps on misses and false alarms."""

from copy import copy

import numpy as np
import pytest
from scipy import stats

from fieldwise import FieldClassifier, InputError, load
from fieldwise.forecasting.caps import Cap, bound
from fieldwise.forecasting.policy import Policy


def patients(n, seed, ill=0.3, offset=0.0):
    rng = np.random.default_rng(seed)
    is_ill = rng.random(n) < ill
    return rng.normal(size=(n, 3)) + 0.8 * is_ill[:, None] + offset, np.where(is_ill, "ill", "well")


def rates(model, field, truth):
    alarms = model.predict(field) == "ill"
    return 1 - alarms[truth == "ill"].mean(), alarms[truth != "ill"].mean()


@pytest.fixture(scope="module")
def free():
    return FieldClassifier().fit(*patients(400, 0))


@pytest.mark.parametrize(("n", "weighted"), [(8, False), (60, False), (120, True)])
def test_the_bound_holds_nine_times_in_ten_and_not_much_more(n, weighted):
    rng, beyond = np.random.default_rng(0), []
    for _ in range(400):
        scores, weights = rng.normal(size=n), rng.choice([1.0, 3.0], n) if weighted else np.ones(n)
        beyond.append(stats.norm.sf(bound(scores, weights, 0.1, weights.sum() ** 2 / (weights @ weights), np.inf)))
    assert 0.87 < np.mean(np.array(beyond) <= 0.1) < 0.97


@pytest.mark.parametrize("ill", [0.3, 0.08])
def test_a_cap_on_misses_holds_whatever_the_shares_and_says_what_it_costs(free, ill):
    field, truth = patients(3000, 1, ill)
    model = copy(free).adapt(field)
    missed, accuracy, proba = rates(model, field, truth)[0], model.score(field, truth), model.predict_proba(field)
    (cap,) = model.set_params(max_miss={"ill": 0.1}).caps_
    assert missed > 0.3 and 0.02 < rates(model, field, truth)[0] <= 0.1
    assert cap.assured and str(cap).startswith("With 90% confidence, at most 10% of “ill” is missed")
    assert cap.accuracy_lost == pytest.approx(accuracy - model.score(field, truth), rel=0.25)
    forecast = model.forecast(field)
    assert forecast.recall[0] > 0.85 and forecast.interval[0] < model.score(field, truth) < forecast.interval[1] < 0.9
    assert np.array_equal(model.predict_proba(field), proba)
    assert model.decide(field).decision.tolist() == model.predict(field).tolist()
    assert model.set_params(max_miss=None).score(field, truth) == accuracy


def test_a_cap_on_false_alarms_holds_and_a_slack_one_changes_nothing(free):
    field, truth = patients(3000, 1)
    assert rates(free, field, truth)[1] > 0.05
    assert 0.005 < rates(copy(free).set_params(max_false_alarms={"ill": 0.03}), field, truth)[1] <= 0.03
    slack = copy(free).set_params(max_false_alarms={"ill": 0.5})
    assert np.array_equal(slack.predict(field), free.predict(field)) and slack.caps_[0].changed == 0


def test_in_a_moved_field_only_an_audit_assures_it(free, tmp_path):
    field, truth = patients(1200, 2, offset=[2, -1, 0])
    model = copy(free).set_params(max_miss={"ill": 0.1}).adapt(field)
    assert "not assured" in str(model.caps_[0]) and "22 audit rows of “ill”" in str(model.caps_[0])
    assert not copy(model).teach(field[:200], truth[:200]).caps_[0].assured
    model.teach(field[:40], truth[:40], audit=True)
    assert f"and there are {(truth[:40] == 'ill').sum()}." in str(model.caps_[0])

    model.save(tmp_path / "model")
    model = load(tmp_path / "model").teach(field[40:200], truth[40:200], audit=np.full(160, 0.1))
    assert (model.caps_[0].basis, model.caps_[0].rows) == ("audit", (truth[:200] == "ill").sum())
    assert rates(model, field[200:], truth[200:])[0] <= 0.1

    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert (again.caps_, again.max_miss) == (model.caps_, {"ill": 0.1})
    assert np.array_equal(again.predict(field), model.predict(field))
    assert not model.adapt(patients(300, 3, offset=-2)[0]).caps_[0].assured


def test_an_audit_of_the_class_alone_sets_the_threshold_and_teaches_nothing(free, tmp_path):
    field, truth = patients(1200, 2, offset=[2, -1, 0])
    model = copy(free).set_params(max_miss={"ill": 0.1}).adapt(field)
    drawn, proba = np.flatnonzero(truth == "ill")[:50], model.predict_proba(field)
    model.teach(field[drawn[:30]], truth[drawn[:30]], audit=True).save(tmp_path / "model")
    model = load(tmp_path / "model").teach(field[drawn[30:]], truth[drawn[30:]], audit=True)
    missed, false_alarms = rates(model, field, truth)
    assert (model.caps_[0].basis, model.caps_[0].rows) == ("audit", 50)
    assert missed <= 0.1 and false_alarms < 0.85
    assert np.allclose(model.predict_proba(field), proba)
    assert model.teach(field[drawn[:1]], ["well"]).caps_[0].rows == 49


def test_answers_that_contradict_the_labelled_rows_end_the_assurance(free):
    field, _ = patients(600, 3)
    model = copy(free).set_params(max_miss={"ill": 0.1}).adapt(field)
    assert model.caps_[0].assured
    assert not model.teach(field[np.argsort(field.sum(axis=1))[:200:40]], ["ill"] * 5).caps_[0].assured


def test_rows_on_which_two_caps_disagree_go_to_a_person():
    caps = Cap("a", "miss", 0.1, threshold=2.0), Cap("a", "false alarms", 0.1, threshold=0.0)
    proba = np.array([[0.9, 0.05, 0.05], [0.2, 0.7, 0.1], [0.05, 0.25, 0.7]])
    decided = Policy(np.array(["a", "b", "c"]), 1 - np.eye(3), caps=caps).decide(proba, 0.0)
    assert decided["decision"].tolist() == ["a", "a", "c"]
    assert decided["reason"].tolist() == ["", "the caps disagree on it", ""]


@pytest.mark.parametrize(
    ("caps", "message"),
    [({"sick": 0.1}, "names 'sick'"), ({"ill": 10}, "between 0 and 1"), (0.1, "must give each class its rate")],
)
def test_a_bad_cap_is_refused_and_changes_nothing(free, caps, message):
    with pytest.raises(InputError, match=message):
        FieldClassifier(max_miss=caps).fit(*patients(30, 0))
    with pytest.raises(InputError, match=message):
        free.set_params(max_miss=caps)
    assert free.max_miss is None
