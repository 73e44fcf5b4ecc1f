import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.tree import ExtraTreeClassifier

from fieldwise.core import geometry
from fieldwise.core.arrays import one_hot
from fieldwise.errors import InputError
from fieldwise.features.encoding import Encoding
from fieldwise.field.model import Model
from fieldwise.field.saving import load_model, save_model
from fieldwise.frozen.experts import forest
from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import Training
from fieldwise.teaching.answers import Answers


def draw(n_rows, n_columns, n_classes=3):
    rng = np.random.default_rng(0)
    codes = np.arange(n_rows) % n_classes
    shared = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns))
    return rng.normal(size=(n_rows, n_columns)) + shared + 0.5 * rng.normal(size=(n_classes, n_columns))[codes], codes


def fit(X, y):
    return Frozen.fit(Training.read(X, y)[0])


def save(path, frozen):
    save_model(path, Model(frozen, frozen, Answers.none(len(frozen.usable), np.arange(0))), {})


@pytest.fixture(scope="module", params=[6, 1100], ids=["narrow", "wide"])
def case(request):
    X, y = draw(160, request.param)
    X[::9, 0] = np.nan
    return fit(X[:60], y[:60]), X[60:]


@pytest.mark.parametrize(("n_classes", "leaf", "weighted"), [(3, 3, False), (10, 1, True), (40, 1, True)])
def test_the_forest_votes_as_scikit_learns_own_trees(n_classes, leaf, weighted):
    X, y = draw(900, 16, n_classes)
    (X, others), y = np.split(X, [300]), y[:300] + 1  # class 0 has no rows
    weights = np.random.default_rng(1).uniform(0.5, 2, 300) if weighted else np.ones(300)
    seeds = np.random.default_rng(7).integers(2**31, size=40)
    trees = [ExtraTreeClassifier(max_features=12, min_samples_leaf=leaf, random_state=seed) for seed in seeds]
    for row, tree in enumerate(trees):
        tree.fit(X, y, sample_weight=weights)
        others[row, tree.tree_.feature[0]] = tree.tree_.threshold[0]
    shares = Forest.fit(X, one_hot(y, n_classes + 1) * weights[:, None], 7).shares(others)
    np.testing.assert_allclose(shares[:, 1:], np.mean([tree.predict_proba(others) for tree in trees], 0), atol=1e-6)
    assert not shares[:, 0].any()


def test_each_tree_of_a_long_table_gets_a_sample_of_its_own(monkeypatch):
    monkeypatch.setattr(forest, "_ROWS_A_TREE", 20)
    X = np.linspace(-1, 1, 400)[:, None]
    grown = Forest.fit(X, one_hot(X[:, 0] > 0, 2), 0)
    assert len(grown.columns) < 40 * 2 * 20
    assert np.mean(grown.shares(X).argmax(axis=1) == (X[:, 0] > 0)) > 0.95


def test_points_match_numpy():
    values = np.array([[1, 7, 0, 5], [2, 7, 1, np.nan], [4, 7, 1, 6], [9, 7, 0, 8]])
    encoding = Encoding.learn(values, np.array([False, False, True, False]), np.ones(4, bool))
    values = np.vstack([values, [1e300, 0, -1, -1e300]])
    compressed = np.arcsinh(np.nan_to_num(values[:, [0, 3]] - encoding.median) / encoding.unit)
    numbers = np.clip((compressed - encoding.centre) / encoding.scale, -8, 8)
    flags = np.isnan(values[:, 3]), values[:, 2] == 0, values[:, 2] == 1
    np.testing.assert_allclose(encoding.points(values), np.column_stack([numbers, *flags]), atol=1e-14)
    np.testing.assert_allclose(encoding.expand(encoding.compress(values[:4, [0, 3]])), values[:4, [0, 3]])
    numbers, shift = values[:4, [0, 3]], np.array([-0.7, 2.0])
    np.testing.assert_allclose(encoding.shifted(numbers, shift), encoding.expand(encoding.compress(numbers) + shift))


@pytest.mark.parametrize("wild", [999999, -1e12, 1e300])
def test_one_wild_cell_does_not_flatten_its_column(wild):
    clean = draw(100, 2)[0]
    tables = clean, np.vstack([clean, [wild, 0]])
    expected, points = (Encoding.learn(table, np.zeros(2, bool), np.ones(2, bool)).points(clean) for table in tables)
    np.testing.assert_allclose(points, expected, atol=0.1)


