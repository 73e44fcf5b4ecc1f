"""One record of answers: what it keeps, which answer stands, and how a job outlives edits of its files."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest

import fieldwise
from fieldwise.answers import LEDGER
from fieldwise.errors import InputError
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions

OTHER = {"a": "b", "b": "a"}


@contextmanager
def page(bench, **options):
    with labelling(LabelOptions(source=bench.path / "out", **options), bench) as loop:
        yield loop


def events(bench, out="out"):
    with closing(sqlite3.connect(bench.path / out / LEDGER)) as database:
        return pd.read_sql("SELECT * FROM events WHERE item IS NOT NULL", database)


def kept(bench, out="out"):
    return bench.read(f"{out}/kept_answers.csv").set_index("id")["y"].to_dict()


def contents(bench):
    return {path.name: path.read_bytes() for path in (bench.path / "out").iterdir()}


def first_run(bench):
    bench.run(field := bench.rows(100), id="id", ask=5, audit=5)
    return field


def first_answers(bench):
    bench.run(answers=(sheet := bench.filled(bench.read("field.csv"))), id="id")
    return sheet


@pytest.fixture
def field(once):
    return once(first_run)


@pytest.fixture
def sheet(once, field):
    """Ten answers, which have been read."""
    return once(first_answers)


def test_every_change_is_recorded_and_none_can_be_rewritten(bench, sheet):
    with page(bench) as loop:
        loop.answer(loop.state()["row"], None)
        loop.answer(row := int(sheet["row"][0]), OTHER[sheet["y"][0]], sheet["y"][0])
        loop.undo(row)
    found = events(bench)
    assert found["kind"].tolist() == ["answer"] * 10 + ["skip", "correction", "undo"]
    assert found["origin"].tolist() == ["answers.csv"] * 10 + [":page"] * 3
    assert found["probability"][:10].fillna(0).tolist() == sheet["chance"].fillna(0).tolist()
    assert found["time"].is_monotonic_increasing and found["author"].notna().all()
    with closing(sqlite3.connect(bench.path / "out" / LEDGER)) as database:
        for change in "DELETE FROM events", "UPDATE events SET class_id = 1", "DELETE FROM decisions":
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(change)


def test_reading_a_file_twice_changes_nothing(bench, sheet):
    bench.run(id="id")
    before = contents(bench)
    bench.run(answers=sheet, id="id")
    assert contents(bench) == before


@pytest.mark.parametrize("again", ["as it was", "with more rows", "under another name"])
def test_a_correction_on_the_page_outlasts_the_older_sheet(again, bench, field):
    sheet = bench.filled(field)
    bench.run(answers=sheet[:6], id="id")
    with page(bench) as loop:
        loop.answer(int(sheet["row"][0]), OTHER[sheet["y"][0]], sheet["y"][0])
    later = bench.save(sheet[:6] if again == "as it was" else sheet, "other.csv" if "name" in again else "answers.csv")
    with page(bench, answers=[later]) as loop:
        assert loop.n_answers == (6 if again == "as it was" else 10)
    assert kept(bench)[sheet["id"][0]] == OTHER[sheet["y"][0]]
    assert any("The later ones stand" in note for note in bench.notes)


def test_a_clash_is_shown_before_anything_changes(bench):
    bench.run(field := bench.rows(12), id="id")
    sheet = bench.filled(field)
    with page(bench) as loop:
        loop.answer(row := loop.state()["row"], other := OTHER[field["y"][row - 1]])
    before = contents(bench)
    with pytest.raises(
        InputError, match=rf"line \d+: row {row} is '.' here, but it was answered '{other}' on the page"
    ):
        bench.run(answers=sheet, id="id")
    assert contents(bench) == before
    assert bench.run(answers=sheet[sheet["row"] != row], id="id").known.labels[row] == other
    assert bench.run(answers=field[["id", "y"]][row - 1 : row], id="id").known.labels[row] == OTHER[other]


def test_a_file_that_is_older_than_an_answer_cannot_overrule_it(bench, sheet):
    older = bench.save(sheet[["id", "y"]][:1].replace(OTHER), "older.csv")
    os.utime(older, (time.time() - 3600,) * 2)
    with pytest.raises(InputError, match=r"but it was answered '.' in answers\.csv"), page(bench, answers=[older]):
        pass


@pytest.mark.parametrize("id", ["id", None])
def test_a_job_carries_on_after_a_corrected_label_and_more_rows(id, bench):
    bench.run(field := bench.rows(100), id=id, audit=20)
    bench.run(answers=bench.filled(field), id=id)
    with page(bench, target_accuracy=0.8) as loop:
        loop.answer(skipped := loop.state()["row"], None)
    answers, labelled = kept(bench), bench.read("labelled.csv")
    bench.save(labelled.assign(y=labelled["y"].mask(labelled.index == 0, OTHER[labelled["y"][0]])), "labelled.csv")
    bench.save(pd.concat([bench.rows(30), field, bench.rows(70)]), "field.csv")
    with page(bench) as loop:
        state = loop.state()
        assert (state["size"], state["answers"], state["target"]) == (200, 50, 0.8)
        assert state["last"] == {"row": skipped + 30, "label": None}
        assert "speaks only for the 100 rows" in loop.finish().text
    assert kept(bench) == answers


def test_a_label_may_be_corrected_while_the_page_is_open(bench, sheet):
    with page(bench) as loop:
        bench.save(
            bench.read("labelled.csv").assign(y=lambda rows: rows["y"].mask(rows.index < 2, "c")), "labelled.csv"
        )
        assert "Learned 3 classes" in loop.finish().text


def test_an_answer_waits_while_its_row_is_gone_and_follows_a_mended_cell(bench, field, sheet):
    gone, mended = sheet["id"][:2]
    edited = field[field["id"] != gone].assign(x0=field["x0"].mask(field["id"] == mended, 9))
    assert "have left the field (1)" in str(bench.run(edited, id="id"))
    assert set(kept(bench)) == set(sheet["id"]) - {gone}
    assert bench.run(field, id="id").forecasts.field.audited == 5
    assert kept(bench) == dict(zip(sheet["id"], sheet["y"], strict=True))


def test_the_next_month_is_no_edit_though_it_has_the_same_ids(bench, field, sheet):
    with pytest.raises(InputError, match="For a new batch, add --after"):
        bench.run(bench.rows(100).assign(id=field["id"]), id="id")


def test_twins_without_ids_keep_their_own_answers_when_rows_are_added(bench):
    field = bench.rows(40).iloc[[*range(40), 3, 3]]
    bench.run(field, pd.DataFrame({"row": [4, 41, 42], "y": list("aba")}))
    assert bench.run(pd.concat([bench.rows(5), field])).known.labels == {9: "a", 46: "b", 47: "a"}


def test_a_renamed_class_keeps_its_answers_and_its_old_sheets(bench, sheet, field):
    older = bench.filled(field)
    bench.save(bench.read("labelled.csv").replace({"y": {"a": "apple"}}), "labelled.csv")
    outcome = bench.run(answers=older, id="id")
    assert "'a' is now 'apple'" in str(outcome) and outcome.model.classes_.tolist() == ["apple", "b"]
    both = pd.concat([sheet, older]).replace({"y": {"a": "apple"}})
    assert kept(bench) == dict(zip(both["id"], both["y"], strict=True))


@pytest.mark.parametrize("out", ["out", "next"])
@pytest.mark.parametrize("change", ["other rows", "swapped"])
def test_a_name_whose_meaning_is_in_doubt_is_asked_about(change, out, bench, sheet):
    rename = OTHER if change == "swapped" else {"a": "apple"}
    bench.save(
        (bench.read("labelled.csv") if change == "swapped" else bench.rows(40)).replace({"y": rename}), "labelled.csv"
    )
    options = {"id": "id", "out": out} | (
        {"after": bench.path / "out", "field": bench.rows(80)} if out == "next" else {}
    )
    with pytest.raises(InputError, match=f"--rename a={rename['a']} if so"):
        bench.run(**options)
    for given in rename, rename, None:
        outcome = bench.run(**options, rename=given)
        assert outcome.model.classes_.tolist() == sorted({"b", *rename.values()})
        assert (
            np.mean(bench.read(f"{out}/decisions.csv")["decision"] == bench.read("field.csv")["y"].replace(rename))
            > 0.9
        )


def test_the_next_batch_maps_a_renamed_class(bench, sheet):
    bench.save(bench.read("labelled.csv").replace({"y": {"a": "apple"}}), "labelled.csv")
    outcome = bench.run(bench.rows(80), out="next", after=bench.path / "out")
    assert outcome.model.classes_.tolist() == ["apple", "b"] and "'a' is taken as 'apple'" in str(outcome)
    assert {name for batch in json.loads(outcome.json())["batches"] for name in batch["shares"]} == {"apple", "b"}


def test_the_next_batch_sees_what_the_page_and_the_export_have_changed(bench, sheet):
    with page(bench) as loop:
        loop.answer(loop.state()["row"], "new")
    bench.save(bench.read("out/kept_answers.csv").query(f"id != '{sheet['id'][0]}'"), "out/kept_answers.csv")
    before = contents(bench)
    outcome = bench.run(bench.rows(80), out="next", after=bench.path / "out")
    earlier = fieldwise.load(bench.path / "next/earlier.fieldwise")._model.answers
    assert sorted(earlier.labels) == sorted([*sheet["y"][1:], "new"]) and "given 10 answers" in str(outcome)
    assert contents(bench) == before


@pytest.mark.parametrize("out", ["out", "next"])
def test_caps_costs_and_priors_take_a_class_that_only_answers_have_named(out, bench):
    def with_c(n):
        rows = bench.rows(n)
        return rows.assign(y=rows["y"].mask(third := rows.index % 3 == 0, "c"), x0=rows["x0"] + 4 * third)

    bench.run(field := with_c(240))
    bench.run(answers=bench.filled(field))
    options = {"out": out} | ({"after": bench.path / "out", "field": with_c(240)} if out == "next" else {})
    (costs := bench.path / "costs.csv").write_text("true,a,b,c\na,0,1,1\nb,1,0,1\nc,20,20,0\n")
    plain = np.mean(bench.run(**options).on_sample.decisions["decision"] == "c")
    for given in {"costs": costs}, {"max_miss": {"c": 0.01}}, {"priors": {"a": 0.2, "b": 0.2, "c": 0.6}}:
        decided = bench.run(**options, **given).on_sample.decisions["decision"]
        assert np.mean(decided == "c") > plain
        again = fieldwise.load(bench.path / out / "model.fieldwise").predict(bench.read("field.csv"))
        assert (again == decided).all()
    for slip in {"max_miss": {"d": 0.1}}, {"priors": {"a": 1, "b": 1, "d": 1}}:
        with pytest.raises(InputError, match="'d', which is not one of the classes"):
            bench.run(**options, **slip)


def test_a_slip_in_a_sheet_is_named_with_advice_that_the_command_takes(bench, field):
    bench.save(bench.read("labelled.csv").replace({"y": {"a": "apple"}}), "labelled.csv")
    path = bench.save(bench.filled(field).assign(y=["appel", "?", *"b" * 8]), "out/to_label.csv")
    with pytest.raises(InputError, match=r"line 3: is '\?' a class.*--unlabelled='\?'"), page(bench):
        pass
    with page(bench, reading={"unlabelled": "?"}) as loop:
        assert loop.n_answers == 9
    assert f"{path}, line 2: 'appel' is a new class. Was 'apple' meant?" in " ".join(bench.notes)
    with page(bench, rename={"appel": "apple"}):
        assert set(kept(bench).values()) == {"apple", "b"}


def test_a_lost_or_damaged_ledger_is_made_again_from_the_export(bench, sheet):
    answers = kept(bench)
    (bench.path / "out" / LEDGER).write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"is damaged.*move it away"):
        bench.run(id="id")
    shutil.move(bench.path / "out" / LEDGER, bench.path)
    assert bench.run(id="id").forecasts.field.audited == 5 and kept(bench) == answers
    (bench.path / "out/kept_answers.csv").unlink()
    bench.run(id="id")
    assert kept(bench) == answers
