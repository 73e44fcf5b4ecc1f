"""Why a row got its decision, and which labels are in doubt."""

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from fieldwise import FieldClassifier, InputError, load, plan


def columns_of(table):
    if isinstance(table, np.ndarray):
        return {name: table[name].tolist() for name in table.dtype.names}
    return nw.from_native(table).to_dict(as_series=False)


def faults(n, seed, width=40):
    """A fault shows in one column of many, or in the category of another."""
    rng = np.random.default_rng(seed)
    y = rng.choice(["fine", "fine", "hot", "loose", "worn"], n)
    X = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("s")
    X["s3"] += 6 * (y == "hot")
    X["s7"] -= 6 * (y == "loose")
    return X.assign(part=np.where(y == "worn", "old", rng.choice(["new", "new", "spare"], n))), y


@pytest.fixture(scope="module")
def machine():
    return FieldClassifier().fit(*faults(250, 0)).adapt(faults(200, 1)[0])


def test_the_column_that_makes_the_class_is_named_with_its_effect(machine):
    field, truth = faults(200, 1)
    why = machine.explain(field)
    for name, cause in {"hot": ("s3", "high"), "loose": ("s7", "low"), "worn": ("part", "old")}.items():
        found = why.loc[(truth == name) & (why.decision == name), ["column_1", "value_1"]]
        assert len(found) > 20 and (found == list(cause)).all(axis=1).mean() > 0.95
    hot = (why.column_1 == "s3") & (why.decision == "hot")
    cooled = machine.predict_proba(field[hot].assign(s3=np.sort(field.s3)[100]))[:, 1]
    assert np.allclose(why.confidence[hot] - cooled, why.effect_1[hot])
    assert (why.effect_1 >= why.effect_2).all() and ((why.column_3 == "") == (why.effect_3 == 0)).all()


def test_an_explanation_does_not_depend_on_the_other_rows_or_on_saving(machine, tmp_path):
    field = faults(30, 2)[0]
    machine.save(tmp_path / "model")
    why = machine.explain(field)
    pd.testing.assert_frame_equal(load(tmp_path / "model").explain(field[4:9]), why[4:9])
    parts = machine.explain(dd.from_pandas(field, npartitions=2)).compute(scheduler="sync")
    assert parts.column_1.tolist() == why.column_1.tolist()


def test_neighbours_and_suspects_are_rows_of_the_table_that_was_given(crops, table):
    columns, y = crops(60, spread=0.5)
    labels = np.where(np.arange(60) % 5 == 0, None, y)
    labels[31] = "wheat"
    model = FieldClassifier().fit(table(columns), labels)
    why, known = columns_of(model.explain(table(columns), columns=9, neighbours=2)), np.flatnonzero(labels)
    assert np.array(why["neighbour_1"])[known].tolist() == known.tolist()
    assert why["label_2"] == labels[why["neighbour_2"]].tolist()
    assert "column_4" in why and "column_5" not in why
    worst = {name: cells[0] for name, cells in columns_of(model.suspect_labels()).items()}
    assert (worst["source"], worst["row"], worst["label"], worst["likelier"]) == ("labelled", 31, "wheat", "oats")


def test_a_text_is_one_column():
    rng = np.random.default_rng(0)
    y = rng.choice(["late", "broken"], 80)
    notes = [f"the parcel with number {rng.integers(999)} was {word} when it came" for word in y]
    X = pd.DataFrame({"weight": rng.normal(size=80), "note": notes})
    why = FieldClassifier(kinds={"note": "text"}, encoder="ngrams").fit(X, y).explain(X)
    assert (why.column_1 == "note").mean() > 0.9 and set(why.column_1) <= {"note", "weight", ""}


def test_a_wrong_answer_is_named_by_its_id_until_it_is_corrected(crop_frame):
    field, truth = crop_frame(200, seed=1, spread=0.5)
    model = FieldClassifier().fit(*crop_frame(60, spread=0.5), row_numbers=np.arange(60) + 2).adapt(field)
    assert model.suspect_labels().empty and model.explain(field).neighbour_1.between(2, 61).all()
    model.teach(field[:10], truth[:10]).teach(field[50:53], [truth[50], "wheat", truth[52]])
    assert model.suspect_labels()[["source", "row", "id", "likelier"]].values.tolist() == [
        ["answer", 11, "51", "barley"]
    ]
    assert model.teach(field[51:52], ["barley"]).suspect_labels().empty
    with pytest.raises(InputError, match="row_numbers"):
        model.fit(*crop_frame(60), row_numbers=["a"] * 60)


def test_every_row_is_judged_however_many_there_are_and_whatever_learned_them(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X, wrong = rng.normal(size=(300, 3)) + 6 * np.eye(3)[y], np.arange(0, 300, 20)
    y[wrong] = (y[wrong] + 1) % 3
    trained = FieldClassifier(FrozenEstimator(RandomForestClassifier(30, random_state=0).fit(X, y))).fit(X, y)
    monkeypatch.setattr("fieldwise.frozen.pool._HELD_OUT_ROWS", 60)
    for model in trained, FieldClassifier().fit(X, y):
        assert len(np.intersect1d(model.suspect_labels().row[:15], wrong)) >= 14


def test_a_rare_class_is_not_firmly_doubted_for_being_rare():
    rng = np.random.default_rng(0)
    y = np.arange(500) < 15
    suspects = FieldClassifier().fit(rng.normal(size=(500, 3)) + 0.4 * y[:, None], y).suspect_labels()
    assert len(suspects) >= 12 and suspects.firm.sum() <= 1


def test_a_plan_names_the_rows(crop_frame):
    X, y = crop_frame(90, spread=0.5)
    y[40] = "wheat"
    assert "firmly contradict: 1 of 90; check row 40." in plan(X, y).profile.labels


def test_three_rows_a_class_firmly_contradict_no_label():
    X, y = load_digits(return_X_y=True)
    suspects = FieldClassifier().fit(X[:30], y[:30]).suspect_labels()
    assert len(suspects) and not suspects["firm"].any()