def test_kernel_scores_match_numpy(case):
    frozen, X = case
    points, (scaled, whitened, turned) = frozen.encoding.points(X), frozen.experts[3:]
    for expert, placed in [
        (scaled, points * scaled.metric),
        (whitened, points @ whitened.metric),
        (turned, geometry.directions(np.arcsinh(2 * points))),
    ]:
        expected = np.exp(-cdist(placed, expert.anchors, "sqeuclidean")) @ expert.coefficients
        np.testing.assert_allclose(expert.scores(points), expected, atol=1e-4)


def test_the_pool_weighs_its_experts(case):
    frozen, X = case
    weights = np.array([0.5, 0, 0.2, 0, 1, 0.3])
    scores = [expert.scores(frozen.encoding.points(X)) for expert in frozen.experts]
    expected = softmax(np.tensordot(weights, scores, 1), axis=1)
    np.testing.assert_allclose(replace(frozen, weights=weights).proba(X), expected, atol=1e-12)


def test_a_row_does_not_depend_on_its_company(case):
    frozen, X = replace(case[0], weights=np.full(6, 0.1)), case[1]
    np.testing.assert_allclose(np.vstack([frozen.proba(row[None]) for row in X]), frozen.proba(X), atol=1e-12, rtol=0)


def test_copies_and_files_give_the_same_and_hold_nothing_derived(case, tmp_path):
    frozen, X = copy.deepcopy(case[0]), case[1]
    before, proba = pickle.dumps(frozen), frozen.proba(X)
    assert pickle.dumps(frozen) == before
    save(tmp_path / "frozen", frozen)
    for again in (pickle.loads(before), copy.deepcopy(frozen), load_model(tmp_path / "frozen", None)[0].frozen):
        np.testing.assert_array_equal(again.proba(X), proba)


@pytest.mark.parametrize(
    ("part", "field", "damage"),
    [
        ("encoding", "unit", lambda unit: unit[1:]),
        ("encoding", "flag_codes", lambda codes: codes[1:]),
        (0, "children", lambda children: children[::-1]),
        (0, "columns", lambda columns: columns + 5000),
        (0, "vote_starts", lambda starts: starts[::-1]),
        (0, "vote_classes", lambda classes: classes + 1),
        (0, "n_classes", lambda count: 10**12),
        (1, "slopes", lambda slopes: slopes[1:]),
        (3, "metric", lambda metric: metric[1:]),
        (4, "anchors", lambda anchors: anchors[:, 1:]),
        (5, "anchors", lambda anchors: anchors[1:]),
        (5, "coefficients", lambda coefficients: coefficients[:, 1:]),
    ],
)
def test_a_file_whose_arrays_do_not_fit_is_refused(case, tmp_path, monkeypatch, part, field, damage):
    frozen = copy.deepcopy(case[0])
    owner = frozen.encoding if part == "encoding" else frozen.experts[part]
    owner = getattr(owner, "discriminant", owner)
    vars(owner)[field] = damage(getattr(owner, field))
    with monkeypatch.context() as unchecked:
        unchecked.setattr("fieldwise.storage.schema.check", id)
        save(tmp_path / "frozen", frozen)
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "frozen", None)


def test_among_many_columns_the_whitening_is_that_of_the_full_covariance():
    X, y = draw(40, 1100)
    members = one_hot(y, 3) * np.linspace(0.5, 2, 40)[:, None]
    white = geometry.whitened_classes(X, members, 0)[1]
    assert isinstance(white, geometry.LowRankWhitening)
    np.testing.assert_allclose(white @ geometry.within_classes(X, members)[1] @ white, np.eye(1100), atol=1e-9)


@pytest.mark.parametrize("n_rows", [90, 900])
def test_with_more_rows_than_axes_the_main_ones_are_still_whitened(monkeypatch, n_rows):
    monkeypatch.setattr(geometry, "_MOST_FULL_COLUMNS", 100)
    monkeypatch.setattr(geometry, "_MOST_WHITENED_AXES", 10)
    X, y = draw(n_rows, 120)
    white, covariance = geometry.whitened_classes(X, one_hot(y, 3), 0)[1], geometry.within_classes(X, one_hot(y, 3))[1]
    main = np.linalg.eigh(covariance)[1][:, -2:]
    np.testing.assert_allclose(main.T @ (white @ covariance @ white) @ main, np.eye(2), atol=1e-3)
    assert np.trace(white @ covariance @ white) == pytest.approx(120, rel=0.02)
