"""The closed forms of teaching against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fieldwise import FieldClassifier
from fieldwise.core.keys import row_keys
from fieldwise.teaching.process import Centres, ResidualProcess
from fieldwise.teaching.questions import _unknown, _Variance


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
    quick = _Variance(_unknown(sample, model.answers, sample.values)[0], sample.noise, errors, np.full(120, 1 / 120))
    for _ in range(8):
        variance = np.diag(covariance)
        worth = np.sqrt(stakes) * (covariance**2 @ stakes) * variance / (variance + sample.noise) ** 2
        best = next(row for row in np.argsort(-worth) if row not in chosen)
        assert quick.most_telling(chosen) == best
        chosen.append(best)
        quick.observe(best)
        covariance = covariance - np.outer(covariance[best], covariance[best]) / (variance[best] + sample.noise)
