"""Asking for labels, teaching them over several rounds, and auditing."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fieldwise import FieldClassifier, InputError, Tracker


@pytest.fixture(scope="module")
def fitted(crop_frame):
    return FieldClassifier().fit(*crop_frame(60))


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.fixture(scope="module")
def swapped(crop_frame):
    """A field that looks as the labelled rows do, but in which two classes have changed places."""
    field, truth = crop_frame(150, 1)
    return field, np.select([truth == "oats", truth == "wheat"], ["wheat", "oats"], truth)


def test_rounds_of_answers_mend_what_no_adaptation_can_see(model, swapped):
    (field, truth), asked = swapped, []
    assert model.adapt(field).score(field, truth) < 0.5
    for _ in range(3):
        rows = model.ask(field, 10)
        model.teach(field.iloc[rows], truth[rows])
        asked += rows.tolist()
    assert len(set(asked)) == 30
    assert model.score(field, truth) > 0.8


def test_two_rounds_teach_as_much_as_one(model, swapped):
    field, truth = swapped
    at_once = copy.copy(model.adapt(field)).teach(field[:12], truth[:12])
    model.teach(field[:6], truth[:6]).teach(field[6:12], truth[6:12])
    assert_allclose(model.predict_proba(field), at_once.predict_proba(field), atol=1e-6)


def test_answers_outlast_adapt_and_may_come_before_it(model, swapped):
    field, truth = swapped
    usual = copy.copy(model).adapt(field).teach(field[:20], truth[:20])
    assert model.teach(field[:20], truth[:20]).score(field[:20], truth[:20]) > 0.7
    assert_allclose(model.adapt(field).predict_proba(field), usual.predict_proba(field), atol=1e-6)


def test_one_answer_before_adapt_spoils_nothing(model, crop_frame):
    field, truth = crop_frame(150, 1)
    assert model.teach(field[:1], truth[:1]).score(field, truth) > 0.9


def test_a_corrected_answer_leaves_no_trace(model, swapped):
    field, truth = swapped
    right = copy.copy(model.adapt(field)).teach(field[:3], truth[:3])
    model.teach(field[:3], [*truth[:2], "otas"]).teach(field[2:3], truth[2:3])
    assert model.classes_.tolist() == ["barley", "oats", "wheat"]
    assert_allclose(model.predict_proba(field), right.predict_proba(field), atol=1e-6)


def test_gaps_are_skipped_and_other_spellings_matched(model, swapped):
    field, _ = swapped
    before = model.adapt(field).predict_proba(field)
    assert_array_equal(model.teach(field[:2], [None, ""]).predict_proba(field), before)
    model.teach(field[:4], [" OATS", None, "Rye ", "rye"]).teach(field[4:5], ["RYE"])
    assert model.classes_.tolist() == ["Rye", "barley", "oats", "wheat"]
    assert 1 in model.ask(field, 150)


def test_no_rows_teach_nothing(table, crops, crop_frame, model):
    field = table(crops(12, 1)[0])
    for taught in model, Tracker().fit(*crop_frame(30)):
        before = taught.predict_proba(field)
        assert_array_equal(taught.teach(field[:0], []).predict_proba(field), before)
        with pytest.raises(InputError, match="12 rows but 0 labels"):
            taught.teach(field, [])


def test_a_new_class(crop_frame):
    field, truth = crop_frame(160, 1, kinds=[0, 1, 2, 0, 1, 2, 0, 3])
    model = FieldClassifier(priors=[3, 2, 2], costs={("wheat", "oats"): 2}).fit(*crop_frame(60)).adapt(field)
    model.teach(field[:32], truth[:32])
    assert model.classes_.tolist() == ["barley", "oats", "rye", "wheat"]
    assert np.mean(model.predict(field[truth == "rye"]) == "rye") > 0.7
    assert model.costs_[3].tolist() == [1, 2, 2, 0]
    assert model.forecast(field).confusion.shape == (4, 4)
    assert model.diagnosis_.labelled_shares[2] == 0
    codes, proba = model.held_out_
    assert np.mean(proba.argmax(axis=1) == codes) == pytest.approx(model.held_out_accuracy_)


def test_answers_take_the_type_of_the_classes(model, crop_frame):
    X, _ = crop_frame(30)
    assert model.teach(X[:1], [7]).classes_.tolist() == ["7", "barley", "oats", "wheat"]
    model.fit(X, np.arange(30) % 3).teach(X[:3], np.array([1, np.nan, 7])).teach(X[3:5], ["2", "8"])
    assert (model.classes_.tolist(), model.predict(X).dtype.kind) == ([0, 1, 2, 7, 8], "i")
    for label in ["rye", 2.5]:
        with pytest.raises(InputError, match="The classes are whole numbers"):
            model.teach(X[:1], [label])
    with pytest.raises(InputError, match="The classes are True and False"):
        model.fit(X, np.arange(30) % 3 == 0).teach(X[:2], ["true", "maybe"])


def test_ask_skips_taught_rows_until_none_is_left(table, crops, model):
    columns, truth = crops(12, 1)
    field = table(columns)
    model.teach(field[:5], truth[:5])
    assert sorted(model.ask(field, 50)) == list(range(5, 12))
    assert len(model.ask(field, 0)) == 0
    assert len(model.teach(field, truth).ask(field, 3)) == 0
    assert model.expected_gain(field) == 0


def test_ask_gives_as_many_rows_as_were_wanted(model, crop_frame):
    field = crop_frame(2900, 1)[0]
    assert len(set(model.adapt(field[:200]).ask(field, 2700))) == 2700


def test_ask_looks_at_the_whole_field(model, crop_frame):
    field = crop_frame(30_000, 1)[0]
    field.loc[[17_001, 23_456, 29_999], ["height", "weight", "damp"]] = np.array([30, 30, -20]) + np.eye(3)
    assert {17_001, 23_456, 29_999} & set(model.adapt(field[:300]).ask(field, 4))


def test_ask_never_gives_two_rows_with_the_same_values(model, crop_frame):
    rows, truth = crop_frame(12, 1)
    pool = pd.concat([rows] * 50)
    first = model.adapt(pool).ask(pool, 5)
    second = model.teach(pool.iloc[first], truth[first % 12]).ask(pool, 20)
    assert sorted(np.r_[first, second] % 12) == list(range(12))


@pytest.fixture(scope="module")
def twins():
    """A model of two shops, and a field in which a fifth of each one's rows are of the other's class."""
    field = pd.DataFrame({"shop": ["north", "south"] * 200})
    truth = np.array(["a", "b"])[(np.arange(400) + (np.arange(400) % 10 < 2)) % 2]
    return FieldClassifier().fit(field[:40], truth[:40]).adapt(field), field, truth


@pytest.mark.parametrize("make", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
def test_every_answer_of_identical_rows_counts(twins, make):
    (model, field, truth), odd = twins, [200]
    model = copy.copy(model).teach(make(field[:200]), truth[:200]).teach(make(field.iloc[odd]), truth[odd])
    assert model.predict_proba(make(field[:1]))[0, 0] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("n", [100, 300])
def test_the_forecast_of_identical_rows_follows_their_answers(twins, n):
    model, field, truth = twins
    forecast = copy.copy(model).teach(field[:n], truth[:n]).forecast(field[n:])
    assert forecast.accuracy == pytest.approx(0.8, abs=0.5 / n**0.5)


def test_a_correction_among_identical_rows_replaces_only_its_own_answer(twins):
    model, field, truth = twins
    right = copy.copy(model).teach(field[:30], truth[:30]).predict_proba(field[:2])
    typed = np.where(np.arange(30) == 4, "c", truth[:30])
    by_index = copy.copy(model).teach(field[:30], typed).teach(field.iloc[[4]], truth[[4]])
    cells = field.to_numpy()
    by_id = copy.copy(model).teach(cells[:30], typed, ids=range(30)).teach(cells[[4]], truth[[4]], ids=[4])
    for corrected in by_index, by_id:
        assert_allclose(corrected.predict_proba(field[:2]), right)


def test_thousands_of_answers_all_count_in_any_order(monkeypatch):
    monkeypatch.setattr("fieldwise.teaching.process._MOST_CENTRES", 60)
    X, field = np.split(np.random.default_rng(0).normal(size=(1300, 2)), [100])
    truth = np.where(field[:, 0] < -0.5, field[:, 1] > 0, field[:, 0] > 0)
    model, order = FieldClassifier().fit(X, X[:, 0] > 0).adapt(field[:300]), np.argsort(field[:900, 0])
    shuffled = copy.copy(model).teach(field[:900], truth[:900])
    for rows in np.split(order, 2):
        model.teach(field[rows], truth[rows])
    assert_array_equal(model.predict_proba(field), shuffled.predict_proba(field))
    assert model.score(field[900:], truth[900:]) > 0.95


def test_answers_settle_which_explanation_was_right():
    """Every row has moved by the distance between the classes. Or has one class merely become rarer?"""
    rng, y = np.random.default_rng(0), np.arange(500) % 2
    X = rng.normal(size=(500, 2)) + np.outer(y, [4, 0])
    field = X[100:] + np.array([4, 0])
    model = FieldClassifier().fit(X[:100], y[:100]).adapt(field)
    assert copy.copy(model).teach(field[:40], y[100:140]).diagnosis_.moved == "classes"
    assert copy.copy(model).teach(field[:40], np.ones(40, int)).diagnosis_.moved == "population"


def test_the_forecast_follows_the_answers_where_the_columns_show_nothing(model, crop_frame):
    field, truth = crop_frame(900, 1)
    noisy = np.where(np.random.default_rng(0).random(900) < 0.45, np.roll(truth, 1), truth)
    assert model.adapt(field).forecast(field[300:]).interval[0] > 0.8
    low, high = model.teach(field[:300], noisy[:300]).forecast(field[300:]).interval
    assert low < model.score(field[300:], noisy[300:]) < high < 0.75


def test_an_audit_of_taught_rows_is_not_flattered(model, crop_frame):
    field = crop_frame(300, 1)[0]
    truth = np.random.default_rng(0).choice(model.classes_, 300)
    model.adapt(field).teach(field[:90], truth[:90])
    forecast = model.forecast(field, audit=np.where(np.arange(300) < 90, truth, None))
    assert forecast.audited == 90
    assert forecast.interval[0] < 0.36
    assert model.score(field[:90], truth[:90]) > forecast.accuracy + 0.05


def test_an_audit_takes_the_chances_of_its_draw(model, crop_frame):
    field, truth = crop_frame(200, 1, kinds=[0] * 8 + [1, 2], spread=1.5)
    rows, chances = draw = model.adapt(field).draw_audit(field, 40)
    labels, by_row = np.full(200, None), np.zeros(200)
    assert model.forecast(field, audit=labels).audited == 0
    labels[rows], by_row[rows] = truth[rows], chances
    forecast = model.forecast(field, audit=labels, audit_chances=draw)
    assert forecast.interval == model.forecast(field, audit=labels, audit_chances=by_row).interval
    assert abs(forecast.accuracy - model.score(field, truth)) < 0.15
    with pytest.raises(InputError, match="the pair that draw_audit returned"):
        model.forecast(field, audit=labels, audit_chances=chances)


def test_an_audit_counts_an_unknown_class_as_an_error(model, crop_frame):
    field, truth = crop_frame(40, 1, kinds=[0, 3])
    assert model.forecast(field, audit=truth).accuracy == pytest.approx(model.score(field, truth), abs=1e-6)


def overlapping(seed, n, share=0.5):
    rng = np.random.default_rng(seed)
    codes = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 4)) + np.outer(codes, [1.2, 0, 0, 0]), codes


def test_examples_of_one_class_do_not_pass_for_its_share():
    field, truth = overlapping(1, 1000)
    model, examples = FieldClassifier().fit(*overlapping(0, 200)).adapt(field), np.flatnonzero(truth)[:50]
    before, others = model.score(field[200:], truth[200:]), slice(200, None)
    share = model.forecast(field).shares[1]
    model.teach(field[examples], truth[examples])
    assert model.predict(field[examples]).all()
    assert model.score(field[others], truth[others]) > before - 0.02
    assert model.forecast(field).shares[1] == pytest.approx(share, abs=0.03)


def test_random_answers_of_one_class_do_show_its_share():
    field, truth = overlapping(1, 1000, share=0.0)
    field[:, 0] += 0.6  # so that without answers the field passes for a mixture
    model = FieldClassifier().fit(*overlapping(0, 200)).adapt(field)
    assert model.score(field, truth) < 0.8
    assert model.teach(field[:30], truth[:30]).score(field[30:], truth[30:]) > 0.9
