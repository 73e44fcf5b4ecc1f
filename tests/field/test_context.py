"""Each kind of context is Bayes' rule where that can be enumerated, and helps where its assumption holds."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from fieldwise import FieldClassifier, InputError
from fieldwise.field.context import assumed_shares, by_source, in_order, with_priors
from fieldwise.tracking.chain import Chain

NAMES = np.array(["ash", "elm", "oak"])


def draw(codes, seed):
    return 1.5 * np.eye(3)[codes] + np.random.default_rng(seed).normal(size=(len(codes), 3))


@pytest.fixture(scope="module")
def model():
    codes = np.arange(150) % 3
    return FieldClassifier().fit(draw(codes, 0), NAMES[codes])


def accuracy(proba, codes):
    return np.mean(proba.argmax(axis=1) == codes)


def enumerated(likelihoods, transitions, shares):
    posteriors = np.zeros_like(likelihoods)
    for path in product(range(3), repeat=len(likelihoods)):
        at = np.arange(len(path)), path
        posteriors[at] += (
            (shares @ transitions)[path[0]] * transitions[path[:-1], path[1:]].prod() * likelihoods[at].prod()
        )
    return posteriors / posteriors.sum(axis=1, keepdims=True)


def test_both_passes_equal_the_sum_over_all_paths(model):
    X, shares = draw(np.array([0, 1, 1, 2, 0]), 1), assumed_shares(model)
    transitions, proba = np.random.default_rng(0).dirichlet(np.ones(3), 3), model.predict_proba(X)
    assert_allclose(in_order(model, X, transitions), enumerated(proba / shares, transitions, shares), atol=1e-6)
    filtered = [enumerated(proba[:n] / shares, transitions, shares)[-1] for n in range(2, 6)]
    assert_allclose(Chain.start(transitions, shares).follow(proba, shares)[1:], filtered, atol=1e-6)


def test_named_transitions_may_come_in_any_order(model):
    X, matrix = draw(np.arange(9) % 3, 1), np.random.default_rng(0).dirichlet(np.ones(3), 3)
    named = pd.DataFrame(matrix, index=NAMES, columns=NAMES).loc[["oak", "ash", "elm"], ["elm", "oak", "ash"]]
    assert_allclose(in_order(model, X, named), in_order(model, X, matrix))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_transitions_with_no_index_have_their_rows_in_the_order_of_their_columns(model, table):
    X, matrix = draw(np.arange(9) % 3, 1), np.random.default_rng(0).dirichlet(np.ones(3), 3)
    order = [2, 0, 1]
    named = table({str(NAMES[column]): matrix[order, column] for column in order})
    assert_allclose(in_order(model, X, named), in_order(model, X, matrix))


def test_transitions_that_were_written_the_other_way_round_are_refused(model):
    after_each = dict(zip(map(str, NAMES), [[0.1, 0.9, 0], [0, 0.8, 0.2], [0.33, 0.33, 0.33]], strict=True))
    with pytest.raises(InputError, match="Transpose them"):
        in_order(model, draw(np.arange(9) % 3, 1), after_each)


@pytest.mark.parametrize(
    ("codes", "least_gain"),
    [
        (np.arange(900) // 15 % 3, 0.05),
        (np.arange(900) % 3, 0.05),
        (np.random.default_rng(0).integers(3, size=900), -0.01),
    ],
    ids=["runs", "a cycle", "no order"],
)
def test_order_is_learned_without_labels(model, codes, least_gain):
    X = draw(codes, 2)
    assert accuracy(in_order(model, X), codes) >= accuracy(model.predict_proba(X), codes) + least_gain


def test_one_row_has_no_context(model):
    X = draw(np.array([1]), 3)
    for proba in (in_order(model, X), by_source(model, X, ["a"])):
        assert_allclose(proba, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, dict])
def test_priors_replace_the_assumed_shares(model, table):
    X, shares = draw(np.array([0, 0, 0]), 4), assumed_shares(model)
    rows = np.array([10 * shares, [0, 1, 0], [np.nan] * 3])
    proba = with_priors(model, X, table({"oak": rows[:, 2], "Ash": rows[:, 0], "elm": rows[:, 1]}))
    assert_allclose(proba[[0, 2]], model.predict_proba(X)[[0, 2]], atol=1e-6)
    assert_allclose(proba[1], [0, 1, 0], atol=1e-12)


def test_rows_of_one_style_help_each_other():
    rng = np.random.default_rng(0)
    sources, codes = np.repeat(np.arange(30), 60), rng.integers(3, size=1800)
    X = 2.5 * np.eye(3, 8)[codes] + rng.normal(size=(30, 3, 8))[sources, codes] * 0.8 + 0.6 * rng.normal(size=(1800, 8))
    model, X, codes, sources = FieldClassifier().fit(X[:900:4], codes[:900:4]), X[900:], codes[900:], sources[900:]
    plain = model.predict_proba(X)
    assert accuracy(by_source(model, X, sources), codes) > accuracy(plain, codes) + 0.02
    assert_allclose(by_source(model, X, [None] * 900), plain)


@pytest.mark.parametrize(
    ("function", "context", "message"),
    [
        (with_priors, np.ones((3, 3)), "2 rows and 3 columns"),
        (with_priors, [[1, 1, 1], [0, 0, 0]], "row 1"),
        (with_priors, [[1, -1, 1], [1, 1, 1]], "row 0"),
        (with_priors, [[1, np.nan, 1], [1, 1, 1]], "row 0"),
        (with_priors, {"ash": [1, 1], "elm": [1, 1]}, "each of the 3 classes"),
        (in_order, np.eye(2), "3 by 3"),
        (in_order, "sticky", "numbers"),
        (by_source, ["a"], "2 rows but 1"),
    ],
)
def test_bad_context_is_refused(model, function, context, message):
    with pytest.raises(InputError, match=message):
        function(model, np.zeros((2, 3)), context)


def test_another_kind_of_model_is_refused():
    with pytest.raises(InputError, match="estimator"):
        in_order(LogisticRegression().fit([[0], [1]], [0, 1]), [[0.5]])
