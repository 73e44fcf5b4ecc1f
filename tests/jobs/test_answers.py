"""Each answer reaches the row that it was given for, and an audit speaks only for the rows that it could have drawn."""

import json

import numpy as np
import pandas as pd
import pytest

from fieldwise.errors import InputError

NEW_COLUMNS = ["fingerprint", "drawn from"]


def answered(bench, field, **options):
    bench.run(field, **options)
    return bench.filled(field)


def kept(outcome, field):
    """The answers by the id of the row that each has landed on."""
    return {field["id"].iloc[row - 1]: label for row, label in outcome.known.labels.items()}


def given(sheet):
    return dict(zip(sheet["id"], sheet["y"], strict=True))


def tiny(bench, n):
    rows = bench.rows(n)
    return rows.assign(**{name: rows[name] / 1e5 for name in ("x0", "x1", "x2")})


@pytest.mark.parametrize("id", ["id", None])
def test_answers_follow_their_rows_however_the_sheet_is_rounded(bench, id):
    bench.save(tiny(bench, 40), "labelled.csv")
    field = tiny(bench, 100)
    sheet = answered(bench, field, id=id).round({"x0": 2, "x1": 2, "x2": 2}).sort_values("id")
    moved = pd.concat([tiny(bench, 1), field])
    assert kept(bench.run(moved, sheet, "moved", id=id), moved) == given(sheet)


def test_decimals_that_were_cut_off_far_behind_the_point_are_no_other_cells(bench):
    bench.save(tiny(bench, 40), "labelled.csv")
    field = tiny(bench, 100).assign(x0=lambda rows: rows["x0"] / 3 + 1e-4)
    sheet = answered(bench, field).drop(columns=NEW_COLUMNS)
    cut = sheet.assign(x0=[f"{number:.20f}"[:-4] for number in field["x0"].iloc[sheet["row"] - 1]])
    assert kept(bench.run(field, cut, "cut"), field) == given(sheet)


def test_a_sheet_with_no_fingerprints_is_matched_by_id_or_refused(bench):
    bench.save(tiny(bench, 40), "labelled.csv")
    field = tiny(bench, 100)
    sheet = answered(bench, field).drop(columns=NEW_COLUMNS)
    assert kept(bench.run(field, sheet.round(7), "same"), field) == given(sheet)
    moved = pd.concat([tiny(bench, 1), field])
    assert kept(bench.run(moved, sheet.assign(x1=np.nan), "by id", id="id"), moved) == given(sheet)
    with pytest.raises(InputError, match="not the cells of row"):
        bench.run(moved, sheet, "by number")
    with pytest.raises(InputError, match="rounded too far"):
        bench.run(moved, sheet.round({"x0": 2, "x1": 2, "x2": 2}), "by number")


def test_twins_and_repeated_ids_keep_their_own_answers(bench):
    field = bench.rows(8).iloc[[0, 0, 1, 2, 3, 4, 5, 6, 7]].assign(id=["p"] * 4 + ["007", "7", "s", "t", "u"])
    field["y"] = list("ababababa")
    sheet = answered(bench, field, id="id").replace({"id": {"007": "7"}})
    assert bench.run(field, sheet, id="id").known.labels == dict(enumerate(field["y"], 1))
    moved = pd.concat([bench.rows(1), field])
    with pytest.raises(InputError, match=r"2 field rows have the id|have moved"):
        bench.run(moved, sheet, "moved", id="id")
    labels = bench.run(moved, sheet[sheet["row"] > 2], "moved", id="id").known.labels
    assert labels == dict(enumerate(field["y"][2:], 4))
    for name in ("p", "7"):
        with pytest.raises(InputError, match=f"field rows have the id '{name}'"):
            bench.run(moved, pd.DataFrame({"id": [name], "y": ["a"]}), "own", id="id")


def test_an_id_that_a_spreadsheet_has_mangled_is_known_by_its_fingerprint(bench):
    field = bench.rows(30).assign(id=[str(10**17 + 7 * i) for i in range(30)])
    sheet = answered(bench, field, id="id").assign(id="1E+17")
    assert bench.run(field, sheet, id="id").known.labels == dict(enumerate(field["y"], 1))


def test_sorting_only_some_columns_is_refused(bench):
    field = bench.rows(60)
    sheet = answered(bench, field)
    sheet[["row", "y"]] = sheet[["row", "y"]].sort_values("row").to_numpy()
    with pytest.raises(InputError, match="only some columns sorted"):
        bench.run(field, sheet)


