"""The ONNX file decides as the model does."""

from copy import copy
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import fieldwise
from fieldwise import FieldClassifier, InputError
from fieldwise.forecasting.policy import UNREADABLE


def agreement(said, model, X):
    return np.mean(said["decision"] == model.predict(X))


def cells(*values, dtype=object):
    return np.array(values, dtype)[:, None]


def test_a_standard_file_with_the_adaptation_missing_values_and_rejects(model, orders, shipped, tmp_path):
    exported, decide = shipped(model)
    onnx.checker.check_model(file := onnx.load(tmp_path / "model.onnx"), full_check=True)
    assert [each.name for each in file.graph.input] == ["amount", "age", "items", "shop"]
    X, y = orders(5000, 2, drift=25)
    said, frozen = decide(X), FieldClassifier().fit(*orders(300, 0))
    assert agreement(said, model, X) == pytest.approx(exported.fidelity.agreement, abs=0.02)
    assert agreement(said, model, X) > 0.975 > 0.93 > agreement(said, frozen, X)
    assert np.mean(said["decision"] == y) > model.score(X, y) - 0.005
    assert np.abs(said["probabilities"] - model.predict_proba(X)).mean() < 0.015
    assert (exported.fidelity.rows, exported.fidelity.are_real) == (500, True)

    for other in (X.assign(age=np.nan), X.assign(amount=np.inf), X.assign(shop="kiosk"), X.assign(shop=None)):
        assert agreement(decide(other), model, other) > 0.93
    assert said["rejected"].mean() < 0.02
    for other in (X[:200].assign(amount=1e7), X[:200].assign(age=-500)):
        assert set(model.decide(other).reason) == {"unlike any labelled row"}
        assert np.mean(decide(other)["reason"] == "unlike any labelled row") > 0.95

    for n in (1, 2048, 2049, 4096):  # a long table goes in runs
        assert decide(X[:n])["probabilities"] == pytest.approx(said["probabilities"][:n], abs=1e-5)
    empty = {name: column[:0] for name, column in fieldwise.onnx_inputs(model, X).items()}
    assert decide(X, **empty)["probabilities"].shape == (0, 3)

    def proba(*shops):
        return decide(X.iloc[[0] * len(shops)], shop=cells(*shops))["probabilities"]

    for alike in (["Phone", "phone", "PHONE", "Phone "], ["", None, np.nan, pd.NA, "N/A", "?"], ["kiosk", "7"]):
        assert np.ptp(proba(*alike), axis=0).max() < 1e-6
    assert len(np.unique(proba("Phone", "", "kiosk")[:, 0])) == 3


def test_costs_caps_and_rejects_are_the_policy_s(orders, shipped):
    options = {"max_miss": {"fraud": 0.05, "late": 0.1}, "max_false_alarms": {"late": 0.05}, "max_error": 0.03}
    model = FieldClassifier(costs={("fraud", "fine"): 5}, reject_cost=0.5, **options)
    model.fit(*orders(400, 0)).adapt(orders(1500, 1)[0])
    X, decide = orders(4000, 2)[0], shipped(model)[1]
    said, policy = decide(X), model._policy
    threshold = policy.threshold(policy.confidence(model._model.typical_proba))
    unfamiliar = said["reason"] == "unlike any labelled row"
    exact = policy.decide(said["probabilities"].astype(float), threshold, unfamiliar)
    assert len(set(said["reason"])) == 5
    for name in ("decision", "rejected", "reason"):
        assert np.mean(said[name] == exact[name]) > 0.999
    assert (
        agreement(said, model, X)
        > 0.96
        > np.mean(said["probabilities"].argmax(axis=1) == policy.choose(model.predict_proba(X)))
    )
    assert np.mean(said["rejected"] == model.decide(X).rejected) > 0.94


def test_decisions_aim_at_the_model_s_metric(model, orders, shipped):
    aimed, X = copy(model).set_params(metric="balanced_accuracy"), orders(4000, 2, drift=25)[0]
    exported, decide = shipped(aimed)
    assert agreement(decide(X), aimed, X) > 0.975 > agreement(decide(X), model, X)
    assert not exported.fidelity.is_accuracy


def test_a_cap_is_withdrawn_unless_new_audit_rows_assure_it(orders, shipped):
    (X, y), (later, truth) = orders(2400, 1), orders(20_000, 2)
    model = FieldClassifier(max_miss={"fraud": 0.1}).fit(*orders(400, 0)).adapt(X)
    model.teach(X[:300], y[:300], audit=True)
    exported, _ = shipped(model, X, audit=np.where(np.arange(len(y)) < 300, y, None))
    assert model.caps_[0].assured and (exported.caps[0].assured, exported.caps[0].rows) == (False, 0)
    assert "assurance is withdrawn" in str(exported)

    model._model = replace(model._model, caps=(replace(model.caps_[0], threshold=-1.0),))
    exported, decide = shipped(model, X, audit=np.where(np.arange(len(y)) < 1500, y, None))
    assert (exported.caps[0].assured, exported.caps[0].rows) == (True, (y[300:1500] == "fraud").sum())
    frauds = later[truth == "fraud"]
    assert 0.03 < np.mean(decide(frauds)["decision"] != "fraud") < 0.1 < np.mean(model.predict(frauds) != "fraud")


def test_an_audit_that_only_set_the_cap_assures_it_again(orders, shipped):
    X, y = orders(1500, 1)
    model = FieldClassifier(max_miss={"fraud": 0.1}).fit(*orders(300, 0)).adapt(X)
    (cap,) = shipped(model.teach(X[y == "fraud"][:60], ["fraud"] * 60, audit=True))[0].caps
    assert (cap.assured, cap.rows) == (True, 60)


