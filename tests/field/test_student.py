"""The network that decides the easy rows of a very large field."""

from copy import copy

import numpy as np
import pytest

import fieldwise
from fieldwise import FieldClassifier
from fieldwise.core.network import Network
from fieldwise.field import classifier, student
from fieldwise.forecasting.novelty import Novelty

SHARES = [0.5, 0.3, 0.197, 0.003]


def draw(n, seed, shares=None):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, n, p=shares)
    return np.array([[0, 0, 0, 0], [2, 1, 0, 0], [0, 2, 2, 0], [0, 0, 0, 6]])[y] + rng.normal(size=(n, 4)), y


FIELD, (NEW, TRUTH) = draw(16_000, 1, SHARES)[0], draw(20_000, 2, SHARES)
NEW[:50] = np.random.default_rng(3).uniform(-9, 9, (50, 4))


@pytest.fixture(scope="module")
def full():
    return FieldClassifier().fit(*draw(300, 0)).adapt(FIELD)


@pytest.fixture(scope="module")
def quick(full):
    return copy(full).distil(FIELD)


def test_it_decides_most_rows_and_hardly_any_otherwise(full, quick):
    ours, theirs = quick.decide(NEW), full.decide(NEW)
    assert 0.8 < np.mean(ours.confidence != theirs.confidence) < 0.997
    assert np.mean(ours.decision != theirs.decision) < 0.005
    assert np.mean(ours.decision == TRUTH) > np.mean(theirs.decision == TRUTH) - 0.001
    assert ours.confidence.mean() == pytest.approx(theirs.confidence.mean(), abs=0.005)
    assert (ours.decision[TRUTH == 3] == 3).sum() >= (theirs.decision[TRUTH == 3] == 3).sum() - 1 > 30
    assert ours.reason.tolist() == theirs.reason.tolist() and ours.rejected[:50].sum() > 30


def test_a_row_gets_the_same_result_in_any_company_and_from_a_file(quick, tmp_path):
    proba, order = quick.predict_proba(NEW), np.random.default_rng(0).permutation(3001)
    quick.save(tmp_path / "model.fieldwise")
    again = fieldwise.load(tmp_path / "model.fieldwise")
    assert again.predict_proba(NEW[order]) == pytest.approx(proba[order], abs=1e-12)
    assert np.vstack([quick.predict_proba(NEW[[row]]) for row in range(40, 70)]) == pytest.approx(
        proba[40:70], abs=1e-12
    )
    assert quick.predict(NEW).tolist() == quick.decide(NEW).decision.tolist() == proba.argmax(axis=1).tolist()


def test_answers_and_limits_get_the_full_model(full, quick):
    rows, wrong = NEW[100:103], (TRUTH[100:103] + 1) % 4
    taught = copy(quick).teach(rows, wrong)
    assert np.array_equal(taught.predict_proba(NEW[:200]), copy(full).teach(rows, wrong).predict_proba(NEW[:200]))
    assert taught.distil(FIELD)._model.student and taught.predict(rows).tolist() == wrong.tolist()
    careful = copy(quick).set_params(max_error=0.05).distil(FIELD)
    assert np.array_equal(careful.predict_proba(NEW[:200]), full.predict_proba(NEW[:200]))


def test_adapting_to_a_very_large_field_distils(full, quick, monkeypatch):
    monkeypatch.setattr(classifier, "WORTH_IMITATING", len(FIELD))
    assert np.array_equal(copy(full).adapt(FIELD).predict_proba(NEW[:200]), quick.predict_proba(NEW[:200]))


def test_no_student_stands_in_for_a_teacher_that_it_cannot_imitate():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], len(FIELD))
    assert student.Student.learn(FIELD, proba, Novelty.learn(FIELD[:300]), 0) is None


def test_close_calls_may_change_but_not_those_that_the_teacher_is_sure_of():
    said = np.tile([[0.55], [0.45]], 5000)
    said[:, :25] = said[::-1, :25]
    close, sure = (np.tile([[share], [1 - share]], 5000) for share in (0.51, 0.99))
    assert student._rivalry(said, close) == pytest.approx([1, 1])
    assert student._rivalry(said, sure) == pytest.approx([0.45 / 0.55] * 2)


def test_the_last_digits_of_the_examples_move_only_last_digits_and_an_impossible_class_stays_so(full):
    proba = np.column_stack([full.predict_proba(FIELD[:3000]), np.zeros(3000)])
    noise = 1 + 1e-6 * np.random.default_rng(0).normal(size=proba.shape)
    first, second = (Network.fit(FIELD[:3000], each, 16, 0)(NEW[50:500].T) for each in (proba, proba * noise))
    assert first == pytest.approx(second, abs=1e-4) and not first[-1].any()
