"""The page says the right things first, stands alone, and keeps users' text as text."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fieldwise import FieldClassifier
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.report.answer import beats_one_answer
from fieldwise.report.findings import Findings, Notes
from fieldwise.report.page import write_report
from fieldwise.report.pictures import mix_ups, shaded_confusion, shown_classes
from fieldwise.report.steps import next_steps


class Page(HTMLParser):
    def __init__(self, findings, folder):
        super().__init__()
        write_report(folder / "report.html", findings)
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(self.source)
        self.text = " ".join("".join(self.pieces).partition("fieldwise report")[2].split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag not in ("style", "title"):
            self.pieces.append(data)


def blobs(names, counts, seed=0):
    codes = np.repeat(np.arange(len(names)), counts)
    centres = 4 * np.random.default_rng(7).normal(size=(len(names), 3))
    values = centres[codes] + np.random.default_rng(seed).normal(size=(len(codes), 3))
    return pd.DataFrame(values, columns=["a", "b", "c"]), np.array(names)[codes]


def run(X, y, field, **options):
    model = FieldClassifier(**options).fit(X, y).adapt(field)
    return Findings(model, X, y, field, model.decide(field), model.forecast(field))


def told(findings, gain=0.03, **changes):
    changed = replace(findings, **changes)
    vars(changed)["gain"] = gain
    return changed


def forecast_of(counts, doubt=0.05, costs=None, names=None):
    """A forecast whose confusion matrix is these counts."""
    counts = np.array(counts)
    decided = np.repeat(np.arange(len(counts)), counts.sum(axis=0))
    proba = (counts / np.maximum(counts.sum(axis=0), 1)).T[decided]
    costs = 1 - np.eye(len(counts)) if costs is None else costs
    classes = np.array(names or ["cat", "dog"])
    return forecast_decisions(proba, decided, Uncertainty(doubt, doubt, ""), classes, costs, counts.sum(), 0)


@pytest.fixture(scope="module")
def pets():
    return run(*blobs(["cat", "dog"], 30), blobs(["cat", "dog"], 100, seed=1)[0])


def test_the_answer_comes_first_with_its_figures(pets, tmp_path):
    page = Page(told(pets, forecast=forecast_of([[500, 100], [30, 370]]), true_accuracy=0.7), tmp_path)
    assert page.text.startswith("About 87% of the decisions are likely to be right")
    assert "By the field's own labels, 70% are right: below that range." in page.text
    assert "Always answering “cat” would be right about 60% of the time." in page.text
    assert "cat taken for dogabout 100 rows" in page.text


def test_it_says_first_when_labels_are_needed(pets, tmp_path):
    findings = told(pets, gain=0.0, forecast=forecast_of([[500, 100], [30, 370]], doubt=2), asked=30, audit_asked=20)
    assert Page(findings, tmp_path).text.startswith("More labels are needed")
    assert next_steps(findings)[0].startswith("Fill in the 50 rows of to_label.csv")


def test_advice_says_when_to_go_on_and_when_to_stop(pets):
    forecast = forecast_of([[500, 100], [30, 370]])
    going = " ".join(next_steps(told(pets, forecast=forecast, target_accuracy=0.95, target_miss_rates={"dog": 0.2})))
    assert going.startswith("Label 30 field rows.")
    assert "falls short of an accuracy of at least 95%" in going
    assert "Certifying a miss rate of at most 20% for “dog” is likely to take" in going
    assert "Stop buying" not in going
    assert next_steps(told(pets, gain=0.001, forecast=forecast))[-1].startswith("Stop buying")


@pytest.mark.parametrize(
    ("doubt", "target", "asks"), [(0.05, None, True), (2, None, False), (0.05, 0.5, False)], ids=["open", "wide", "met"]
)
def test_the_gain_is_worked_out_only_where_the_advice_hangs_on_it(pets, doubt, target, asks):
    findings = replace(pets, forecast=forecast_of([[500, 100], [30, 370]], doubt), target_accuracy=target)
    next_steps(findings)
    assert ("gain" in vars(findings)) == asks


def test_an_audit_that_contradicts_the_forecast_is_pointed_out(pets, tmp_path):
    audited = replace(forecast_of([[300, 300], [100, 300]]), audited=80)
    text = Page(told(pets, 0.0, forecast=audited, unaudited=forecast_of([[500, 10], [10, 480]])), tmp_path).text
    assert "Stop buying" not in text
    assert "rests on 80 audit rows" in text
    assert "The audit contradicts that" in text


def test_it_reports_what_was_set_aside_or_is_new(tmp_path, monkeypatch):
    X, y = blobs(["cat", "dog", "owl"], [20, 20, 2])
    field = blobs(["cat", "dog", "owl"], 40, seed=1)[0]
    X = X.assign(coat=np.resize(["long", "short"], 42), row=np.arange(42))
    field = field.assign(coat=np.resize(["long", "short", "curly"], 120), a=field["a"].mask(field.index < 12))
    findings = run(X, y, field)
    diagnosis = replace(findings.model.diagnosis_, dropped=("c",), new_class_shares=(0.04,))
    monkeypatch.setattr(FieldClassifier, "diagnosis_", diagnosis)
    notes = Notes(merged={"cat": ["Cat"]}, missing_marks={"b": 3}, left_out={"notes": "set aside by an option"})
    text = Page(told(findings, notes=notes), tmp_path).text
    for expected in [
        "“owl” has only one or two labelled rows",
        "There may be a new class: 4% of the field rows",
        "hardly has values for “c”",
        "coat: about 40 field rows (33%) with a category that no labelled row has",
        "a: empty in 0% of the labelled rows and 10% of the field",
        "b: 3 cells",
        "row: a row number or id",
        "notes: set aside by an option",
        "cat: also written “Cat”",
    ]:
        assert expected in text
    assert "only one or two" not in Page(told(findings, answers=["owl", "owl"]), tmp_path).text


def test_users_text_stays_text_and_nothing_is_fetched(tmp_path):
    names = ["<script>alert(1)</script>", '"><img src=x>', "$x$ {{ 7*7 }}", "猫と犬", "long " * 200 + "end"]
    (X, y), (field, _) = blobs(names, [8, 8, 8, 8, 2]), blobs(names, 10, seed=1)
    X.columns = field.columns = ["</style><iframe>", "b", "c"]
    notes = Notes("<u>\udcff.csv", "</title><u>", "<u>", {"<u>": ["<u> "]}, {"<u>": 1}, {"<u>": "<u>"}, ["<u>"])
    page = Page(told(run(X, y, field), notes=notes, target_miss_rates={names[0]: 0.5}), tmp_path)
    assert not {"script", "img", "iframe", "u", "link"} & set(page.tags)
    assert not {"src", "href"} & {name for name, _ in page.attributes}
    assert "url(" not in page.source
    assert all(name in page.text for name in [*names[:4], "</style><iframe>"])
    assert ("title", names[4]) in page.attributes
    assert "long " * 10 not in page.text


@pytest.mark.parametrize("form", [pl.from_pandas, np.asarray, lambda X: X[["a"]], lambda X: 0 * X])
def test_any_table_and_a_field_of_one_row(form, tmp_path):
    X, y = blobs([3, 12], 10)
    page = Page(run(form(X), y, form(X[:1]), costs=[[0, 1], [5, 0]], max_error=0.05), tmp_path)
    assert "1 field row sorted into 2 classes, after learning from 20 labels" in page.text
    assert "nan" not in page.source.lower()


def test_many_classes_are_cut_to_the_commonest_in_natural_order():
    counts = np.diag(np.arange(1, 101))
    counts[99, 98] = 7
    forecast = forecast_of(counts, names=[f"grade {i}" for i in range(50, 150)])
    assert shown_classes(forecast).tolist() == list(range(40, 100))
    assert [rows for rows, _ in shaded_confusion(forecast)[-1][-3:]] == [0, 7, 100]
    assert mix_ups(forecast) == [("grade 149", "grade 148", pytest.approx(7))]


@pytest.mark.parametrize(
    ("counts", "doubt", "miss", "answer"),
    [
        ([[500, 50], [50, 400]], 0.05, 1, "Yes"),
        ([[500, 200], [70, 230]], 1.0, 1, "Too close to tell"),
        ([[900, 0], [100, 0]], 0.05, 1, "Probably not"),
        ([[750, 150], [5, 95]], 0.05, 1, "Probably not"),
        ([[750, 150], [5, 95]], 0.05, 10, "Yes"),
    ],
)
def test_the_comparison_with_one_answer_follows_the_costs(counts, doubt, miss, answer):
    costs = np.array([[0, 1.0], [miss, 0]])
    assert beats_one_answer(forecast_of(counts, doubt, costs), costs).answer == answer


def test_a_class_that_only_answers_have_named(tmp_path):
    (X, y), (field, truth) = blobs(["cat", "dog"], 15), blobs(["cat", "dog", "ant"], 30, seed=1)
    model = FieldClassifier().fit(X, y).adapt(field).teach(field[-4:], truth[-4:])
    findings = Findings(model, X, y, field, model.decide(field), model.forecast(field), answers=truth[-4:])
    text = Page(findings, tmp_path).text
    assert "sorted into 3 classes, after learning from 34 labels" in text
    assert "ant (4 labels)" in text


def test_classes_that_may_have_been_swapped_are_marked(pets, tmp_path):
    forecast = forecast_of([[500, 100], [30, 370]])
    assert "swapped" not in Page(told(pets, forecast=forecast), tmp_path).text
    page = Page(told(pets, forecast=replace(forecast, swaps=(("cat", "dog"),))), tmp_path)
    assert "Could most of cat be taken for dog?" in page.text and "Most such warnings are false" in page.text
    assert [value for _, value in page.attributes if "most of the class" in str(value)] == [
        "100 rows, or most of the class"
    ]


def test_no_sentence_denies_a_change_of_shares_that_the_page_shows(tmp_path):
    X, y = blobs(["cat", "dog"], 30)
    pets = run(X, y, X)
    denials = "The field looks like the labelled rows", "The chance that they differ", "Nothing that shows"
    even, uneven = (
        Page(told(pets, forecast=forecast_of(counts)), tmp_path).text
        for counts in ([[480, 20], [20, 480]], [[830, 20], [20, 130]])
    )
    assert all(denial in even and denial not in uneven for denial in denials)
    assert "One class has 50.0% of the labelled rows, and about" in uneven
    assert "LikelyOnly the mix of classes changed" in uneven and "UnlikelyNothing changed" in uneven


def test_a_class_that_is_almost_never_decided_comes_first_with_its_remedy(pets, tmp_path):
    text = Page(told(pets, forecast=forecast_of([[950, 1], [47, 2]])), tmp_path).text
    assert text.startswith("“dog” is almost never decided About 5% of the field may be of that class, but only 3 rows")
    assert "--max-miss dog=0.1" in text and "About 95% of the decisions are likely to be right." in text


def test_a_miss_rate_over_its_target_comes_first(pets, tmp_path):
    findings = told(pets, forecast=forecast_of([[570, 30], [116, 284]]), target_miss_rates={"dog": 0.1})
    assert Page(findings, tmp_path).text.startswith("About 29% of “dog” is likely to be missed Your target is 10%.")


@pytest.mark.parametrize("gain", [0.0, 0.03])
@pytest.mark.parametrize("audited", [0, 200])
@pytest.mark.parametrize("targets", [{"target_accuracy": 0.99}, {"target_miss_rates": {"cat": 0.02}}])
def test_no_one_is_told_to_stop_short_of_a_target(pets, gain, audited, targets):
    forecast = replace(forecast_of([[500, 100], [30, 370]]), audited=audited)
    advice = " ".join(next_steps(told(pets, gain, forecast=forecast, **targets)))
    assert "Target " in advice and "Stop buying" not in advice
    assert ("Labels may close the gap" in advice) <= ("Label 30 field rows" in advice)


@pytest.mark.parametrize(
    ("weight", "said"),
    [
        (0.52, "Something, but it is unclear what"),
        (0.75, "Probably the classes"),
        (0.95, "The classes themselves have"),
    ],
)
def test_a_diagnosis_is_no_surer_than_its_evidence(pets, tmp_path, weight, said):
    explanations = {"nothing": 0.0, "shares": 0.0, "population": 1 - weight, "classes": weight}
    findings = told(pets)
    diagnosis = vars(findings)["diagnosis"] = replace(pets.diagnosis, moved="classes", explanations=explanations)
    assert "Perhaps something slight" in Page(findings, tmp_path).text
    vars(findings)["diagnosis"] = replace(
        diagnosis, columns=tuple(replace(each, change=0.8) for each in diagnosis.columns)
    )
    text = Page(findings, tmp_path).text
    assert said in text and ("The classes themselves have moved" in text) == (weight > 0.9)


def test_the_columns_that_matter_are_set_beside_those_that_moved(tmp_path):
    rng, y = np.random.default_rng(0), np.resize(["cat", "dog"], 200)
    X, field = (
        pd.DataFrame(rng.normal(size=(200, 3)) + np.outer(y == "cat", [4, 0, 0]), columns=[*"abc"]) for _ in "12"
    )
    idle, telling = (Page(run(X, y, field.assign(**{name: field[name] + 3})), tmp_path).text for name in "ca")
    assert "Some columns have moved, but few decisions rest on them." in idle
    assert "decisions rest most on a column that has moved: “a”" in telling
    assert "weight" not in idle + telling


def test_ticks_are_distinct_and_targets_in_order(pets, tmp_path):
    page = Page(told(pets, forecast=forecast_of([[490, 9], [9, 492]]), target_accuracy=0.93), tmp_path)
    assert re.findall(r'class="level"[^>]*><span>([^<]*)', page.source)[:5] == ["0%", "0.5%", "1%", "1.5%", "2%"]
    assert re.findall(r"<td>an accuracy of at least (\d+)", page.source) == ["95", "93", "90", "85"]


def test_caps_lead_the_page_and_say_when_they_disagree(tmp_path):
    rng, y = np.random.default_rng(0), np.resize(["cat", "dog"], 300)
    X, field = rng.normal(size=(2, 300, 2)) + 0.8 * (y == "cat")[:, None]
    one = Page(run(X, y, field, max_miss={"cat": 0.1}), tmp_path).text
    assert one.startswith("With 90% confidence, at most 10% of “cat” is missed The cap changes about")
    assert "points of accuracy" in one and "of the other rows are now taken for “cat”" in one
    both = Page(run(X, y, field, max_miss={"cat": 0.1, "dog": 0.1}), tmp_path).text
    assert both.startswith("Your caps hold together only with a person's help")


def test_a_rare_class_is_named_though_a_moved_field_leaves_its_share_unsure(pets, tmp_path):
    findings = told(pets, forecast=forecast_of([[970, 0], [30, 0]], doubt=2))
    for labelled, named in (0.03, True), (0.5, False):
        shares = np.array([1 - labelled, labelled])
        vars(findings)["diagnosis"] = replace(pets.diagnosis, moved="population", labelled_shares=shares)
        assert Page(findings, tmp_path).text.startswith("“dog” is never decided") == named