def test_a_user_s_columns_may_have_our_names(bench):
    names = {"x0": "Row", "x1": "row (field)", "x2": "chance", "x3": "Fingerprint", "x4": "round"}
    bench.save(bench.rows(40, 5).rename(columns=names), "labelled.csv")
    field = bench.rows(60, 5).rename(columns=names).assign(Row=np.arange(60, 0, -1), why="audit")
    sheet = answered(bench, field, id="id")
    assert sheet["row (field) (field)"].tolist() == field["row (field)"].iloc[sheet["row"] - 1].tolist()
    outcome = bench.run(field, sheet, id="id")
    assert (kept(outcome, field), outcome.forecasts.field.audited) == (given(sheet), 20)
    outcome = bench.run(field, field[:5], "copied", id="id")
    assert (kept(outcome, field), outcome.forecasts.field.audited) == (given(field[:5]), 0)
    with pytest.raises(InputError, match="the field's own column"):
        bench.run(field, field[["Row", "y"]][:5], "bare")


@pytest.mark.parametrize("change", ["appended", "prepended"])
def test_an_audit_speaks_for_the_old_rows_of_a_grown_field(bench, change):
    old, new = bench.rows(100), bench.rows(300).assign(y=bench.rng.choice(["a", "b"], 300))
    sheet = answered(bench, old, audit=40, ask=0)
    field = pd.concat([old, new] if change == "appended" else [new, old])
    for answers in (sheet, None):  # and again, from kept_answers.csv
        outcome = bench.run(field, answers, "grown", audit=60, ask=0, target_accuracy=0.8)
        summary = json.loads(outcome.json())
        assert (summary["audited_part"]["rows"], summary["audited_part"]["audited"]) == (100, 40)
        assert summary["forecast"]["audited"] == 0
        assert "speaks only for the 100 rows" in str(outcome)
        assert not any("Target met" in step for step in summary["next_steps"])
    outcome = bench.run(field, bench.filled(field, "grown"), "grown")
    low, high = outcome.forecasts.field.interval
    assert (outcome.forecasts.field.audited, outcome.forecasts.audited_part) == (100, None)
    assert low < json.loads(outcome.json())["truth"]["with_answers"] < high < 0.85
    low, high = outcome.forecasts.model.interval
    assert low < (100 + 300 / 2) / 400 < high < 0.85


def test_an_audit_holds_in_any_order_and_under_other_options_but_not_for_other_rows(bench):
    field = bench.rows(100)
    sheet = answered(bench, field)
    spare = np.setdiff1d(np.arange(100), sheet["row"] - 1)
    changed = field.copy()
    changed.loc[spare, "x0"] += 1
    assert bench.run(field, sheet, ignore=["x2"]).forecasts.field.audited == 20
    assert bench.run(field[::-1], sheet, "sorted").forecasts.field.audited == 20
    for out, other in [("shrunk", field.drop(spare[:20])), ("changed", changed)]:
        outcome = bench.run(other, sheet, out)
        assert (kept(outcome, other), outcome.forecasts.unaudited) == (given(sheet), None)
        assert "20 audit rows were drawn before the field changed" in str(outcome)


def test_an_audit_that_does_not_name_its_field_is_judged_by_its_chances(bench):
    field = bench.rows(200)
    sheet = answered(bench, field).drop(columns=NEW_COLUMNS)
    assert bench.run(field, sheet, "same").forecasts.field.audited == 20
    forecasts = bench.run(pd.concat([field, bench.rows(50)]), sheet, "grown").forecasts
    assert (forecasts.field.audited, forecasts.audited_part.rows) == (0, sheet["row"].max())


def test_the_sheet_asks_about_a_rare_kind_of_row_that_the_sample_missed(bench, monkeypatch):
    monkeypatch.setattr("fieldwise.jobs.rows.field.SAMPLE_ROWS", 200)
    field, odd = bench.rows(6000), [1200, 4300, 5600]
    field.loc[odd, ["x0", "x1"]] += [9, -9]
    outcome = bench.run(field, ask=10, audit=5)
    sheet = bench.read("out/to_label.csv")
    assert not set(odd) & set(outcome.known.sample.table.rows - 1)
    assert set(odd) & set(sheet["row"][sheet["why"] == "asked"] - 1)
    assert sheet["id"].tolist() == field["id"][sheet["row"] - 1].tolist()
    assert len(bench.run(answers=bench.filled(field)).known.answers) == 15
