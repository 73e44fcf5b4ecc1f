"""The metrics are scikit-learn's, their forecasts agree with each other, and decisions can aim at them."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import fieldwise
from fieldwise import FieldClassifier, InputError
from fieldwise.field.advice import certify_metric
from fieldwise.field.audit import draw_audit
from fieldwise.forecasting.audit import audited_forecast
from fieldwise.forecasting.forecast import forecast_decisions
from fieldwise.forecasting.metrics import Metric, loss_for
from fieldwise.forecasting.parts import joined
from fieldwise.forecasting.ranking import Ranking
from fieldwise.forecasting.record import with_record
from fieldwise.forecasting.scored import Scored
from fieldwise.forecasting.uncertainty import Uncertainty


def field(n_classes, n=4000, seed=0):
    """Calibrated probabilities, with a rare last class, and classes drawn from them."""
    rng = np.random.default_rng(seed)
    proba = softmax(1.5 * rng.normal(size=(n, n_classes)) - 4.5 * (np.arange(n_classes) == n_classes - 1), axis=1)
    return proba, (proba.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)


def by_sklearn(truth, decided, proba):
    ranked = [1] if proba.shape[1] == 2 else np.unique(truth)
    return {
        "accuracy": metrics.accuracy_score(truth, decided),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, decided),
        "f1": metrics.f1_score(truth, decided, average="binary" if proba.shape[1] == 2 else "macro"),
        "roc_auc": np.mean([metrics.roc_auc_score(truth == code, proba[:, code]) for code in ranked]),
        "average_precision": np.mean(
            [metrics.average_precision_score(truth == code, proba[:, code]) for code in ranked]
        ),
    }


def forecast_of(proba, doubt=0.1, **options):
    k, uncertainty = proba.shape[1], Uncertainty(doubt, doubt, "")
    return forecast_decisions(
        proba, proba.argmax(axis=1), uncertainty, np.arange(k), 1 - np.eye(k), len(proba), 0, **options
    )


def values(forecast):
    return {name: metric.value for name, metric in forecast.metrics.items()}


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(("n_classes", "decimals", "absent"), [(2, 9, -1), (2, 1, -1), (4, 9, -1), (4, 1, 2)])
def test_realised_metrics_are_those_of_scikit_learn(n_classes, decimals, absent):
    proba, truth = field(n_classes)
    proba, truth = proba[truth != absent].round(decimals), truth[truth != absent]
    found = Scored.of(truth, proba.argmax(axis=1), proba).metrics(1 - np.eye(n_classes), 1 if n_classes == 2 else None)
    assert found == pytest.approx(by_sklearn(truth, proba.argmax(axis=1), proba))


@pytest.mark.parametrize(("n_classes", "decimals"), [(2, 9), (2, 1), (4, 9)])
def test_calibrated_probabilities_give_every_metric(n_classes, decimals):
    proba, truth = field(n_classes, 200_000)
    forecast = forecast_of(proba, 0.02, scores=proba.round(decimals))
    assert values(forecast) == pytest.approx(by_sklearn(truth, proba.argmax(axis=1), proba.round(decimals)), abs=0.015)
    assert forecast.metrics["accuracy"] == Metric(forecast.accuracy, *forecast.interval)
    assert forecast.metrics["balanced_accuracy"].value == pytest.approx(forecast.recall.mean())
    assert values(pickle.loads(pickle.dumps(forecast))) == pytest.approx(values(forecast))


def test_a_higher_level_widens_every_interval():
    narrow, wide = (forecast_of(field(3)[0], level=level).metrics for level in (0.5, 0.99))
    assert all(wide[name].low < each.low < each.high < wide[name].high for name, each in narrow.items())
    with pytest.raises(InputError, match="between 0 and 1"):
        forecast_of(field(3)[0], level=95)


def test_parts_join_to_the_whole():
    proba = field(2, 8000)[0]
    low = proba[:, 1] < 0.05
    assert values(joined([forecast_of(proba[low]), forecast_of(proba[~low])])) == pytest.approx(
        values(forecast_of(proba)), abs=0.02
    )


def test_an_audit_s_intervals_hold_for_a_rare_class_though_the_model_is_wrong():
    (proba, _), rng, held, found = field(2), np.random.default_rng(1), [], []
    truth = 1 * (rng.random(len(proba)) < expit(0.5 * np.log(proba[:, 1] / proba[:, 0]) - 1.3))
    decided, free = proba.argmax(axis=1), forecast_of(proba, 0.5)
    true = by_sklearn(truth, decided, proba)
    for _ in range(60):
        rows, inclusion = draw_audit(decided, 100, rng, proba=proba)
        labels = np.where(np.isin(np.arange(len(truth)), rows), truth, -1)
        audited = audited_forecast(free, proba, decided, labels, inclusion[np.argsort(rows)], 1 - np.eye(2), 0).metrics
        held.append([audited[name].low <= value <= audited[name].high for name, value in true.items()])
        found.append(truth[rows].mean())
    assert np.mean(held, axis=0).min() >= 0.82
    assert np.mean(found) > 2 * truth.mean()


def test_an_audit_of_every_row_is_the_truth():
    proba, truth = field(3, 1000)
    audited = audited_forecast(forecast_of(proba), proba, proba.argmax(axis=1), truth, None, 1 - np.eye(3), 0)
    assert values(audited) == pytest.approx(by_sklearn(truth, proba.argmax(axis=1), proba), abs=0.015)
    assert max(each.high - each.low for each in audited.metrics.values()) < 1e-4


@pytest.mark.parametrize(("n_classes", "metric"), list(itertools.product([2, 3], ["f1", "balanced_accuracy"])))
def test_no_other_class_weights_serve_the_metric_better(n_classes, metric):
    proba, truth = field(n_classes, 20_000)
    positive, costs = 1 if n_classes == 2 else None, 1 - np.eye(n_classes)

    def score(decided):
        return Scored.of(truth, decided, proba * np.nan).metrics(costs, positive)[metric]

    best = max(
        score((proba * np.r_[np.ones(n_classes - 1), weight]).argmax(axis=1)) for weight in np.geomspace(1, 60, 30)
    )
    assert score((proba @ loss_for(metric, proba, costs, positive)).argmin(axis=1)) > best - 0.01
    assert best > score(proba.argmax(axis=1)) + 0.02


def test_a_model_aims_at_its_metric_also_once_saved(tmp_path):
    proba, truth = field(2)
    X, y = np.log(proba), np.array(["good", "bad"])[truth]
    model = FieldClassifier().fit(X[:1500], y[:1500]).adapt(X[1500:])
    plain = metrics.f1_score(y[1500:], model.predict(X[1500:]), pos_label="bad")
    model.set_params(metric="F1").save(tmp_path / "model")
    loaded = fieldwise.load(tmp_path / "model")
    assert (loaded.predict(X) == model.decide(X)["decision"]).all() and loaded.metric_ == "f1"
    assert metrics.f1_score(y[1500:], loaded.predict(X[1500:]), pos_label="bad") > plain + 0.05
    assert (loaded.forecast(X).positive, loaded.set_params(positive="good").forecast(X).positive) == ("bad", "good")
    for options, cause in (
        ({"metric": "auc"}, "no metric"),
        ({"metric": "cost"}, "costs"),
        ({"positive": "x"}, "none of"),
    ):
        with pytest.raises(InputError, match=cause):
            FieldClassifier(**options).fit(X[:200], y[:200])


def test_a_target_refers_to_a_metric():
    forecast = forecast_of(field(2)[0])
    auc = forecast.metrics["roc_auc"].value
    near, far, beyond = (certify_metric(forecast, "roc_auc", auc - gap) for gap in (0.03, 0.1, -0.02))
    assert near.labels > 2 * far.labels and (beyond.outlook, beyond.labels) == ("doubtful", None)


def test_earlier_outcomes_narrow_a_forecast_and_a_miss_widens_it():
    forecast = forecast_of(field(2)[0], 0.4)
    held, missed = values(forecast), values(forecast) | {"roc_auc": 0.4}

    def width(*record, is_unmoved=True):
        metric = with_record(forecast, [(forecast.metrics, each) for each in record], is_unmoved=is_unmoved).metrics[
            "f1"
        ]
        return metric.high - metric.low

    assert width(held, held, held) < width(held) < width() == width(held, is_unmoved=False) < width(held, missed)


def test_a_decision_that_is_never_wrong_has_all_its_rows_placed():
    """Rounding leaves a little more than no room in some groups of such rows, and a little less in others."""
    rng = np.random.default_rng(0)
    for sizes in rng.integers(1, 30, size=(100, 4)):
        scores, decided = np.repeat(rng.random((4, 2)), 2 * sizes, axis=0), np.tile([0, 1], sizes.sum())
        ranking = Ranking.of(scores, np.eye(2)[decided], decided, len(decided), spread=8.0)
        ranked = ranking.draws(0, np.tile(np.diag(np.bincount(decided)), (200, 1, 1)), rng)
        assert ranked.positives.sum(axis=1) == pytest.approx(np.full(200, sizes.sum()))
