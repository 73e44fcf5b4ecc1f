"""`check` part by part, and its page."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from typer.testing import CliRunner

from fieldwise import InputError
from fieldwise.cli import app
from fieldwise.tables import read_table
from fieldwise.tables.periods import Periods


def scores(seed, n):
    rng = np.random.default_rng(seed)
    proba = expit(1.5 * (age := rng.normal(size=n)) - 3.5)
    return pd.DataFrame({"p_bad": proba, "age": age, "y": np.where(rng.random(n) < proba, "bad", "good")})


def check(more, code=0):
    result = CliRunner().invoke(app, f"check held.csv field.csv --label y {more}".split(), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


@pytest.fixture
def field(tmp_path, monkeypatch):
    """Four months in any order. The scores of the second are shuffled, and the last has no labels yet."""
    monkeypatch.chdir(tmp_path)
    scores(0, 3000).to_csv("held.csv", index=False)
    table = scores(1, 3600).assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(3600) % 120, "D"))
    second = table["day"].dt.month == 2
    table.loc[second, "p_bad"] = np.random.default_rng(0).permutation(table["p_bad"][second])
    table.loc[second, "age"] += 2
    table["y"] = table["y"].mask(table["day"].dt.month == 4)
    table.assign(month=table["day"].dt.strftime("%Y-%m")).to_csv("field.csv", index=False)
    return table


def test_each_month_is_forecast_scored_and_watched(field):
    result = check("--by month --report page.html --min-metric roc_auc=0.7 --json", 3)
    assert result.stderr.count("fieldwise:") == 1 and "2026-02: The true ROC AUC" in result.stderr
    periods, first = json.loads(result.stdout)["periods"], field[field["day"].dt.month == 1]
    assert [(each["name"], bool(each["realised"])) for each in periods] == [(f"2026-0{n}", n < 4) for n in range(1, 5)]
    assert periods[0]["realised"]["roc_auc"] == pytest.approx(roc_auc_score(first["y"] == "bad", first["p_bad"]))
    page = Path("page.html").read_text()
    assert all(
        text in page for text in ("A limit is broken in “2026-02”", "<bdi>age</bdi>", "ROC curve", "Reliability")
    )

    field.drop(columns="y").assign(month=field["day"].dt.strftime("%Y-%m")).to_csv("field.csv", index=False)
    blind = json.loads(check("--by month --report page.html --json").stdout)["periods"]
    assert [each["metrics"] for each in blind] == [each["metrics"] for each in periods]


def test_decisions_aim_at_the_metric_and_keep_their_places(field):
    check("--by month --metric f1 --out decided.csv")
    decided, first = pd.read_csv("decided.csv")["decision"] == "bad", field["day"].dt.month == 1
    is_bad = field["y"] == "bad"
    assert f1_score(is_bad[first], decided[first]) > f1_score(is_bad[first], field["p_bad"][first] > 0.5) + 0.1
    assert field["p_bad"][first & decided].min() > field["p_bad"][first & ~decided].max()


def test_the_page_replaces_no_other_file(field):
    Path("notes.html").write_text("mine")
    for name in "notes.html", "field.csv":
        check(f"--report {name}", 2)
    assert Path("notes.html").read_text() == "mine"


def parts(tmp_path, cells):
    pd.DataFrame({"by": cells, "other": 1}).to_csv(tmp_path / "by.csv", index=False)
    return Periods.of(read_table(tmp_path / "by.csv"), "by")


@pytest.mark.parametrize(
    ("days", "step", "form", "names"),
    [
        (5, "D", "%Y-%m-%d %H:%M", ["2026-01-05", "2026-01-09"]),
        (70, "D", "%d.%m.%Y", ["2026-W02", "2026-W11"]),
        (360, "D", "%m/%d/%y", ["2026-01", "2026-12"]),
        (2000, "D", "%Y/%m/%d", ["2026-Q1", "2031-Q2"]),
        (6, "ME", "%Y-%m-%d", ["2026-01", "2026-06"]),
        (70, "D", "%d %b %Y", ["2026-W02", "2026-W11"]),
        (360, "D", "%B %d, %Y", ["2026-01", "2026-12"]),
        (360, "D", "%d-%b-%y", ["2026-01", "2026-12"]),
        (6, "ME", "%b %Y", ["2026-01", "2026-06"]),
    ],
)
def test_dates_are_cut_into_sensible_periods(days, step, form, names, tmp_path):
    found = parts(tmp_path, np.resize(pd.date_range("2026-01-05", periods=days, freq=step).strftime(form)[::-1], 6000))
    assert [found.names[0], found.names[-1]] == names and found.is_in_order
    assert found.codes[0] == len(found.names) - 1


def test_other_columns_part_the_rows_too(tmp_path):
    assert parts(tmp_path, ["Nov", "Dec", "Jan"]).names == ["Nov", "Dec", "Jan"]
    sites = parts(tmp_path, ["site 10", None, "site 9"])
    assert (sites.names, sites.is_in_order) == (["site 9", "site 10", "(empty)"], False)
    assert np.bincount(parts(tmp_path, np.arange(1000)).codes).tolist() == [100] * 10
    with pytest.raises(InputError, match="the day or the month first"):
        parts(tmp_path, ["01/02/2026", "01/03/2026"])


def test_the_page_never_replaces_the_decisions(field):
    result = check(f"--out both.csv --report {Path('..', Path.cwd().name, 'both.csv')}", 2)
    assert "--out and --report name the same file" in result.stderr and not Path("both.csv").exists()
