from copy import copy

import numpy as np
import pytest

import fieldwise
from fieldwise import FieldClassifier
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled
from fieldwise.sources.styles import Styles, find_sources, on_one_scale

ALONG = np.array([1.0, 1.0, 0.0, 0.0])
CENTRES = np.array([[0, 0, 0, 0], [2, 2, 1, 0], [4, 4, 0, 1]])


def site(seed, offset, n=90, shares=(1 / 3, 1 / 3, 1 / 3)):
    """Sites differ along the very line on which the classes lie."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n, p=shares)
    return CENTRES[codes] + offset * ALONG + 0.5 * rng.normal(size=(n, 4)), codes


def sites(offsets=(-2.0, -0.7, 0.6, 2.0), **options):
    X, y = map(np.concatenate, zip(*(site(k, offset, **options) for k, offset in enumerate(offsets)), strict=True))
    return X, y, np.repeat(np.arange(len(offsets)), len(y) // len(offsets))


def labelled(X, y, groups):
    rows = Labelled.gather(X, y, np.ones(len(y)), groups, y.max() + 1, 0)
    return rows, Encoding.learn(X, np.zeros(X.shape[1], bool), np.ones(X.shape[1], bool))


@pytest.fixture(scope="module")
def guided():
    X, y, groups = sites()
    field, truth = site(9, 4.5, 300)
    return FieldClassifier().fit(X, y, groups=groups).adapt(field), field, truth


def test_a_new_site_is_decided_as_the_held_out_ones_were(guided):
    model, field, truth = guided
    low, high = model.forecast(field).interval
    assert low <= model.score(field, truth) <= high
    assert model.score(field, truth) > 0.95
    assert [step.name for step in model.diagnosis_.steps if step.kept][:2] == [
        "validate on 4 of the 4 sources",
        "bring the sources onto one scale",
    ]


def test_new_sites_in_one_field_build_on_the_model_that_won_there(guided):
    (east, of_east), (west, of_west) = site(9, 4.5, 300), site(10, -4.5, 300)
    field, names = np.concatenate([east, west]), np.repeat(["east", "west"], 300)
    model = copy(guided[0]).adapt(field, groups=names)
    assert np.mean(model.predict(field, groups=names) == np.concatenate([of_east, of_west])) > 0.95
    won = guided[0]._model
    assert won.adaptation.won_clearly and won.adapted_to_part(west).frozen is won.frozen


def test_a_guided_model_carries_on_from_a_file(guided, tmp_path):
    model, field, truth = guided
    model.save(tmp_path / "model")
    opened, taught = fieldwise.load(tmp_path / "model"), fieldwise.load(tmp_path / "model")
    np.testing.assert_array_equal(opened.predict_proba(field), model.predict_proba(field))
    assert opened.held_out_accuracy_ == model.held_out_accuracy_
    expected = opened.adapt(field).teach(field[:10], truth[:10]).predict_proba(field)
    np.testing.assert_allclose(taught.teach(field[:10], truth[:10]).predict_proba(field), expected)


def test_known_shares_are_used_with_sources():
    X, y, groups = sites()
    field, truth = site(9, 4.5, 300, shares=(0.8, 0.2, 0.0))
    model = FieldClassifier(priors=[0.8, 0.2, 0.0]).fit(X, y, groups=groups).adapt(field)
    assert model.score(field, truth) > 0.95


def test_one_scale_allows_for_each_source_s_shares():
    (a, a_codes), (b, b_codes) = site(0, 0.0, 600, (0.8, 0.1, 0.1)), site(1, 3.0, 600, (0.1, 0.1, 0.8))
    rows, encoding = labelled(np.r_[a, b], np.r_[a_codes, b_codes], np.repeat([0, 1], 600))
    common = on_one_scale(rows, find_sources(rows), encoding)
    for code in range(3):
        first, second = (common.values[(common.groups == g) & (common.codes == code), 0].mean() for g in (0, 1))
        assert abs(first - second) < 0.4


def test_a_move_is_put_down_to_the_shares_only_where_sources_do_not_differ():
    mixes = [(0.25, 0.5, 0.25), (0.42, 0.16, 0.42)]
    each = [site(k, offset, 100, mixes[k % 2]) for k, offset in enumerate(np.linspace(-1, 1, 20))]
    rows, encoding = labelled(*map(np.concatenate, zip(*each, strict=True)), np.repeat(np.arange(20), 100))
    sources = find_sources(rows)
    styles = Styles.learn(rows, on_one_scale(rows, sources, encoding), sources, encoding)
    assert np.ptp(styles.suggested_shares(site(8, 1.0, 500)[0])) < 0.15
    assert styles.suggested_shares(site(8, 0.0, 500, (0.1, 0.8, 0.1))[0])[1] > 0.4


@pytest.mark.parametrize("groups", [np.arange(360) // 6, "classes", np.zeros(360, int)])
def test_small_or_pure_groups_are_no_sources(groups):
    X, y, _ = sites()
    assert not len(find_sources(labelled(X, y, y if isinstance(groups, str) else groups)[0]))


@pytest.mark.parametrize("polygons", [(1, 6, 6), (1, 1, 6), (1, 1, 1)])
def test_a_class_that_lives_in_one_group_is_not_counted_as_lost(polygons):
    (X, y), (field, truth) = site(0, 0.0, 240), site(1, 0.0, 500)
    groups = 10 * y + np.arange(len(y)) % np.array(polygons)[y]
    model = FieldClassifier().fit(X, y, groups=groups).adapt(field)
    assert model.held_out_accuracy_ > 0.95
    assert model.score(field, truth) > 0.97
    assert model.forecast(field).accuracy > 0.93


def test_polygons_that_call_for_flat_probabilities_leave_a_rare_class_rare():
    rng = np.random.default_rng(0)
    sizes, classes = np.r_[np.full(12, 30), 2, 2], np.r_[np.arange(12) % 3, 3, 3]
    polygons = np.repeat(np.arange(14), sizes)
    X = (0.4 * rng.normal(size=(4, 6))[classes] + rng.normal(size=(14, 6)))[polygons]
    model = FieldClassifier().fit(X + 0.3 * rng.normal(size=X.shape), classes[polygons], groups=polygons)
    assert model.held_out_accuracy_ < 0.7
    assert model.predict_proba(1.1 * rng.normal(size=(500, 6)))[:, 3].mean() < 0.05


def test_known_shares_are_used_though_only_one_source_has_a_class():
    each = [site(k, k - 1.0, 60, (0.5, 0.5, 0.0) if k else (0.3, 0.3, 0.4)) for k in range(3)]
    X, y = map(np.concatenate, zip(*each, strict=True))
    field, truth = site(9, 4.0, 150)
    model = FieldClassifier(priors=[1, 1, 1]).fit(X, y, groups=np.repeat(np.arange(3), 60))
    assert model.adapt(field).score(field, truth) > 0.95


def test_more_rows_of_the_labelled_sites_are_not_judged_as_a_new_site():
    X, y, groups = sites((-6.0, 0.0, 6.0), n=60)
    field, truth = site(9, 6.0, 200)
    model = FieldClassifier().fit(X, y, groups=groups).adapt(field)
    assert model.held_out_accuracy_ < 0.8
    plain = FieldClassifier().fit(X, y).adapt(field)
    assert model.score(field, truth) > plain.score(field, truth) - 0.02
    assert model.forecast(field).accuracy == pytest.approx(model.score(field, truth), abs=0.05)
    assert model.suspect_labels()["firm"].sum() <= plain.suspect_labels()["firm"].sum() + 1
