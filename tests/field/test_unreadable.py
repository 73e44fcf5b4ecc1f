"""Rows that the features cannot read are rejected, and the forecast counts them as guesses."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise import FieldClassifier, Tracker, load
from fieldwise.cli import app
from fieldwise.forecasting.policy import UNREADABLE

FOREIGN = ["猫が庭で寝ています", "Поезд опаздывает на два часа", "오늘 저녁에 영화를 볼까요"]


def rows(n, seed, copies=1):
    """Only the first columns tell the three classes apart. The middle class has the median."""
    rng = np.random.default_rng(seed)
    codes, values = np.arange(n) % 3, rng.normal(size=(n, 4))
    values[:, :copies] += 10 + 6 * codes[:, None]
    return pd.DataFrame(values.round(3)).add_prefix("x"), np.array(["a", "b", "c"])[codes]


@pytest.mark.parametrize("cell", [np.nan, 10.0, 16.0, -999.0])
def test_run_and_predict_reject_and_sound_the_alarm_when_the_telling_column_is_dead(cell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), field = rows(150, 0), rows(300, 1)[0]
    for name, table in {"labelled": X.assign(y=y), "field": field, "dead": field.assign(x0=cell)}.items():
        table.to_csv(f"{name}.csv", index=False)
    lines = {
        "run labelled.csv field.csv --label y --out first": ("first/decisions.csv", 0),
        "run labelled.csv dead.csv --label y --out second": ("second/decisions.csv", 3),
        "predict first/model.fieldwise field.csv --out sound.csv": ("sound.csv", 0),
        "predict first/model.fieldwise dead.csv --out stuck.csv": ("stuck.csv", 3),
    }
    for line, (written, code) in lines.items():
        result = CliRunner().invoke(app, [*line.split(), "--min-accuracy", "0.6"], catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert np.mean(pd.read_csv(written)["reason"] == UNREADABLE) == (code == 3)


def test_only_the_rows_that_lack_it_are_rejected_and_the_forecast_falls_by_them():
    model, (field, truth) = FieldClassifier().fit(*rows(150, 0)), rows(600, 1)
    empty = np.arange(600) < 180
    field.loc[empty, "x0"], field.loc[::2, "x1"] = np.nan, np.nan
    for decided in model.adapt(field).decide(field), Tracker().fit(*rows(150, 0)).decide(field):
        assert np.array_equal(decided["reason"] == UNREADABLE, empty)
        assert not decided["confidence"][empty].any()
    assert model.forecast(field).accuracy == pytest.approx(model.score(field, truth), abs=0.07)


def test_a_row_is_read_if_another_column_tells_the_same_or_labelled_rows_lack_it_too():
    field = rows(90, 1, copies=2)[0].assign(x0=np.nan)
    assert UNREADABLE not in set(FieldClassifier().fit(*rows(150, 0, copies=2)).adapt(field).decide(field)["reason"])
    X, y = rows(150, 0)
    assert UNREADABLE not in set(FieldClassifier().fit(X.assign(x0=X.x0.mask(y == "a")), y).decide(field)["reason"])


def test_a_column_that_holds_one_of_its_common_values_is_a_part_of_the_population():
    X, y = rows(150, 0)
    field = rows(90, 1)[0].assign(x0=1)
    model = FieldClassifier().fit(X.assign(x0=np.arange(150) % 3), y).adapt(field)
    assert (model.diagnosis_.dropped, set(model.predict(field))) == ((), {"b"})


def test_texts_in_a_script_that_no_labelled_text_has_are_rejected(tmp_path):
    words = {"billing": "my invoice was charged twice", "login": "the password reset has failed"}
    labels = np.resize(list(words), 12)
    texts = [f"{words[label]} on day {day}" for day, label in enumerate(labels)]
    readable = ["my invoice was charged twice, спасибо", "the password reset 12345", "ｍｙ ｉｎｖｏｉｃｅ"]  # noqa: RUF001
    FieldClassifier(kinds={"x0": "text"}).fit(texts, labels).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert ["script" in reason for reason in model.decide(FOREIGN + readable)["reason"]] == [True] * 3 + [False] * 3
    assert model.forecast(FOREIGN * 20).accuracy < 0.65 < 0.8 < model.forecast(texts * 5).accuracy
    taught = FieldClassifier(kinds={"x0": "text"}).fit([*texts, "Поезд опять опаздывает"], [*labels, "login"])
    assert ["script" in reason for reason in taught.decide(FOREIGN)["reason"]] == [True, False, True]
