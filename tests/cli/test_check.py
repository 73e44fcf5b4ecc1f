"""`check` finds the scores in users' files, and asks where it cannot."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from typer.testing import CliRunner

from fieldwise.checking.check import check
from fieldwise.cli import app
from fieldwise.tables import write_csv

CLASSES = np.array(["01", "=1+1", "Owl"])


def scored(counts, seed):
    codes = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    logits = 3 * np.eye(len(counts))[codes] + 1.7 * np.random.default_rng(seed).normal(size=(len(codes), len(counts)))
    return softmax(logits, axis=1).round(5), CLASSES[codes]


def save(name, scores, names, **others):
    write_csv(name, {"patient": np.arange(len(scores)) + 7} | dict(zip(names, scores.T, strict=True)) | others)


def invoke(options=""):
    return CliRunner().invoke(app, shlex.split(f"check held.csv field.csv --label Kind {options}"))


def summary(options=""):
    result = invoke(f"--json {options}")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


(HELD, LABELS), (FIELD, TRUTH) = scored([60, 60, 60], 0), scored([250, 30, 20], 1)
NAMES = [f"p{name}" for name in CLASSES]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("held.csv", HELD, NAMES, kind=LABELS, pmax=HELD.max(axis=1))
    save("field.csv", FIELD[:, ::-1], NAMES[::-1], kind=TRUTH, seen=[*TRUTH[:40], *[None] * 260])


def test_it_agrees_with_the_function_and_field_labels_only_score():
    expected, found = check(HELD, LABELS, FIELD), summary("--out out.csv --id patient")
    assert found["classes"] == list(CLASSES)
    assert found["forecast"]["accuracy"] == pytest.approx(expected.forecast.accuracy)
    assert found["truth"]["as_given"] == pytest.approx(np.mean(CLASSES[FIELD.argmax(axis=1)] == TRUTH))
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["decision"] for row in rows] == [name.replace("=", "'=") for name in expected.decisions["decision"]]
    assert rows[0]["patient"] == "7"
    assert "By 300 labels in the field file" in invoke("--out out.csv").stdout


def test_priors_costs_and_an_audit():
    Path("costs.csv").write_text("true,01\nOwl,30\n")
    found = summary("--prior 01=80% --prior =1+1=10% --prior owl=10% --costs costs.csv --audit seen")
    audit = [*TRUTH[:40], *[None] * 260]
    expected = check(HELD, LABELS, FIELD, priors=[8, 1, 1], costs={("Owl", "01"): 30}, audit=audit)
    assert found["forecast"]["audited"] == 40
    assert found["forecast"]["cost"] == pytest.approx(expected.forecast.cost, abs=1e-4)


def test_a_class_with_scores_but_no_held_out_row():
    save("held.csv", HELD[LABELS != "Owl"], NAMES, kind=LABELS[LABELS != "Owl"])
    assert summary()["classes"] == list(CLASSES)


def test_columns_named_by_option():
    save("held.csv", HELD, "xyz", kind=LABELS)
    save("field.csv", FIELD, "xyz")
    assert "no score columns named after" in invoke().stderr
    assert "do not tell which class" in invoke("--score x --score y --score z").stderr
    found = summary("--score owl=z --score 1=x --score =1+1=y")
    assert found["as_given"]["accuracy"] == pytest.approx(check(HELD, LABELS, FIELD).as_given.accuracy)


def test_one_score_with_decimal_commas():
    scores, labels = scored([80, 80], 0)
    lines = [
        f"{i};{score:.4f};{label}".replace(".", ",")
        for i, (score, label) in enumerate(zip(scores[:, 0], labels, strict=True))
    ]
    for name in ("held.csv", "field.csv"):
        Path(name).write_text("\n".join(["nr;risk;kind", *lines]))
    found = summary()
    assert found["scores"] == ["risk"]
    assert found["notes"] == ["A score over 0.5 was read as the decision '01'."]
    assert found["as_given"]["accuracy"] == pytest.approx(found["truth"]["as_given"], abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out field.csv", "is an input"),
        ("--out notes.csv", "something other than decisions"),
        ("--audit nothing", "has no column 'nothing'"),
        ("--score kind", "is the label column"),
        ("--threshold 0.3", "single score column"),
        ("--max-error 5", "between 0 and 1"),
    ],
)
def test_bad_options_get_one_line(options, message):
    Path("notes.csv").write_text("mine\n")
    result = invoke(options)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_a_missing_score_is_named_by_line():
    save("field.csv", np.array([[0.2, 0.3, 0.5], [0.5, np.nan, 0.5]]), NAMES)
    assert "field.csv, line 3: column 'p=1+1' has no score" in invoke().stderr


def test_a_mistyped_label_is_named_by_line():
    save("held.csv", HELD, NAMES, kind=[*LABELS[:3], "Olw", *LABELS[4:]])
    assert "held.csv, line 5: no score column is named after the label 'Olw'" in invoke().stderr


def test_names_as_exporters_spell_them_beside_untidy_columns():
    labels = np.array(["1.0", "Snowy owl", "caf\u00e9"])[np.searchsorted(CLASSES, LABELS)]
    names = ["prob_1", "prob_snowy_owl", "prob_cafe\u0301"]
    save("held.csv", HELD, names, kind=labels, weight=["about 3", *map(str, range(179))])
    save("field.csv", FIELD, names)
    assert summary()["as_given"]["accuracy"] == pytest.approx(check(HELD, LABELS, FIELD).as_given.accuracy)


def test_an_empty_record_keeps_its_place_among_the_decisions():
    save("field.csv", np.insert(FIELD, 1, np.nan, axis=0), NAMES, patient=[7, None, *range(8, 307)])
    assert summary("--out out.csv")["rows"]["field"] == 300
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["row"] for row in rows] == [str(number) for number in range(1, 302)]
    assert list(rows.pop(1).values()) == ["2", "", "0", "true", "it has no scores"]
    assert [row["decision"].lstrip("'") for row in rows] == list(check(HELD, LABELS, FIELD).decisions["decision"])
