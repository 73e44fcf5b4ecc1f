"""Every figure of a run describes decisions.csv, in which an answered row is right."""

import json

import numpy as np
import pandas as pd
import pytest

from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions


def overlapping(bench, n):
    rows = bench.rows(n)
    return rows.assign(**{name: rows[name] - 2 * (rows["y"] == "b") for name in ("x0", "x1", "x2")})


def test_a_field_that_is_answered_in_full_is_right_and_needs_nothing(plain_bench):
    bench = plain_bench
    bench.save(overlapping(bench, 40), "labelled.csv")
    outcome = bench.run(field := overlapping(bench, 150), field[["id", "y"]], id="id", target_accuracy=0.99)
    summary, page = json.loads(outcome.json()), (bench.path / "out/report.html").read_text(encoding="utf-8")
    forecast = summary["forecast"]
    assert (forecast["accuracy"], forecast["interval"], forecast["confusion"]) == (1, [1, 1], [[0.5, 0], [0, 0.5]])
    assert forecast["recall_intervals"] == forecast["precision_intervals"] == [[1, 1]] * 2
    assert 0.7 < summary["model_forecast"]["accuracy"] < 0.9 and summary["truth"]["with_answers"] == 1
    assert summary["next_steps"][0].startswith("Target met.") and summary["next_steps"][-1].startswith(
        "Nothing is left"
    )
    assert "Every row has been answered" in page and "Model's accuracy" in str(outcome) and not outcome.to_label


def test_the_intervals_hold_for_a_field_that_is_answered_in_part(bench):
    bench.save(overlapping(bench, 60), "labelled.csv")
    holds, widths = [], []
    for number in range(8):
        bench.run(field := overlapping(bench, 160), out=f"{number}", ask=50, audit=50)
        outcome = bench.run(answers=bench.filled(field, f"{number}"), out=f"{number}")
        forecast, decided = outcome.forecasts.field, bench.read(f"{number}/decisions.csv")["decision"]
        right = decided == field["y"]
        truths = right.mean(), *right.groupby(field["y"]).mean(), *right.groupby(decided).mean(), 0.5
        ends = np.vstack(
            [forecast.interval, forecast.recall_intervals, forecast.precision_intervals, forecast.share_intervals[:1]]
        )
        holds.append((ends[:, 0] - 1e-9 <= truths) & (truths <= ends[:, 1] + 1e-9))
        widths.append(np.ptp(ends, axis=1))
        assert forecast.confusion.sum(axis=0) == pytest.approx(decided.value_counts(normalize=True).sort_index())
        assert forecast.accuracy > outcome.forecasts.model.accuracy
    assert np.mean(holds) > 0.85 and np.mean(widths) < 0.17


def test_answers_alone_can_meet_a_target(bench):
    bench.run(field := overlapping(bench, 100), field[["id", "y"]][:85], id="id", target_accuracy=0.8)
    steps = json.loads((bench.path / "out/summary.json").read_text())["next_steps"]
    assert "Target met. The answers alone give an accuracy of at least 80%." in steps


def test_a_start_from_no_labels_counts_each_once_and_allows_for_classes_not_yet_seen(plain_bench):
    bench, rng = plain_bench, np.random.default_rng(0)
    classes = rng.integers(30, size=600)
    field = bench.save(
        pd.DataFrame(6 * rng.normal(size=(30, 8))[classes] + rng.normal(size=(600, 8))).add_prefix("x"), "cold.csv"
    )
    with labelling(LabelOptions(source=field, out=bench.path / "out"), bench) as loop:
        for _ in range(15):
            loop.answer(row := loop.state()["row"], f"k{classes[row - 1]}")
        loop.finish()
    forecast = json.loads((bench.path / "out/summary.json").read_text())["forecast"]
    true = np.mean(bench.read("out/decisions.csv")["decision"] == [f"k{code}" for code in classes])
    assert forecast["interval"][0] < true < 0.65 and forecast["accuracy"] < 0.65
    assert "from 15 labels" in (bench.path / "out/report.html").read_text(encoding="utf-8")


def test_a_field_that_is_the_labelled_file_is_called_so(bench):
    rows = bench.rows(300)
    noisy = rows.assign(y=rows["y"].mask(rows.index % 4 == 0, rows["y"].map({"a": "b", "b": "a"})))
    bench.save(noisy, "labelled.csv")
    outcome = bench.run(noisy.drop(columns="y"))
    assert "About 100% of the field's rows are labelled rows too" in str(outcome)
    assert outcome.forecasts.field.interval[0] < 0.75 and "labelled rows" in outcome.forecasts.field.assumes
    assert "labelled rows too" not in str(bench.run(bench.rows(300), out="other"))
