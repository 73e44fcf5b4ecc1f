"""The manual's page as it is printed, with a real MLflow server on loopback and Node.js; and the MLflow model itself.

ONNXRUNTIME_WEB names a folder in which `npm install onnxruntime-web` was run.
"""

import json
import os
import re
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import fieldwise
from fieldwise import FieldClassifier, InputError

pytestmark = pytest.mark.serving
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow adds a model's code to it


def shell(line):
    line = re.sub("^fieldwise", "python -m fieldwise", line)
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def server(line, port):
    with subprocess.Popen(line.split(), start_new_session=True) as process:
        try:
            for _ in range(600):
                assert process.poll() is None
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/ping"):
                    break
                time.sleep(0.3)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def test_the_manual_s_page():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    page = (ROOT / "docs/production.md").read_text(encoding="utf-8").replace("5000", str(port))
    Path("node_modules").symlink_to(Path(os.environ.get("ONNXRUNTIME_WEB", ROOT / ".venv"), "node_modules"))
    names, printed = {}, ""
    with ExitStack() as stack:
        for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if language == "python":
                exec(code, names)
            elif language == "js":
                Path("decide.mjs").write_text(code)
                printed += shell("node decide.mjs")
            for line in code.splitlines() if language == "sh" else []:
                if line.endswith("&"):
                    stack.enter_context(server(line.removesuffix("&"), port))
                else:
                    printed += shell(line)
        assert "[ 'fraud', 'fine' ]" in printed and "alarm 3" in printed and printed.count("Wrote model.onnx") == 2
        log, night = pd.read_json("requests.jsonl", lines=True), pd.read_csv("night.csv")
        assert log.decision.tolist() == night.decision.tolist() and log.age.isna().any()
        shell("fieldwise predict jan/model.fieldwise january.csv --out quiet.csv --min-metric f1=0.8")

        model = fieldwise.load("jan/model.fieldwise")
        odd = [
            {"amount": amount, "age": None, "shop": shop}
            for amount in (15, 45, None)
            for shop in ("kiosk", None, "WEB")
        ]
        for rows in (odd, *([row] for row in odd)):
            served, own = pd.DataFrame(names["decide"](rows)), model.decide(pd.DataFrame(rows))
            pd.testing.assert_frame_equal(served, own, check_dtype=False)
        mistakes = {"missing inputs ['shop']": {"amount": 1, "age": 2}, "'amount'": odd[0] | {"amount": "lots"}}
        for message, row in mistakes.items():
            with pytest.raises(HTTPError) as refused:
                names["decide"]([row])
            assert refused.value.code == 400 and message in json.load(refused.value)["message"]
    march, truth = pd.read_csv("march.csv"), pd.read_csv("march-outcomes.csv").status
    assert fieldwise.load("mar/model.fieldwise").score(march, truth) > model.score(march, truth)
    assert Path("served/report.html").read_bytes() == Path("jan/report.html").read_bytes()
    forecast, summary = (json.loads(Path(name).read_bytes()) for name in ("served/forecast.json", "jan/summary.json"))
    assert forecast == summary["model_forecast"]


def test_the_folder_opens_with_no_pickle_and_takes_frames_as_they_come(model, orders):
    import mlflow.pyfunc

    fieldwise.export(model, "served", format="mlflow")
    assert {path.suffix for path in Path("served").rglob("*")}.isdisjoint({".pkl", ".pickle", ".nbi", ".nbc"})
    pins = Path("served/requirements.txt").read_text().split()
    assert f"numpy=={np.__version__}" in pins and all("==" in pin and "fieldwise" not in pin for pin in pins)
    X, opened = orders(500, 2, drift=25)[0].astype({"shop": "category"}), mlflow.pyfunc.load_model("served")
    assert opened.metadata.signature.inputs.input_names() == list(X)
    pd.testing.assert_frame_equal(opened.predict(X), model.decide(X), check_dtype=False)
    assert opened.predict(X, {"probabilities": True})["p_late"].tolist() == model.predict_proba(X)[:, 2].tolist()
    low, high = json.loads(Path("served/forecast.json").read_bytes())["interval"]
    assert low < model.forecast(X).accuracy < high and model.diagnosis_.summary in Path("served/report.txt").read_text()


def test_an_array_s_model_and_what_a_second_export_keeps(model):
    import mlflow.pyfunc

    X, y = np.arange(80.0).reshape(40, 2) ** 2, np.arange(40) // 20
    fieldwise.export(model, "served", format="mlflow")
    Path("served/notes.txt").write_text("mine")
    Path("served").chmod(0o700)
    fieldwise.export(FieldClassifier().fit(X, y), "served", format="mlflow")
    assert mlflow.pyfunc.load_model("served").predict(X).decision.tolist() == y.tolist()
    assert (Path("served/notes.txt").read_text(), stat.S_IMODE(Path("served").stat().st_mode)) == ("mine", 0o700)
    with pytest.raises(InputError, match="Only a pickle"):
        fieldwise.export(FieldClassifier(GaussianNB()).fit(X, y), "other", format="mlflow")
    with pytest.raises(InputError, match="something other"):
        fieldwise.export(model, ".", format="mlflow")
    assert [path.name for path in Path().iterdir()] == ["served"]


def test_a_request_cannot_name_an_image_on_the_server(monkeypatch):
    import mlflow.pyfunc

    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    monkeypatch.setattr(metadata, "version", lambda name: installed.get(name.lower(), "1.0"))  # no image is encoded
    model = fieldwise.load(ROOT / "tests/stored/2/encoder-images.fieldwise")
    fieldwise.export(model, "served", format="mlflow")
    assert "torch==" in Path("served/requirements.txt").read_text()
    Path("cat.png").touch()
    for cell in ("cat.png", b"file:cat.png"):
        rows = pd.DataFrame({key: [cell] for key in model.columns_.given})
        with pytest.raises(mlflow.MlflowException, match="own bytes"):
            mlflow.pyfunc.load_model("served").predict(rows)
