"""A model that is already trained, under FieldClassifier and Tracker."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fieldwise import FieldClassifier, InputError, Tracker, load

NUMBERS = ["height", "weight", "damp"]


def encoded(classifier, column="soil"):
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [column]), ("passthrough", NUMBERS))
    return make_pipeline(columns, classifier)


@pytest.fixture(scope="module")
def own(crop_frame):
    return encoded(LogisticRegression()).fit(*crop_frame(600, seed=9))


def test_it_adapts_forecasts_asks_and_teaches_without_any_fit(own, crop_frame, monkeypatch, tmp_path):
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_: pytest.fail("It was fitted."))
    field, truth = crop_frame(400, seed=1, drift=2.5)
    model = FieldClassifier(FrozenEstimator(own)).fit(*crop_frame(90))
    assert model.predict(field).tolist() == own.predict(field).tolist()
    assert model.adapt(field).score(field, truth) > own.score(field, truth) + 0.1
    asked = model.ask(field, 10)
    low, high = model.teach(field.iloc[asked], truth[asked]).forecast(field).interval
    assert low < model.score(field, truth) < high
    model.save(tmp_path / "model")
    assert np.allclose(load(tmp_path / "model", FrozenEstimator(own)).predict_proba(field), model.predict_proba(field))


def test_a_tracker_follows_a_drift_with_it(own, crop_frame):
    stream, truth = crop_frame(1500, seed=2)
    stream[NUMBERS] += np.linspace(0, 4, 1500)[:, None]
    tracker = Tracker(FrozenEstimator(own)).fit(*crop_frame(90))
    assert np.mean(tracker.track(stream) == truth) > own.score(stream, truth) + 0.1


@pytest.mark.parametrize(
    "classifier", [RandomForestClassifier(20, random_state=0), DecisionTreeClassifier(random_state=0)]
)
@pytest.mark.parametrize("seen", [True, False])
def test_the_forecast_is_not_hopeful_whether_or_not_it_has_seen_the_labelled_rows(crop_frame, classifier, seen):
    (X, y), (field, truth) = crop_frame(300, spread=2.5), crop_frame(1000, seed=1, spread=2.5)
    own = encoded(classifier).fit(*crop_frame(300, seed=0 if seen else 5, spread=2.5))
    model = FieldClassifier(FrozenEstimator(own)).fit(X, y)
    assert model.held_out_accuracy_ == pytest.approx(own.score(field, truth), abs=0.07)
    hopeful_by = model.adapt(field).forecast(field).accuracy - model.score(field, truth)
    assert -0.12 < hopeful_by < 0.05
    assert ("trained on them" in str(model.diagnosis_)) == seen


def test_it_gets_the_categories_that_only_it_knows(crop_frame):
    X, y = crop_frame(300, spread=4)
    X["soil"] = np.where((y == "oats") & (np.arange(300) > 100), "peat", X["soil"])
    own = encoded(LogisticRegression()).fit(X, y)
    model = FieldClassifier(FrozenEstimator(own)).fit(X[:100], y[:100])
    assert model.predict(X).tolist() == own.predict(X).tolist()


def test_it_gets_its_own_columns_in_its_own_order(crop_frame, frame):
    X, y = crop_frame(90)
    columns = {"id": [f"plot-{i}" for i in range(90)], "row": np.arange(90)} | X.to_dict("list")
    own = LinearSVC().fit(pd.DataFrame(columns)[["damp", "row", "height", "weight"]], y)
    model = FieldClassifier(FrozenEstimator(own)).fit(frame(columns), y)
    assert model.predict(frame(columns)).tolist() == own.predict(pd.DataFrame(columns)[own.feature_names_in_]).tolist()
    assert "id" in model.columns_.left_out


def test_a_gap_is_filled_only_for_a_model_that_refuses_it(crop_frame):
    X, y = crop_frame(90)
    X, gappy = X[NUMBERS].to_numpy(), X[NUMBERS].assign(height=np.nan).to_numpy()
    tree, line = DecisionTreeClassifier(max_depth=2).fit(X, y), LogisticRegression().fit(X, y)
    assert (FieldClassifier(FrozenEstimator(tree)).fit(X, y).predict(gappy) == tree.predict(gappy)).all()
    filled = np.where(np.isnan(gappy), np.sort(X[:, 0])[45], gappy)
    assert (FieldClassifier(FrozenEstimator(line)).fit(X, y).predict(gappy) == line.predict(filled)).all()


def test_a_lost_column_lowers_the_forecast(own, crop_frame):
    field, truth = crop_frame(300, seed=1)
    model = FieldClassifier(FrozenEstimator(own)).fit(*crop_frame(150)).adapt(field := field.assign(height=np.nan))
    low, high = model.forecast(field).interval
    assert low < model.score(field, truth) < high < own.score(*crop_frame(300, seed=1))
    assert "refit" not in str(model.diagnosis_)


def test_what_cannot_work_is_refused_by_name(own, crop_frame):
    X, y = crop_frame(60)
    with pytest.raises(InputError, match="has the class 'wheat', which no labelled row has"):
        FieldClassifier(FrozenEstimator(own)).fit(X[y != "wheat"], y[y != "wheat"])
    with pytest.raises(InputError, match="could not decide the labelled rows"):
        FieldClassifier(FrozenEstimator(own)).fit(X.drop(columns="damp"), y)
    with pytest.raises(InputError, match="Fit it before you freeze it"):
        FieldClassifier(FrozenEstimator(LogisticRegression())).fit(X, y)
    X["note"] = [f"plot-{i}" for i in range(len(y))]
    reader = make_pipeline(make_column_transformer((OneHotEncoder(), ["note"])), LogisticRegression()).fit(X, y)
    with pytest.raises(InputError, match="give its scores to `check`"):
        FieldClassifier(FrozenEstimator(reader)).fit(X, y)


@pytest.mark.parametrize("wrapper", [FieldClassifier, Tracker])
@pytest.mark.parametrize("seen", [True, False])
def test_a_file_refuses_another_fitted_model(crop_frame, tmp_path, wrapper, seen):
    X, y = crop_frame(150, spread=2.5)
    learned = crop_frame(150, seed=0 if seen else 5, spread=2.5)
    own, other = (encoded(DecisionTreeClassifier(splitter="random", random_state=n)).fit(*learned) for n in (0, 1))
    wrapper(FrozenEstimator(own)).fit(X, y).save(tmp_path / "model")
    assert isinstance(wrapper.load(tmp_path / "model", FrozenEstimator(own)), wrapper)
    with pytest.raises(InputError, match="made with another fitted model"):
        wrapper.load(tmp_path / "model", FrozenEstimator(other))
