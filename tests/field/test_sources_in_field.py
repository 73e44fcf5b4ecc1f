"""A field of several sources is adapted, decided and forecast source by source, and small ones do no harm."""

from copy import deepcopy

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fieldwise
from fieldwise import FieldClassifier, InputError

OFFSETS = {"north": [0, 0, 0], "south": [4, 4, 0], "west": [-4, 3, 3]}


@pytest.fixture(scope="module")
def sites(crop_frame):
    """Three sites with their own offsets, one of them noisy too, and twenty small ones without."""
    parts = [
        crop_frame(240, seed, drift=np.array(offset), spread=2.2 if site == "west" else 1)
        for seed, (site, offset) in enumerate(OFFSETS.items(), 1)
    ]
    parts.append(crop_frame(120, 9))
    field = pd.concat([rows for rows, _ in parts], ignore_index=True)
    field["site"] = [*np.repeat(list(OFFSETS), 240), *(f"clinic {n // 6}" for n in range(120))]
    order = np.random.default_rng(0).permutation(len(field))
    return field.iloc[order].reset_index(drop=True), np.concatenate([truth for _, truth in parts])[order]


@pytest.fixture(scope="module")
def fitted(crop_frame):
    return FieldClassifier().fit(*crop_frame(150))


@pytest.fixture(scope="module")
def adapted(fitted, sites):
    return deepcopy(fitted).adapt(sites[0], groups="site")


def test_each_site_s_drift_is_undone_and_the_forecast_names_the_worst(fitted, adapted, sites):
    field, truth = sites
    right, pooled = adapted.predict(field) == truth, deepcopy(fitted).adapt(field).predict(field) == truth
    assert right[field.site == "south"].mean() > 0.93
    assert right.mean() > pooled.mean() + 0.05
    assert right[field.site.str.startswith("clinic")].mean() > 0.93
    assert adapted.sources_["south"].moved == "classes"
    forecast = adapted.forecast(field)
    assert list(forecast.sources) == list(OFFSETS)
    assert min(OFFSETS, key=lambda site: forecast.sources[site].accuracy) == "west"
    assert forecast.interval[0] < right.mean() < forecast.interval[1]
    assert (forecast.rows, forecast.confusion.sum()) == (840, pytest.approx(1))
    assert "In west" in str(forecast)


def test_groups_come_as_a_column_or_one_a_row_in_any_spelling(adapted, sites):
    field, expected = sites[0].drop(columns="site"), adapted.decide(sites[0])
    for groups in sites[0].site, (sites[0].site.str.upper() + " ").tolist(), pl.Series(sites[0].site.tolist()):
        assert adapted.decide(field, groups=groups).equals(expected)
    assert_array_equal(adapted.predict(pl.DataFrame(sites[0].to_dict("list")).lazy()), expected.decision)
    assert_allclose(adapted.predict_proba(sites[0][7:8]), adapted.predict_proba(sites[0])[7:8], atol=1e-6)
    for groups, said in (["north"], "840 rows but 1 groups"), ("place", "column 'place'"), (3, "one group a row"):
        with pytest.raises(InputError, match=said):
            adapted.predict(field, groups=groups)


def test_without_groups_the_model_is_that_of_the_whole_field(fitted, adapted, sites):
    field = sites[0].drop(columns="site")
    assert_array_equal(adapted.predict_proba(field), deepcopy(fitted).adapt(field).predict_proba(field))


def test_a_new_source_is_decided_like_the_small_ones_and_judged_afresh(adapted, crop_frame):
    field, truth = crop_frame(200, 5, drift=np.array([0, -4, 0]))
    assert_array_equal(adapted.predict(field.assign(site="east")), adapted.predict(field.assign(site=None)))
    assert adapted.forecast(field.assign(site="east")).accuracy == pytest.approx(
        adapted.score(field.assign(site="east"), truth), abs=0.15
    )
    assert not adapted.is_own_field(field.assign(site="east"))
    south = crop_frame(200, 6, drift=np.array(OFFSETS["south"]))[0]
    assert adapted.is_own_field(south.assign(site="south"))
    assert not adapted.is_own_field(south.assign(site="north"))


@pytest.mark.parametrize("size", [4, 200], ids=["many small", "large and alike"])
def test_sources_that_do_not_stand_apart_change_nothing(fitted, crop_frame, size):
    field, groups = crop_frame(600, 3, drift=2.0)[0], np.arange(600) // size
    plain, grouped = deepcopy(fitted).adapt(field), deepcopy(fitted).adapt(field, groups)
    assert_array_equal(grouped.predict_proba(field, groups), plain.predict_proba(field))
    assert grouped.forecast(field, groups=groups).interval == plain.forecast(field).interval


def test_groups_of_one_class_each_are_not_realigned(crop_frame):
    (labelled, y), (field, truth) = crop_frame(150), crop_frame(450, 1, drift=1.0)
    model = FieldClassifier().fit(labelled.assign(plot=np.arange(150) % 15), y, groups="plot")
    assert "plot" not in model.feature_names_in_
    model.adapt(field.assign(plot=truth))
    assert model.sources_ == {}
    assert model.forecast(field.assign(plot=truth)).accuracy == pytest.approx(model.forecast(field).accuracy)


def test_questions_answers_and_audits_go_by_source_and_outlast_a_file(adapted, sites, tmp_path):
    model, (field, truth) = deepcopy(adapted), sites
    asked = model.ask(field, 20)
    assert len(set(asked)) == 20
    assert field.site[asked].value_counts().idxmax() == "west"
    model.teach(field.iloc[asked], ["rye", *truth[asked[1:]]]).save(tmp_path / "model")
    again = fieldwise.load(tmp_path / "model")
    assert again.decide(field).equals(model.decide(field))
    assert again.predict(field.iloc[asked]).tolist() == ["rye", *truth[asked[1:]]]
    assert not set(asked) & set(again.ask(field, 20))
    draw = again.draw_audit(field, 160)
    forecast = again.forecast(field, np.where(np.isin(np.arange(840), draw[0]), truth, None), draw)
    for site, source in forecast.sources.items():
        assert source.audited == (field.site[draw[0][draw[1] < 1]] == site).sum()
        assert source.accuracy == pytest.approx(
            again.score(field[field.site == site], truth[field.site == site]), abs=0.12
        )


def test_dask_gives_the_same(fitted, adapted, sites):
    field, parts = sites[0], dd.from_pandas(sites[0], npartitions=3)
    model, expected = deepcopy(fitted).adapt(parts.drop(columns="site"), groups=parts.site), adapted.decide(field)
    for groups in "site", parts.site, field.site.to_numpy():
        assert_array_equal(model.predict(parts, groups).compute(), expected.decision)
        assert_allclose(model.decide(parts, groups).compute().confidence, expected.confidence, atol=1e-6)
    assert model.forecast(parts, groups="site").accuracy == pytest.approx(adapted.forecast(field).accuracy)
