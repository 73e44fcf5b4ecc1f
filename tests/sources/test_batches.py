from copy import copy

import numpy as np
import pandas as pd
import pytest

import fieldwise
from fieldwise import FieldClassifier
from fieldwise.errors import InputError
from fieldwise.frozen.pool import Frozen
from fieldwise.sources import history
from fieldwise.teaching.answers import Answers

CENTRES = 3 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [2, 2, 2]])
NAMES = np.array(["ash", "birch", "cedar", "elm"])


def batch(seed, n=200, classes=3, drift=0.0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(classes, size=n)
    table = pd.DataFrame(CENTRES[codes] + drift + 0.7 * rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    return table.assign(site=rng.choice(["north", "south"], n)), NAMES[codes]


def with_elms():
    """A model that has met a fourth class in the answers to its first batch."""
    model, (field, truth) = FieldClassifier().fit(*batch(0, 60)), batch(1, classes=4)
    return model.adapt(field).teach(field[:40], truth[:40])


@pytest.fixture(scope="module")
def taught():
    return with_elms()


def test_a_class_from_an_earlier_batch_is_known_in_the_next(taught):
    field, truth = batch(2, classes=4)
    model = copy(taught).adapt(field)
    assert len(model._model.answers) == 0
    assert np.mean(model.predict(field)[truth == "elm"] == "elm") > 0.95
    assert model.score(field, truth) > 0.93
    assert model.held_out_[1].shape == (60, 4)


@pytest.mark.parametrize("drift", [0.0, 2.0])
def test_a_new_batch_fits_the_pooled_rows_once(taught, monkeypatch, drift):
    fitted, fit = [], Frozen.fit
    monkeypatch.setattr(Frozen, "fit", lambda training, *rest: fitted.append(training) or fit(training, *rest))
    copy(taught).adapt(batch(2, classes=4, drift=drift)[0])
    assert sum(len(training.rows) > 60 for training in fitted) == 1


def test_the_same_field_is_no_new_batch(taught):
    field = batch(1, classes=4)[0]
    model = copy(taught).adapt(field)
    assert model._model.batches == ()
    np.testing.assert_allclose(model.predict_proba(field), taught.predict_proba(field))


def test_going_back_to_a_batch_brings_its_answers_back(taught):
    field = batch(1, classes=4)[0]
    model = copy(taught).adapt(batch(2)[0]).adapt(field)
    np.testing.assert_allclose(model.predict_proba(field), taught.predict_proba(field))


def test_answers_given_before_any_field_belong_to_the_field_that_follows():
    field, truth = batch(1)
    model = FieldClassifier().fit(*batch(0, 60)).teach(field[:10], truth[:10]).adapt(field[10:])
    assert (len(model._model.answers), model._model.batches) == (10, ())


def test_batches_survive_a_file(taught, tmp_path):
    field, later = batch(2, classes=4)[0], batch(3, classes=4)[0]
    model = copy(taught).adapt(field)
    model.save(tmp_path / "model")
    opened = fieldwise.load(tmp_path / "model")
    np.testing.assert_array_equal(opened.predict_proba(field), model.predict_proba(field))
    np.testing.assert_array_equal(opened.adapt(later).predict_proba(later), model.adapt(later).predict_proba(later))


def test_a_model_with_other_categories_remembers_the_same_rows(taught):
    X, y = batch(5, 80)
    X.loc[:9, "site"] = "east"
    model = FieldClassifier().fit(X[["site", "c", "b", "a"]], y).remember(taught)
    (remembered,) = model._model.batches
    written = model.columns_.write(remembered.answers.values)[["a", "b", "c", "site"]]
    expected = batch(1, classes=4)[0][:40]
    assert sorted(map(tuple, written.to_numpy())) == sorted(map(tuple, expected.to_numpy()))
    field, truth = batch(2, classes=4)
    assert model.adapt(field).score(field, truth) > 0.93


def test_a_model_of_another_job_is_refused(taught):
    X, y = batch(5, 60)
    with pytest.raises(InputError, match="another job"):
        FieldClassifier().fit(X.add_prefix("other "), y).remember(taught)
    with pytest.raises(InputError, match="'a' is a category now"):
        FieldClassifier().fit(X.assign(a=X.site), y).remember(taught)


def test_the_history_is_bounded():
    rng = np.random.default_rng(0)

    def some(n_answers):
        answers = Answers(rng.random((n_answers, 2)), np.zeros(n_answers, int), np.zeros(n_answers, np.uint32))
        return history.Batch.of(answers, rng.random((500, 2)), lambda rows: np.ones((len(rows), 1)), np.zeros(1, int))

    batches = tuple(some(20) for _ in range(50))
    kept = history.bounded(batches)
    assert len(kept) == history.MOST_BATCHES
    assert sum(len(each.values) for each in kept) <= 1500
    np.testing.assert_array_equal(kept[-1].answers.values, batches[-1].answers.values)
    assert len(history.bounded(tuple(some(2000) for _ in range(10)))) == 3


def test_fifty_batches_without_answers_change_nothing(taught):
    model, (field, truth) = copy(taught), batch(2, 60, classes=4)
    first = model.adapt(field).predict_proba(field)
    for number in range(49):
        model.adapt(batch(10 + number, 20, drift=0.1 * number)[0])
    np.testing.assert_array_equal(model.adapt(field).predict_proba(field), first)
    assert model.score(field, truth) > 0.9


def test_old_labels_give_way_where_new_answers_contradict_them():
    def renamed(seed):
        field, truth = batch(seed)
        return field, np.select([truth == "ash", truth == "birch"], ["birch", "ash"], truth)

    model, (field, truth) = FieldClassifier().fit(*batch(0, 600)), renamed(1)
    model.adapt(field).teach(field[:45], truth[:45])
    field, truth = renamed(2)
    assert model.adapt(field).score(field, truth) > 0.9


def test_a_class_that_is_away_for_a_batch_is_not_forgotten():
    model, (field, truth) = FieldClassifier().fit(*batch(0, 90)), batch(1, classes=2)
    model.adapt(field).teach(field[:20], truth[:20])
    field, truth = batch(2)
    assert np.mean(model.adapt(field).predict(field)[truth == "cedar"] == "cedar") > 0.9


def test_earlier_batches_do_not_make_the_model_sure_of_classes_that_overlap():
    def overlapping(seed, n):
        rng = np.random.default_rng(seed)
        codes = rng.integers(2, size=n)
        return rng.normal(size=(n, 2)) + np.outer(codes, [1, 0]), codes

    model = FieldClassifier().fit(*overlapping(0, 200))
    for seed in range(1, 5):
        field, truth = overlapping(seed, 200)
        model.adapt(field).teach(field[:5], truth[:5])
    field, truth = overlapping(9, 1000)
    assert model.adapt(field).forecast(field).accuracy == pytest.approx(model.score(field, truth), abs=0.06)
    assert model.score(field, truth) > 0.66


def test_a_batch_that_was_labelled_whole_is_a_source_for_one_that_differs():
    (field, truth), (later, later_truth) = batch(1, 60, drift=1.0), batch(2, drift=2.5)
    model = FieldClassifier().fit(*batch(0, 60)).adapt(field).teach(field, truth).adapt(later)
    assert (len(model._model.answers), len(model._model.batches)) == (0, 1)
    assert model.score(later, later_truth) > 0.9


def test_a_renamed_class_keeps_what_was_learned_of_it(taught):
    rows, labels = batch(0, 60)
    model = FieldClassifier().fit(rows, np.char.replace(labels, "ash", "oak")).remember(taught, {"elm": "yew"})
    assert model.renamed_ == {"ash": "oak", "elm": "yew"}
    field, truth = batch(2, classes=4)
    assert model.adapt(field).score(field, pd.Series(truth).replace(model.renamed_)) > 0.93
