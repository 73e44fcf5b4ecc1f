"""`check` judges the decisions in an export, in the layouts that common tools write."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, softmax
from typer.testing import CliRunner

from fieldwise.cli import app

TWO, THREE, NUMBERS = np.array(["ham", "spam"]), np.array(["cat", "dog", "owl"]), np.array([0, 1])
COSTS = np.array([[0, 1, 1], [3, 0, 1], [9, 6, 0]])


def cut(p):
    return (p[:, 1] > 0.85).astype(int)


def top(p):
    return p.argmax(axis=1)


def cheapest(p):
    return (p @ COSTS).argmin(axis=1)


def of(p, decided):
    return p[np.arange(len(p)), decided]


def each(prefix, classes, p):
    return {f"{prefix}{name}": column for name, column in zip(classes, p.T, strict=True)}


def listed(p):
    return [[{"label": str(THREE[j]), "prob": row[j]} for j in np.argsort(-row)] for row in p]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(classes, columns, options=""):
    """Run `check` on files with these columns of the probabilities and true classes. Return the field's too."""
    for seed, name in enumerate(["held", "field"]):
        rng = np.random.default_rng(seed)
        codes = rng.integers(len(classes), size=900)
        p = softmax(1.3 * (1.3 * np.eye(len(classes))[codes] + rng.normal(size=(900, len(classes)))), axis=1)
        features = {"x0": rng.normal(size=900), "x1": rng.normal(size=900), "member": rng.integers(2, size=900)}
        frame = pd.DataFrame(features | {"kind": classes[codes]} | columns(p.round(4), codes))
        frame.drop(columns=frame.filter(like="only " + ["field", "held"][seed])).to_parquet(f"{name}.parquet")
    result = CliRunner().invoke(app, shlex.split(f"check held.parquet field.parquet --label kind --json {options}"))
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr, p.round(4), codes


LAYOUTS = {
    "NannyML": (NUMBERS, cut, lambda p, d: {"y_pred": d, "y_pred_proba": p[:, 1]}),
    "Evidently": (NUMBERS, cut, lambda p, d: {"predicted_labels": d, "prediction": p[:, 1]}),
    "H2O": (NUMBERS, cut, lambda p, d: {"predict": d, **each("p", NUMBERS, p)}),
    "tidymodels": (NUMBERS, cut, lambda p, d: {".pred_class": d, **each(".pred_", NUMBERS, p)}),
    "PyCaret": (NUMBERS, top, lambda p, d: {"prediction_label": d, "prediction_score": of(p, d)}),
    "PyCaret, cut": (TWO, cut, lambda p, d: {"prediction_label": TWO[d], "prediction_score": of(p, d)}),
    "Hugging Face": (THREE, top, lambda p, d: {"label": np.char.upper(THREE[d]), "score": of(p, d)}),
    "Hugging Face, unnamed": (THREE, top, lambda p, d: {"label": [f"LABEL_{2 - j}" for j in d], "score": of(p, d)}),
    "BigQuery": (THREE, cheapest, lambda p, d: {"predicted_kind": THREE[d], "predicted_kind_probs": listed(p)}),
    "costs": (THREE, cheapest, lambda p, d: {"decision": THREE[d], **each("p_", THREE, p)}),
    "percent": (TWO, cut, lambda p, d: {"Predicted": TWO[d], "Score": (100 * p[:, 0]).round()}),
    "percent confidence": (THREE, top, lambda p, d: {"class": THREE[d], "confidence": 100 * of(p, d)}),
    "logit": (TWO, cut, lambda p, d: {"pred": d == 1, "logit": logit(p[:, 1].clip(1e-4, 1 - 1e-4))}),
    "own scale": (TWO, cut, lambda p, d: {"Urteil": TWO[d], "score": 300 + 550 * p[:, 0]}),
    "field only": (TWO, cut, lambda p, d: {"pred only field": TWO[d], "score": p[:, 1]}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_exported_decisions_are_judged(layout):
    classes, decide, columns = LAYOUTS[layout]
    found, p, truth = export(classes, lambda p, codes: columns(p, decide(p)) | {"copy": classes[codes]})
    actual, name = np.mean(decide(p) == truth), next(iter(columns(p, decide(p))))
    assert found["decision_column"] == name and repr(name) in found["notes"][0]
    assert found["truth"]["as_given"] == pytest.approx(actual)
    assert found["as_given"]["accuracy"] == pytest.approx(actual, abs=0.04)
    assert found["truth"]["accuracy"] > actual - 0.02


@pytest.mark.parametrize("name", ["target", "label", "y_true", "outcome only field", "second_reader"])
def test_true_labels_are_not_taken_for_decisions(name):
    def columns(p, codes):
        return {"score": p[:, 1], name: TWO[codes ^ (name == "second_reader") * (np.arange(900) % 9 == 0)]}

    found, p, truth = export(TWO, columns)
    assert found["decision_column"] is None
    assert found["truth"]["as_given"] == pytest.approx(np.mean(top(p) == truth))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (lambda p, y: {"decision": TWO[y]}, "", "Does the column 'decision' hold"),
        (lambda p, y: {"decision only field": TWO[y]}, "", "Does the column 'decision only field' hold"),
        (lambda p, y: {"pred_a": TWO[cut(p)], "pred_b": TWO[top(p)]}, "", "Both 'pred_a' and 'pred_b'"),
        (lambda p, y: {"said": TWO[top(p)], "score": p.max(axis=1)}, "", "Does the column 'said' hold"),
        (lambda p, y: {"label": TWO[y | cut(p)], "said": TWO[top(p)], "score": p.max(axis=1)}, "", "Both 'label' and"),
        (lambda p, y: {"pred only held": TWO[cut(p)]}, "", "The field lacks 'pred only held'"),
        (lambda p, y: {"pred only field": TWO[top(p)], "score": p.max(axis=1)}, "", "held-out rows lack"),
        (lambda p, y: {"pred": [None, *TWO[cut(p)][1:]]}, "", "have a missing value"),
        (lambda p, y: {"pred": ["review", *TWO[cut(p)][1:]]}, "", "'review', which is no class"),
        (lambda p, y: {}, "--decision Kind", "cannot be the model's decisions"),
    ],
)
def test_doubtful_decisions_get_a_question(columns, options, message):
    assert message in export(TWO, lambda p, y: {"score": p[:, 1]} | columns(p, y), options)[0]


@pytest.mark.parametrize(("option", "decide"), [("--decision pred_a", cut), ("--decision ''", top)])
def test_the_option_settles_it(option, decide):
    found, p, truth = export(TWO, lambda p, y: {"score": p[:, 1], "pred_a": cut(p), "pred_b": top(p)}, option)
    assert found["truth"]["as_given"] == pytest.approx(np.mean(decide(p) == truth))


def test_a_decided_class_that_no_held_out_row_has():
    def columns(p, codes):
        return {"label": np.where(np.arange(900) % 10, THREE[top(p)], "yak"), "score": p.max(axis=1)}

    assert export(THREE, columns)[0]["unsupported"] == ["yak"]
