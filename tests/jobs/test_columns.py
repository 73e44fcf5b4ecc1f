"""What `run` is told of the columns, and what it says of them and of the field's own labels."""

import numpy as np
import pandas as pd
import pytest

from fieldwise.jobs.options import PredictOptions
from fieldwise.jobs.predict import predict


def test_options_overrule_a_column_s_kind(bench):
    def rows(n):
        return bench.rows(n).assign(shop=np.arange(n) % 15, place=np.arange(1, n + 1))

    bench.save(rows(40), "labelled.csv")
    columns = bench.run(rows(30), category=["shop"], use=["place"]).model.columns_
    assert dict(zip(columns.names, columns.is_text, strict=True)).items() >= {"shop": True, "place": False}.items()


def test_an_encoding_leaves_our_own_files_readable(bench):
    def rows(n):
        return bench.rows(n).replace({"y": {"a": "да", "b": "нет"}})

    bench.save(rows(40), "labelled.csv", encoding="koi8-r")
    bench.save(field := rows(60), "field.csv", encoding="koi8-r")
    bench.run(encoding="koi8-r")
    bench.run(answers=bench.filled(field), encoding="koi8-r")
    outcome = bench.run(encoding="koi8-r")
    assert (outcome.model.classes_.tolist(), len(outcome.known.answers)) == (["да", "нет"], 50)
    assert outcome.tally.accuracy > 0.8


def test_strange_and_dropped_columns_are_named(bench):
    bench.save(
        bench.rows(40).assign(town=["Rome", "Oslo"] * 20, soil=["clay", "clay", "sand", "sand"] * 10), "labelled.csv"
    )
    outcome = bench.run(bench.rows(60).assign(town="Roma", soil=["clay", "loam"] * 30, x2=np.nan))
    assert [note.partition(" in the field")[0] for note in bench.notes] == ["No category of 'town'"]
    assert "Adapting dropped 'x2'" in str(outcome)
    said = predict(
        PredictOptions(
            model=bench.path / "out/model.fieldwise", field=bench.path / "field.csv", out=bench.path / "more.csv"
        ),
        bench,
    ).text
    assert "No category of 'town' in" in said


def test_copies_of_labelled_rows_do_not_score_the_run(bench):
    labelled, fresh = bench.read("labelled.csv"), bench.rows(30)
    outcome = bench.run(pd.concat([labelled, fresh.assign(y="a"), labelled[:5]]))
    assert (outcome.tally.scored, outcome.tally.copies) == (30, 45)
    assert outcome.tally.accuracy == outcome.frozen_accuracy == pytest.approx(0.5, abs=0.04)
    said = predict(
        PredictOptions(
            model=bench.path / "out/model.fieldwise",
            field=bench.path / "field.csv",
            out=bench.path / "p.csv",
            label="y",
        ),
        bench,
    ).text
    assert "by 30 labels" in said


@pytest.mark.parametrize("columns", [3, 8, 25])
def test_rows_that_repeat_by_chance_do_score_it(bench, columns):
    def rows(n):
        drawn = bench.rows(n, columns)
        return drawn.assign(**{name: (drawn[name] > 1.5).astype(int) for name in drawn.columns[:columns]})

    bench.save(rows(40), "labelled.csv")
    assert bench.run(rows(200)).tally.scored == 200


def test_merged_spellings_are_reported_once(bench):
    bench.save(bench.rows(40).assign(soil=["clay", "Clay", "sand", "sand"] * 10), "labelled.csv")
    assert str(bench.run(bench.rows(30).assign(soil="clay"))).count("'Clay' = 'clay'") == 1
