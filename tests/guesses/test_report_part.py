"""The report's section on guesses."""

import json

import numpy as np

from fieldwise import FieldClassifier
from fieldwise.jobs.table.outcome import json_text
from fieldwise.report import Findings
from fieldwise.report.guesses import GuessReport
from fieldwise.report.page import write_page


def test_it_counts_unread_replies_and_lists_overruled_rows(guessed, tmp_path):
    X, y = guessed(200, gpt=0.7, other=0.7)
    X.loc[:2, "gpt"] = "<b>I cannot say</b>"
    model = FieldClassifier(guesses=["gpt", "other"]).fit(X, None)
    report = GuessReport.of(Findings(model, X[:0], y[:0], X, model.decide(X), model.forecast(X)))
    entry = next(each for each in json.loads(json_text({"all": report.json()}))["all"] if each["name"] == "gpt")
    overruled = np.flatnonzero((model.predict(X) != X["gpt"]) & (X.index > 2)) + 1
    assert (entry["unread_rows"], entry["overruled_rows"]) == (3, len(overruled))
    assert set(map(int, entry["surest_overruled"])) < set(overruled)
    assert "Replies that name no class count as abstentions: 3, such as “<b>I cannot say</b>”." in report.lines()
    write_page(tmp_path / "page.html", "guesses.html", guesses=report)
    assert "&lt;b&gt;I cannot say" in (tmp_path / "page.html").read_text(encoding="utf-8")
