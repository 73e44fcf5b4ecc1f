"""What guesses, names and true labels teach, and that the rest of the classifier works on top of it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fieldwise import FieldClassifier, load
from fieldwise.errors import InputError
from fieldwise.meta import model as meta

FEATURES = ["height", "weight", "damp", "soil"]


def first(y, n):
    return np.where(np.arange(len(y)) < n, y, None)


def test_with_no_label_it_beats_its_best_source_and_says_what_it_cannot_know(guessed):
    X, y = guessed(a=0.8, b=0.65, c=0.34)
    model = FieldClassifier(guesses=["a", "b", "c"]).fit(X, [None] * len(X))
    assert model.score(X, y) > 0.88
    assert model.score(X[FEATURES], y) > 0.83
    assert model.guesses_["a"].accuracy > model.guesses_["b"].accuracy > model.guesses_["c"].accuracy
    forecast = model.forecast(X)
    assert "cannot know" in forecast.assumes
    assert np.ptp(forecast.interval) > 0.15
    assert np.isnan(model.held_out_accuracy_)


def test_every_kind_of_frame_will_do(guessed, frame):
    X, y = guessed(150, spread=1, gpt=0.9)
    X = frame({name: [*X[name][:-1], None] for name in X})
    assert FieldClassifier(guesses=["gpt"]).fit(X, first(y, 5)).score(X, y) > 0.85


def test_copies_of_a_source_count_once(guessed):
    X, y = guessed(good=0.85, poor=0.55)
    once = FieldClassifier(guesses=["good", "poor"]).fit(X, first(y, 30)).predict_proba(X)
    X = X.assign(again=X["poor"], more="**" + X["poor"] + "**")
    model = FieldClassifier(guesses=["good", "poor", "again", "more"]).fit(X, first(y, 30))
    assert np.abs(model.predict_proba(X) - once).mean() < 0.01
    assert model.guesses_["more"].copy_of == "poor"


def test_a_useless_source_does_no_harm(guessed):
    X, y = guessed(noise=1 / 3)
    plain = FieldClassifier().fit(X[FEATURES], first(y, 60)).score(X[60:], y[60:])
    model = FieldClassifier(guesses="noise").fit(X, first(y, 60))
    assert model.score(X[60:], y[60:]) > plain - 0.02
    assert not model.diagnosis_.steps[0].kept


def test_labels_mend_a_source_that_takes_one_class_for_another(guessed):
    X, y = guessed(spread=6, gpt=0.95)
    X["gpt"] = X["gpt"].map({"barley": "oats", "oats": "barley", "wheat": "wheat"})
    model = FieldClassifier(guesses="gpt").fit(X, first(y, 60))
    source = model.guesses_["gpt"]
    assert model.score(X[60:], y[60:]) > 0.8
    assert source.interval[0] < np.mean(X["gpt"] == y) < source.interval[1] < 0.5
    assert source.confusions.low[0, 1] > 0.6
    assert source.overruled > 0.6


def test_a_confidence_tells_which_guesses_to_overrule(guessed):
    X, y = guessed(spread=2, gpt=0.6)
    told = X.assign(gpt_confidence=np.where(X["gpt"] == y, 0.9, 0.5))
    scores = [FieldClassifier(guesses="gpt").fit(each, first(y, 80)).score(each[80:], y[80:]) for each in (X, told)]
    assert scores[1] > scores[0] + 0.03


def test_rules_that_no_labelled_row_meets_still_count(guessed):
    X, y = guessed(spread=20)
    X = X.drop(columns="soil")
    for name in np.unique(y):
        X[f"rule {name}"] = np.where((y == name) & (X.index >= 20), name, None)
    assert FieldClassifier(guesses="rule *").fit(X, first(y, 20)).score(X[20:], y[20:]) > 0.9


def test_questions_go_where_the_source_is_wrong(guessed):
    X, y = guessed(gpt=0.8)
    asked = FieldClassifier(guesses="gpt").fit(X, None).ask(X, 30)
    assert np.mean((X["gpt"] != y).to_numpy()[asked]) > 0.4


def test_an_audit_that_was_learned_from_does_not_flatter(guessed):
    X, _ = guessed(300, gpt=0.9)
    y = np.random.default_rng(0).choice(["barley", "oats", "wheat"], len(X))
    model = FieldClassifier(guesses="gpt").fit(X, first(y, 50)).teach(X[50:100], y[50:100])
    assert model.score(X[:100], y[:100]) == 1
    assert model.forecast(X, audit=first(y, 100)).interval[1] < 0.55


def test_it_is_the_same_saved_pickled_and_taught_again(guessed, tmp_path):
    X, y = guessed(200, a=0.8, b=0.7)
    model = FieldClassifier(guesses=["a", "b"], descriptions={"oats": "a grain"}).fit(X.assign(a_score=X["damp"]), None)
    for rows in slice(0), slice(30):
        model.teach(X[rows], y[rows]).save(tmp_path / "model")
        for other in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            np.testing.assert_allclose(other.predict_proba(X), model.predict_proba(X), atol=1e-6)
            assert other.forecast(X).interval == pytest.approx(model.forecast(X).interval)
    opened = load(tmp_path / "model").teach(X[30:40], y[30:40])
    np.testing.assert_allclose(opened.predict_proba(X), model.teach(X[30:40], y[30:40]).predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(X[50:51]), model.predict_proba(X)[50:51], atol=1e-5)
    assert clone(opened).guesses == {"a": "a_score", "b": None}


def test_an_answer_may_name_a_new_class_and_be_forgotten(guessed, crop_frame, tmp_path):
    (X, _), (rye, labels) = guessed(150, gpt=0.9), crop_frame(30, kinds=(3,))
    X = pd.concat([X, rye.assign(gpt="Rye.")], ignore_index=True)
    model = FieldClassifier(guesses="gpt", descriptions=["barley", "oats", "wheat"]).fit(X, None)
    before = model.predict_proba(X)
    model.teach(X[150:152], labels[:2]).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X[152:], labels[2:]) > 0.9
    np.testing.assert_allclose(model.forget().predict_proba(X), before, atol=1e-6)


def test_labelled_rows_come_first_and_fields_later(guessed):
    (X, y), (one, truth), (two, later) = (guessed(n, seed, gpt=0.8) for seed, n in enumerate([30, 200, 200]))
    model = FieldClassifier(guesses="gpt", costs={("oats", "wheat"): 3}, max_error=0.05).fit(X, y)
    model.adapt(one).teach(one[:20], truth[:20]).adapt(two)
    assert model.guesses_["gpt"].checked == 50
    decided = model.decide(two)
    assert np.mean((decided["decision"] != later)[~decided["rejected"]]) < 0.1 < decided["rejected"].mean() + 0.1
    assert set(model.suspect_labels()["source"]) <= {"labelled"}


def test_an_estimator_of_your_own_is_refused(guessed):
    X, y = guessed(30, gpt=0.8)
    with pytest.raises(InputError, match="as one more guess"):
        FieldClassifier(LogisticRegression(), guesses="gpt").fit(X, y)


def test_names_or_descriptions_are_enough_for_texts(topics):
    texts, y = topics()
    assert FieldClassifier(descriptions=set(y), encoder="ngrams").fit(texts, None).score(texts, y) > 0.9
    codes = {name: f"K{number}" for number, name in enumerate(np.unique(y))}
    model = FieldClassifier(descriptions={code: name for name, code in codes.items()}, encoder="ngrams")
    assert model.fit(texts, None).score(texts, [codes[name] for name in y]) > 0.9


def test_misleading_names_give_way_to_answers(topics):
    texts, y = topics()
    y = np.roll(y, 1)
    model = FieldClassifier(descriptions=set(y), encoder="ngrams").fit(texts, None)
    assert model.score(texts, y) < 0.1
    assert model.teach(texts[:15], y[:15]).score(texts[15:], y[15:]) > 0.9


def test_codes_cannot_start_and_change_nothing_beside_labels(topics):
    texts, y = topics(90)
    y = np.char.mod("K%d", np.unique(y, return_inverse=True)[1])
    model = FieldClassifier(descriptions=["K0", "K1", "K2"], encoder="ngrams")
    with pytest.raises(InputError, match="must be words or have descriptions"):
        model.fit(texts, None)
    plain = FieldClassifier(encoder="ngrams").fit(texts, first(y, 2))
    np.testing.assert_array_equal(model.fit(texts, first(y, 2)).predict_proba(texts), plain.predict_proba(texts))


def test_the_forecaster_was_trained_on_all_that_it_is_told():
    from training import guesses, tables

    found = [
        example
        for rng in map(np.random.default_rng, range(3))
        for example in guesses.draw(tables.simulated(rng, 200), rng)
    ]
    assert {name for each in found for name in each.names} <= set(meta.for_guesses().forecaster.features)
    right = [[np.mean(each.proba[0].argmax(axis=1) == np.roll(each.truth, by)) for by in (0, 1)] for each in found]
    assert np.subtract(*np.mean(right, axis=0)) > 0.1
