"""Every estimator that the package exports meets scikit-learn's checks and keeps the same promises.

There is no list of exemptions. What applies to an estimator follows from its own methods and tags, and one that is
defined by raw distance says so with a true `raw_distance`.
"""

import inspect
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import fieldwise
from fieldwise import classifiers, estimation

EXPORTED = [getattr(package, name) for package in (fieldwise, classifiers, estimation) for name in package.__all__]
KINDS = [kind for kind in EXPORTED if inspect.isclass(kind) and issubclass(kind, BaseEstimator)]
FORMS = [classifiers.GaussianClassifier(form) for form in ("tied", "diag", "spherical")]
ESTIMATORS = [kind() for kind in KINDS] + FORMS


def each(applies=lambda estimator: True):
    return pytest.mark.parametrize("estimator", [estimator for estimator in ESTIMATORS if applies(estimator)], ids=repr)


def decides(estimator):
    return hasattr(estimator, "predict")


seeds = pytest.mark.parametrize("seed", [0, 1])


def problem(seed):
    """Three skewed classes that overlap a little: 45 labelled rows, 150 field rows, and the field's true classes."""
    rng = np.random.default_rng(seed)
    y = np.arange(195) % 3
    X = rng.gamma(2, 0.6, size=(195, 4)) + np.array([[0, 0, 1, 0], [4, 0, 0, 1], [0, 4, 0, 2]])[y]
    return X[:45], y[:45], X[45:], y[45:]


def learn(estimator, X, y, field):
    """Fit, with the field rows if the estimator has any use for unlabelled rows."""
    model = clone(estimator)
    if is_classifier(model) and "unlabelled" in model.get_params():
        rows = pd.concat([X, field]) if isinstance(X, pd.DataFrame) else np.vstack([X, field])
        return model.fit(rows, [*y.tolist(), *[None] * len(field)])
    return model.fit(X, y)


def decisions(estimator, X, y, field):
    return learn(estimator, X, y, field).predict(field)


@cache
def usual_decisions(estimator, seed):
    """On the problem as it is, with which each of its variants is compared."""
    return decisions(estimator, *problem(seed)[:3])


def assert_agree(estimator, found, expected, least=0.98):
    """Rounding may move a row that lies on a boundary. Clusters may come in another order."""
    assert (np.mean(found == expected) if is_classifier(estimator) else adjusted_rand_score(found, expected)) >= least


def assert_sound(model, rows):
    if decides(model):
        assert len(model.predict(rows)) == len(rows)
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(rows)
        assert (proba >= 0).all()
        assert_allclose(proba.sum(axis=1), 1, rtol=1e-6)
    for name, value in vars(model).items():
        if name.endswith("_") and isinstance(value, np.ndarray) and value.dtype.kind == "f":
            assert not np.isnan(value).any(), name


def test_discovery_finds_the_estimators():
    assert {classifiers.GaussianClassifier, classifiers.Linext, estimation.Mixture} < set(KINDS)


@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learn_checks(estimator, check, request):
    if "idempotent" not in request.node.name:
        request.getfixturevalue("shared_fits")
    check(estimator)


@seeds
@each(is_classifier)
def test_it_learns(estimator, seed):
    assert np.mean(usual_decisions(estimator, seed) == problem(seed)[3]) > 0.9


@seeds
@each(is_classifier)
def test_renaming_and_reordering_classes_changes_nothing(estimator, seed):
    X, y, field, _ = problem(seed)
    names = np.array(["wheat", "barley", "oats"])
    assert_agree(estimator, decisions(estimator, X, names[y], field), names[usual_decisions(estimator, seed)])


@seeds
@each(decides)
def test_units_change_nothing(estimator, seed):
    X, y, field, _ = problem(seed)
    units = [1e-7, 1e7][seed] if getattr(estimator, "raw_distance", False) else np.array([1e-7, 1, 1e7, 30])
    assert_agree(estimator, decisions(estimator, X * units, y, field * units), usual_decisions(estimator, seed))