def test_each_source_is_decided_as_by_its_own_model(orders, shipped):
    def sites(n, seed):
        parts = [
            orders(n, seed + k, drift)[0].assign(site=name) for k, (name, drift) in enumerate([("a", 0), ("b", 25)])
        ]
        return pd.concat(parts, ignore_index=True)

    model = FieldClassifier(max_error=0.1).fit(*orders(300, 0)).adapt(sites(700, 1), groups="site")
    (exported, decide), X = shipped(model), sites(1000, 5)
    assert exported.sources == ("a", "b")
    assert agreement(decide(X), model, X) > 0.96 > 0.9 > agreement(decide(X.assign(site="a")), model, X)
    assert agreement(decide(X.assign(site="new")), model, X.assign(site="new")) > 0.9


def test_a_class_that_only_answers_name(model, orders, shipped):
    X = orders(1500, 1, drift=25)[0]
    X.loc[:149, "age"] = np.random.default_rng(0).normal(140, 5, 150)
    taught = copy(model).adapt(X).teach(X[:20], ["typo"] * 20)
    assert np.mean(shipped(taught)[1](X[20:150])["decision"] == "typo") > 0.95


def test_odd_names_times_and_whole_number_classes(shipped, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(900) % 2 * 7
    moments = pd.to_datetime(1.7e9 + 3 * y + rng.normal(0, 4, 900).round(), unit="s")
    X = pd.DataFrame({"decision": rng.normal(y / 7), "t0": moments, "größe / m²": rng.random(900) < 0.3 + y / 20})
    X[""], X["constant"] = [f"{n}:30" for n in rng.poisson(3 + y / 7)], 1.0
    model = FieldClassifier(kinds={"t0": "timestamp"}).fit(X[:200], y[:200]).adapt(X[200:])
    said, inputs = shipped(model)[1](X), fieldwise.onnx_inputs(model, X)
    assert list(inputs) == ["decision_input", "t0", "größe / m²", "_input", "constant"]
    assert inputs["t0"][0, 0] == moments[0].timestamp() and inputs["_input"][0, 0] % 60 == 30
    assert said["decision"].dtype == np.int64 and agreement(said, model, X) > 0.99


def test_many_categories_unless_they_are_too_rare_to_name(shipped):
    rng = np.random.default_rng(0)
    codes, of_town = rng.integers(120, size=5000), rng.choice(["a", "b", "c"], 120)
    X = pd.DataFrame({"town": [f"town {code}" for code in codes], "noise": rng.random(5000)})
    model = FieldClassifier().fit(X[:1500], of_town[codes[:1500]]).adapt(X[1500:])
    exported, decide = shipped(model, X[1500:])
    assert exported.categories == {"town": 120} and agreement(decide(X), model, X) > 0.995
    with pytest.raises(InputError, match=r"leaves out \d+ categories of 'town'.*lower --min-count"):
        shipped(model, min_count=20)


def test_rows_that_lack_the_evidence_are_rejected(shipped):
    rng, y = np.random.default_rng(0), np.resize(["a", "b"], 900)
    X = pd.DataFrame({"code": y, "size": rng.normal(6 * (y == "a")), "noise": rng.random(900)})
    model = FieldClassifier().fit(X[:300], y[:300]).adapt(X[300:])
    rows = pd.DataFrame({"code": ["new", None, "a", None], "size": [np.nan, np.nan, np.nan, 6], "noise": 0.5})
    said = shipped(model)[1](rows)
    for decided in (said, model.decide(rows)):
        assert list(decided["reason"] == UNREADABLE) == list(decided["confidence"] == 0) == [True, True, False, False]


def test_it_is_refused_if_it_cannot_imitate_and_the_earlier_file_stays(model, shipped, tmp_path):
    shipped(model)
    before, rng = (tmp_path / "model.onnx").read_bytes(), np.random.default_rng(0)
    X = rng.random((2500, 4))
    rough = FieldClassifier(KNeighborsClassifier(1)).fit(X[:1500], np.sin(X[:1500] * 14).prod(axis=1) > 0)
    with pytest.raises(InputError, match=r"over half a point\. It agrees .*--format mlflow"):
        shipped(rough, X[1500:])
    assert (tmp_path / "model.onnx").read_bytes() == before


def test_your_own_estimator_on_an_array_with_no_field(shipped):
    y = np.arange(2000) % 2 == 0
    X = np.random.default_rng(0).normal(2 * y[:, None], size=(2000, 3))
    model = FieldClassifier(KNeighborsClassifier(25)).fit(X[:300], y[:300])
    exported, decide = shipped(model)
    assert "synthetic rows" in str(exported) and agreement(decide(X), model, X) > 0.98
    assert decide(X)["decision"].dtype == bool
    assert not shipped(model, X[:300])[0].fidelity.are_real  # the model knows those by heart


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("model", {}, "misnamed"),
        ("model.onnx", {"format": "mlflow"}, "misnamed|needs mlflow"),
        ("model.onnx", {"format": "pmml"}, "is no format"),
        ("model.onnx", {"audit": ["fine"]}, "give X too"),
        ("model.onnx", {"X": pd.DataFrame({"age": [1]})}, "lack .* 'amount'"),
        ("theirs.onnx", {}, "something other"),
    ],
)
def test_mistakes_write_nothing(model, tmp_path, name, options, message):
    (tmp_path / "theirs.onnx").write_text("mine")
    with pytest.raises(InputError, match=message):
        fieldwise.export(model, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
