"""Priors, costs, rejects, weights and groups; scikit-learn's tools; and the user's own estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fieldwise
from fieldwise import FieldClassifier, InputError, LabelledKFold

NUMBERS = ["height", "weight", "damp"]


@pytest.fixture(scope="module")
def overlapping(crop_frame):
    return *crop_frame(150, spread=2), *crop_frame(450, 1, spread=2)


def by_columns(*steps, remainder="drop"):
    return make_pipeline(make_column_transformer(*steps, remainder=remainder), LinearDiscriminantAnalysis())


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def test_priors_favour_the_common_class(overlapping):
    X, y, field, _ = overlapping
    model = FieldClassifier(priors={"oats": 90, "barley": 5, "wheat": 5}).fit(X, y)
    assert np.mean(model.predict(field) == "oats") > 0.45


@pytest.mark.parametrize("drift", [0, 5])
def test_a_class_with_no_share_is_never_decided(crop_frame, drift):
    field, truth = crop_frame(100, 1, kinds=[1, 2], drift=drift)
    model = FieldClassifier(priors=[0, 0.5, 0.5]).fit(*crop_frame(60))
    assert model.predict_proba(field)[:, 0].max() < 1e-9
    assert model.adapt(field).predict_proba(crop_frame(30, 2)[0])[:, 0].max() < 1e-9
    assert model.score(field, truth) > 0.9
    assert model.forecast(field).shares[0] < 1e-9


def test_costs_move_the_decisions(overlapping):
    X, y, field, truth = overlapping
    plain = FieldClassifier().fit(X, y)
    careful = FieldClassifier(costs={("oats", "barley"): 20, ("oats", "wheat"): 20}).fit(X, y)
    missed = [np.mean(model.predict(field[truth == "oats"]) != "oats") for model in (plain, careful)]
    assert missed[1] < missed[0] / 2
    assert_allclose(careful.predict_proba(field), plain.predict_proba(field))
    assert (careful.decide(field)["decision"] == careful.predict(field)).all()
    forecast = careful.forecast(field)
    assert forecast.cost == pytest.approx((forecast.confusion * careful.costs_).sum())


def test_reject_cost_rejects_what_costs_more_than_a_review(overlapping):
    X, y, field, _ = overlapping
    decisions = FieldClassifier(costs=10 * (1 - np.eye(3)), reject_cost=2).fit(X, y).decide(field)
    familiar = decisions[decisions["reason"] != "unlike any labelled row"]
    assert (familiar["rejected"] == (familiar["confidence"] < 0.8)).all()
    assert 0.1 < familiar["rejected"].mean() < 0.95


def test_max_error_bounds_the_error_of_the_accepted_rows(overlapping):
    X, y, field, truth = overlapping
    model = FieldClassifier(max_error=0.1).fit(X, y).adapt(field)
    decisions = model.decide(field)
    wrong, accepted = decisions["decision"] != truth, ~decisions["rejected"]
    assert 1 - decisions["confidence"][accepted].mean() <= 0.105
    assert wrong[accepted].mean() < min(0.18, wrong.mean() - 0.03)
    assert model.set_params(max_error=0).decide(field)["rejected"].mean() > 0.99
    with pytest.raises(InputError, match="max_error must be a number from 0 to 1"):
        model.set_params(max_error=5).decide(field)


def test_a_row_unlike_any_other_is_rejected(crop_frame):
    field = crop_frame(3, 1)[0].assign(height=[0, 4, 500], damp=[1, 0, -500])
    reasons = FieldClassifier().fit(*crop_frame(60)).decide(field)["reason"]
    assert reasons.tolist() == ["", "", "unlike any labelled row"]


@pytest.mark.parametrize("estimator", [None, GaussianNB(), KNeighborsClassifier(3)], ids=repr)
def test_a_weight_of_two_is_the_row_twice(crop_frame, estimator):
    (X, y), weights = crop_frame(45, spread=2), np.arange(45) % 4
    rows = np.repeat(np.arange(45), weights)
    weighted = FieldClassifier(estimator).fit(X, y, sample_weight=pd.Series(weights))
    assert_allclose(weighted.predict_proba(X), FieldClassifier(estimator).fit(X.iloc[rows], y[rows]).predict_proba(X))


def test_jittered_copies_do_not_vouch_for_each_other():
    rng, originals = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    X, y = rng.normal(size=(30, 4))[originals] + rng.normal(0, 0.01, (120, 4)), originals % 2
    assert FieldClassifier().fit(X, y).held_out_accuracy_ < 0.7


def test_rows_of_one_group_do_not_vouch_for_each_other():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    X, y = rng.normal(size=(30, 12))[patients] + rng.normal(0, 0.4, (120, 12)), patients % 2
    assert FieldClassifier().fit(X, y).held_out_accuracy_ > 0.9
    groups = pl.Series([f"p{patient}" if patient else None for patient in patients])
    assert FieldClassifier().fit(X, y, groups=groups).held_out_accuracy_ < 0.8


@pytest.mark.parametrize(
    "groups", [None, [f"plot {row // 6}" if row else None for row in range(60)]], ids=["rows", "groups"]
)
def test_folds_test_each_labelled_row_once_and_train_on_all_the_others(groups):
    y = np.where(np.arange(60) % 3 == 2, np.nan, np.arange(60) % 3)
    folds = list(LabelledKFold(3).split(np.zeros((60, 1)), y, groups))
    assert sorted(np.concatenate([test for _, test in folds])) == np.flatnonzero(y == y).tolist()
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(60))
        if groups:
            assert not {groups[row] for row in test} & {groups[row] for row in train if y[row] == y[row]}


def test_too_few_labels_for_the_folds():
    with pytest.raises(InputError, match="2 labels in the largest class, too few for 5 folds"):
        next(LabelledKFold().split(np.zeros((5, 1)), ["a", "a", "b", None, None]))


def test_cross_validation_and_search_over_partly_labelled_rows(crop_frame):
    X, truth = crop_frame(80)
    y = pd.Series(truth).where(np.arange(80) < 45)
    assert cross_val_score(FieldClassifier(), X, y, cv=LabelledKFold(2), error_score="raise").min() > 0.8
    scaled = make_pipeline(make_column_transformer((StandardScaler(), NUMBERS)), FieldClassifier(GaussianNB()))
    grid = {"fieldclassifier__estimator__var_smoothing": [1e-9], "fieldclassifier__priors": [[1, 0, 0], None]}
    search = GridSearchCV(scaled, grid, cv=LabelledKFold(2), error_score="raise").fit(X, y)
    assert search.best_params_["fieldclassifier__priors"] is None
    assert search.score(X, truth) > 0.9


def test_groups_are_routed_to_the_folds_and_the_model(crop_frame):
    with sklearn.config_context(enable_metadata_routing=True):
        model, params = FieldClassifier(RidgeClassifier()).set_fit_request(groups=True), {"groups": np.arange(60) // 6}
        assert cross_val_score(model, *crop_frame(60), cv=LabelledKFold(2), params=params).min() > 0.8
        assert LabelledKFold().get_metadata_routing().consumes("split", ["groups"]) == {"groups"}


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        DecisionTreeClassifier(),
        RidgeClassifier(),
        SVC(kernel="linear", decision_function_shape="ovo"),
        OutputCodeClassifier(GaussianNB(), code_size=4),
        make_pipeline(make_column_transformer((StandardScaler(), NUMBERS)), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_own_estimator_meets_text_gaps_and_wild_cells(crop_frame, estimator):
    field, truth = crop_frame(28, 1, kinds=[0, 1, 2, 3])
    field.loc[0, "damp"], field.loc[1, "soil"], field.loc[2, "weight"] = np.nan, "peat", 1e300
    model = FieldClassifier(estimator).fit(*crop_frame(60, kinds=[0, 1, 2, 3])).adapt(field)
    assert model.score(field, truth) > 0.8
    assert_allclose(model.predict_proba(field).sum(axis=1), 1)
    assert not hasattr(estimator, "classes_")


def test_an_own_estimator_is_adapted(crop_frame):
    field, truth = crop_frame(240, 1, drift=[5, -4, 3])
    model = FieldClassifier(GaussianNB()).fit(*crop_frame(60))
    assert model.score(field, truth) + 0.1 < model.adapt(field).score(field, truth)


def test_a_pipeline_gets_text_and_gaps_and_is_refitted_by_load(table, crops, tmp_path):
    (X, y), (field, truth) = crops(60), crops(40, 1)
    for columns in (X, field):
        columns["soil"][0], columns["damp"][1] = None, np.nan
    field["soil"][2] = "peat"
    pipeline = by_columns((SimpleImputer(), [0, 1, 2]), (one_hot(), [3]))
    model = FieldClassifier(pipeline).fit(table(X), y).adapt(table(field))
    proba = model.predict_proba(table(field))
    assert model.score(table(field), truth) > 0.8
    model.save(tmp_path / "model")
    assert_allclose(fieldwise.load(tmp_path / "model", pipeline).predict_proba(table(field)), proba)
    assert_allclose(model.predict_proba(table(field)[:1]), proba[:1], atol=1e-6)


def test_a_pipeline_selects_by_type(crop_frame):
    X, y = crop_frame(150)
    pipeline = by_columns((one_hot(), make_column_selector(dtype_include="category")))
    assert FieldClassifier(pipeline).fit(X.astype({"soil": "category"}), y).score(X, y) > 0.55


@pytest.mark.parametrize(
    "pipeline",
    [
        by_columns(("passthrough", [1, 2])),
        by_columns(("passthrough", slice("height", "weight"))),
        by_columns(("drop", ["note", "soil"]), remainder="passthrough"),
        by_columns((one_hot(), ["soil"]), remainder="passthrough"),
    ],
    ids=["by position", "by slice", "dropped by name", "not named"],
)
def test_a_left_out_column_does_not_disturb_a_pipeline(crop_frame, pipeline):
    X, y = crop_frame(60)
    X.insert(0, "note", [f"plot {row}" for row in range(60)])
    assert FieldClassifier(pipeline).fit(X, y).held_out_accuracy_ > 0.85


def test_a_pipeline_is_refitted_without_a_lost_column(crop_frame, tmp_path):
    pipeline, field = by_columns((SimpleImputer(), NUMBERS)), crop_frame(60, 1)[0]
    model = FieldClassifier(pipeline).fit(*crop_frame(60)).adapt(field.assign(height=np.nan))
    model.save(tmp_path / "model")
    loaded = fieldwise.load(tmp_path / "model", pipeline)
    assert_allclose(loaded.predict_proba(field), model.predict_proba(field.assign(height=np.nan)))


@pytest.mark.parametrize("names", [np.array(["a", "b"]), np.array([1, 2])])
def test_class_weights_go_by_the_names_of_the_classes(crop_frame, names):
    X = crop_frame(60, kinds=[0, 1], spread=3)[0]
    estimator = LogisticRegression(class_weight={names[0].item(): 100})
    assert np.mean(FieldClassifier(estimator).fit(X, np.tile(names, 30)).predict(X) == names[0]) > 0.7


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC, "must be a scikit-learn classifier"),
        ("svm", "must be a scikit-learn classifier"),
        (LinearRegression(), "must be a scikit-learn classifier"),
        (LogisticRegression(class_weight={"rice": 2}), "names 'rice', which is no class"),
        (by_columns((one_hot(), [-1])), "reads the column 'note', which is left out as an id or free text"),
        (make_pipeline(StandardScaler(), SVC()), "Your Pipeline could not learn .* could not convert string"),
        (by_columns((OneHotEncoder(sparse_output=False), ["soil"])), "Give its encoder a handle_unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_estimator_that_cannot_serve(crop_frame, estimator, message):
    X, y = crop_frame(30)
    X.loc[0, "soil"] = "peat"
    with pytest.raises(InputError, match=message):
        FieldClassifier(estimator).fit(X.assign(note=[f"plot {row}" for row in range(30)]), y)
