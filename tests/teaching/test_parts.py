"""The closed forms of teaching against brute force."""

import pickle
from copy import copy
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fieldwise import FieldClassifier
from fieldwise.core.keys import row_keys
from fieldwise.teaching.posterior import Posterior
from fieldwise.teaching.process import Centres, ResidualProcess
from fieldwise.teaching.questions import _Variance
from fieldwise.teaching.screen import shortlist
from fieldwise.teaching.teach import Teaching


def test_pooled_answers_and_their_held_out_errors_are_those_of_the_plain_process():
    rng = np.random.default_rng(0)
    points, errors = rng.normal(size=(8, 2))[rng.integers(8, size=20)], rng.normal(size=(20, 3))
    points = points[np.argsort(row_keys(points))]
    centres, covariance = Centres.among(row_keys(points), points), np.exp(-cdist(points, points))
    coefficients, held_out = ResidualProcess(centres, covariance[np.ix_(centres.rows, centres.rows)], 0.3).fit(errors)

    def predicted(seen):
        return covariance[:, seen] @ np.linalg.solve(
            covariance[np.ix_(seen, seen)] + 0.3 * np.eye(len(seen)), errors[seen]
        )

    assert covariance[:, centres.rows] @ coefficients == pytest.approx(predicted(np.arange(20)))
    assert held_out == pytest.approx(np.array([predicted(np.delete(np.arange(20), i))[i] for i in range(20)]))


def test_the_quick_choice_of_questions_is_the_plain_greedy_one(crop_frame):
    field = crop_frame(120, 1, spread=2)[0]
    model = FieldClassifier().fit(*crop_frame(30, spread=2)).adapt(field)._model
    sample, errors, chosen = model.sample, 1 - model.sample.proba.max(axis=1), []
    rows, stakes = sample.kernels.describe(sample.values, sample.proba), errors + 0.05
    covariance = sample.kernels.local(rows, rows)
    unknown = Posterior.of(sample, model.answers, model.classes, sample.values).covariance
    quick = _Variance(unknown, sample.noise, errors, np.full(120, 1 / 120))
    for _ in range(8):
        variance = np.diag(covariance)
        worth = np.sqrt(stakes) * (covariance**2 @ stakes) * variance / (variance + sample.noise) ** 2
        best = next(row for row in np.argsort(-worth) if row not in chosen)
        assert quick.most_telling(chosen) == best
        chosen.append(best)
        quick.observe(best)
        covariance = covariance - np.outer(covariance[best], covariance[best]) / (variance[best] + sample.noise)


@pytest.mark.parametrize("most_centres", [1500, 20])
def test_a_posterior_that_was_kept_up_to_date_is_the_one_from_scratch(crop_frame, monkeypatch, most_centres):
    monkeypatch.setattr("fieldwise.teaching.process._MOST_CENTRES", most_centres)
    field, truth = crop_frame(150, 1, spread=2)
    model = FieldClassifier().fit(*crop_frame(30, spread=2)).adapt(field)
    rounds = [np.arange(30), [30], [31, 32], [7, 7], [3], [40]]  # with twins, and a correction
    taught = [copy(model.teach(field.iloc[rows].to_numpy(), np.roll(truth, len(rows))[rows]))._model for rows in rounds]
    for each in *taught, taught[1], taught[-1]:
        values = each.sample.values[:50]
        kept, fresh = (
            Posterior.of(sample, each.answers, each.classes, values) for sample in (each.sample, copy(each.sample))
        )
        assert kept.errors == pytest.approx(fresh.errors, abs=1e-4)
        assert kept.covariance == pytest.approx(fresh.covariance, abs=1e-4)


def test_one_more_question_learns_no_trees_and_a_round_learns_them_once(crop_frame):
    field, truth = crop_frame(150, 1)
    model = FieldClassifier().fit(*crop_frame(30)).adapt(field)
    with mock.patch.object(Teaching, "learn", wraps=Teaching.learn) as learn:
        model.teach(field[:50], truth[:50]).ask(field, 1)
        assert not learn.called
        model.ask(field, 10)
        assert learn.call_count == 1
        decided = copy(model).predict(field)
        assert (pickle.loads(pickle.dumps(model)).predict(field) == decided).all()
        assert learn.call_count == 1


def test_the_screen_finds_the_doubtful_rows_of_a_large_field():
    rng = np.random.default_rng(0)
    y = (rng.random(20_400) < 0.5).astype(int)
    X = rng.normal(size=(len(y), 3)) + np.outer(y, [6, 0, 0])
    model, field = FieldClassifier().fit(X[:400], y[:400]).adapt(X[400:]), X[400:]
    doubtful = np.argsort(model.predict_proba(field).max(axis=1))[:20]
    assert np.isin(doubtful, shortlist(model._model.interest(field), 0, 100)).mean() > 0.8
