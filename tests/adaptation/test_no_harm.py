"""Where nothing has moved, adapting leaves the probabilities calibrated and gives no class the field."""

import numpy as np
import pytest

from fieldwise import FieldClassifier


def weak_classes(rng, n, share, apart=0.45):
    codes = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 5)) + apart * codes[:, None], codes


@pytest.mark.parametrize("options", [{}, {"priors": [0.95, 0.05]}, {"costs": {(1, 0): 10}}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_class_keeps_its_probabilities_its_recall_and_its_forecast_cost(options, seed):
    rng = np.random.default_rng(seed)
    model, (X, y) = FieldClassifier(**options).fit(*weak_classes(rng, 2500, 0.05)), weak_classes(rng, 4000, 0.05)
    before, found = model.predict_proba(X)[:, 1].mean(), model.predict(X)[y == 1].mean()
    assert model.adapt(X).predict_proba(X)[:, 1].mean() == pytest.approx(before, rel=0.1)
    assert model.predict(X)[y == 1].mean() > found - 0.05
    assert model.forecast(X).cost == pytest.approx(model.costs_[y, model.predict(X)].mean(), rel=0.25)


@pytest.mark.parametrize("n_labels", [20, 100])
def test_no_class_takes_a_field_of_weak_classes(n_labels):
    for rng in map(np.random.default_rng, range(6)):
        model, (X, y) = FieldClassifier().fit(*weak_classes(rng, n_labels, 0.4, 0.3)), weak_classes(rng, 900, 0.4, 0.3)
        before = model.score(X, y)
        assert model.adapt(X).score(X, y) > before - 0.05
        assert model.predict(X).mean() < 0.8


def test_with_plenty_of_labels_and_no_shift_the_frozen_model_stands_and_the_steps_say_so():
    rng = np.random.default_rng(0)
    model, (X, _) = FieldClassifier().fit(*weak_classes(rng, 2000, 0.3)), weak_classes(rng, 2000, 0.3)
    before = model.predict_proba(X)
    assert model.adapt(X).predict_proba(X) == pytest.approx(before)
    assert not any(step.kept for step in model.diagnosis_.steps)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.8])
def test_a_correction_of_the_shares_is_reported_if_and_only_if_it_shows(share):
    rng = np.random.default_rng(0)
    model, (X, _) = FieldClassifier().fit(*weak_classes(rng, 600, 0.5, 0.8)), weak_classes(rng, 1000, share, 0.8)
    before = model.predict_proba(X)[:, 1].mean()
    moved = abs(model.adapt(X).predict_proba(X)[:, 1].mean() - before)
    (step,) = (step for step in model.diagnosis_.steps if "shares" in step.name)
    assert step.kept == (moved >= 0.03) == (share != 0.5)


def test_a_model_of_no_proven_skill_is_corrected_less_than_a_good_one():
    def reliability(apart):
        rng = np.random.default_rng(0)
        model = FieldClassifier().fit(*weak_classes(rng, 100, 0.25, apart)).adapt(weak_classes(rng, 900, 0.4, apart)[0])
        return model._model.adaptation.weighed.reliability

    assert reliability(0.0) < 0.5 < 0.95 < reliability(1.0)