@seeds
@each(decides)
def test_an_offset_changes_nothing(estimator, seed):
    X, y, field, _ = problem(seed)
    offset = np.array([1e9, -1e6, 0, 273.15])
    assert_agree(estimator, decisions(estimator, X + offset, y, field + offset), usual_decisions(estimator, seed))


@seeds
@each(decides)
def test_float32_changes_nothing(estimator, seed):
    X, y, field, _ = problem(seed)
    single = decisions(estimator, X.astype(np.float32), y, field.astype(np.float32))
    assert_agree(estimator, single, usual_decisions(estimator, seed))


@seeds
@each()
def test_constant_columns_change_nothing(estimator, seed):
    X, y, field, _ = problem(seed)
    wide, wide_field = (np.column_stack([np.full(len(rows), 0.1), rows, np.zeros(len(rows))]) for rows in (X, field))
    model = learn(estimator, wide, y, wide_field)
    assert_sound(model, wide_field)
    if decides(model):
        assert_agree(estimator, model.predict(wide_field), usual_decisions(estimator, seed))


@each()
def test_dependent_columns_and_more_columns_than_rows(estimator):
    X, y, field, truth = problem(0)
    mixing = np.column_stack([np.eye(4), np.eye(4), np.random.default_rng(0).integers(0, 2, (4, 44))])
    model = learn(estimator, X @ mixing, y, field @ mixing)
    assert_sound(model, field @ mixing)
    if is_classifier(model):
        assert model.score(field @ mixing, truth) > 0.85


@each(decides)
def test_far_rows_get_finite_probabilities_and_mislead_nothing(estimator):
    X, y, field, truth = problem(0)
    far = np.array([[1e12, 0, 0, 0], [-1e30, 1e30, 0, 0], [1e100] * 4])
    model = learn(estimator, X, y, np.vstack([field, far[:2]]))
    assert_sound(model, far)
    if is_classifier(model):
        assert model.score(field, truth) > 0.9


@seeds
@each(is_classifier)
@pytest.mark.parametrize("rows", [slice(0, None, 3), slice(1)], ids=["one class", "one row"])
def test_a_field_of_one_class_or_one_row(estimator, rows, seed):
    X, y, field, truth = problem(seed)
    model = learn(estimator, X, y, field[rows])
    assert_sound(model, field[rows])
    assert model.score(field[rows], truth[rows]) >= clone(estimator).fit(X, y).score(field[rows], truth[rows]) - 0.05


@each(is_classifier)
def test_a_class_of_one_labelled_row(estimator):
    X, y, field, _ = problem(0)
    kept = (y != 2) | (np.arange(45) == 2)
    assert_sound(learn(estimator, X[kept], y[kept], field), field)


@each(lambda estimator: get_tags(estimator).input_tags.allow_nan)
def test_gaps_and_an_empty_column(estimator):
    X, y, field, truth = problem(0)
    rng = np.random.default_rng(0)
    X, field = (
        np.where(rng.random((len(rows), 5)) < [0.03, 0.03, 0.2, 0.2, 1], np.nan, rows[:, [0, 1, 2, 3, 3]])
        for rows in (X, field)
    )
    model = learn(estimator, X, y, field)
    assert_sound(model, field)
    if is_classifier(model):
        assert model.score(field, truth) > 0.85


@each(decides)
def test_columns_are_matched_by_name(estimator):
    X, y, field, _ = problem(0)
    X, field = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, field))
    model = learn(estimator, X, y, field)
    assert (model.predict(field[list("dcab")].assign(extra=1.0)) == model.predict(field)).all()
    with pytest.raises(ValueError, match=r"\bc\b"):
        model.predict(field.drop(columns="c"))


@each(lambda estimator: hasattr(estimator, "partial_fit"))
def test_a_stream_of_single_rows(estimator):
    X, y, field, _ = problem(0)
    model, extra = clone(estimator), {"classes": [0, 1, 2]} if is_classifier(estimator) else {}
    with warnings.catch_warnings(action="error"):
        for row in range(8):
            assert_sound(model.partial_fit(X[[row]], y[[row]], **extra), field)
