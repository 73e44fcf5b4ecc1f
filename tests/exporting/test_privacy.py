"""An ONNX file holds nothing of its rows but what docs/reference/outputs.md names."""

import zipfile
from itertools import pairwise

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import numpy_helper
from typer.testing import CliRunner

import fieldwise
from fieldwise.cli import app
from fieldwise.exporting import distillation
from fieldwise.exporting.graph import run
from fieldwise.features.encoders.ngrams import Ngrams

TOPICS = {"refund": "please pay my money back", "broken": "the screen has cracked again"}


def tickets(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(list(TOPICS), n)
    secrets = [f"zq{number:x}" for number in rng.integers(2**40, size=3 * n)]
    firms = np.where(rng.random(n) < 0.7, rng.choice(["Acme", "Bolt"], n), np.repeat(secrets[: n // 3], 3))
    rows = {"ticket": secrets[n : 2 * n], "salary": rng.normal(5e4, 9e3, n), "weight": rng.random(n) + (y == "refund")}
    rows["note"] = [f"{TOPICS[topic]} says {name}" for topic, name in zip(y, secrets[2 * n :], strict=True)]
    return pd.DataFrame(rows | {"firm": firms, "topic": y})


def numbers_in(content, values):
    """Those whose bytes are there: in double precision, or in single beside the next of them."""
    doubles = {value for value in values if np.float64(value).tobytes() in content}
    return doubles | {a for a, b in pairwise(values) if np.float32([a, b]).tobytes() in content}


def test_no_value_text_or_id_is_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "EFFORTS", [distillation.Effort(32, 2000, 400, 0.03, 0.0)])
    monkeypatch.setattr(Ngrams, "for_rows", lambda n_rows: Ngrams(256))
    monkeypatch.chdir(tmp_path)
    labelled, field = tickets(201, 0), tickets(402, 1)  # an odd number, so that each median is one row's value
    labelled.to_parquet("labelled.parquet"), field.to_parquet("field.parquet")
    model = fieldwise.FieldClassifier(kinds={"note": "text"}).fit(labelled.drop(columns="topic"), labelled.topic)
    model.adapt(field).teach(field[:9], field.topic[:9]).save("model.fieldwise")
    arguments = ["export", "model.fieldwise", "--out", "model.onnx", "--field", "field.parquet"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "It names the columns, the classes and 2 categories of 'firm'. It leaves out" in printed
    assert "For 'note' it takes the vectors of" in printed

    every, content = pd.concat([labelled, field]), (tmp_path / "model.onnx").read_bytes()
    with zipfile.ZipFile("model.fieldwise") as archive:
        whole = b"".join(map(archive.read, archive.namelist()))
    texts = {*every.ticket, *every.firm, *every.note, *TOPICS.values()}
    assert {text for text in texts if text.lower().encode() in content.lower()} == {"Acme", "Bolt"}
    assert all(text.encode() in whole for text in labelled.firm[:20])

    values, inputs = np.r_[every.salary, every.weight], fieldwise.onnx_inputs(model, every)
    assert not numbers_in(content, values) and len(numbers_in(whole, values[::99])) == len(values[::99])
    assert not any(vector[vector != 0][:2].tobytes() in content for vector in inputs["note"])
    constants = [numpy_helper.to_array(each) for each in onnx.load("model.onnx").graph.initializer]
    numeric = [each.ravel() for each in constants if each.dtype.kind == "f"]
    assert not np.isin(every.salary.astype("f4"), np.concatenate(numeric).astype("f4")).any()
    assert not any({len(labelled), len(field), len(every)} & set(each.shape) for each in constants)

    new = tickets(300, 2)
    assert np.mean(run(content, fieldwise.onnx_inputs(model, new))["decision"] == new.topic) == pytest.approx(
        1, abs=0.01
    )
