import numpy as np
import pytest

from fieldwise import FieldClassifier


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_a_class_with_two_labels_does_not_take_a_field_whose_shares_changed(seed):
    rng = np.random.default_rng(seed)
    centres = 0.6 * rng.normal(size=(4, 5))

    def draw(n, shares):
        codes = rng.choice(4, n, p=shares)
        return centres[codes] + rng.normal(size=(n, 5)), codes

    (X, y), (field, truth) = draw(600, [0.6, 0.25, 0.15, 0]), draw(1500, [0.3, 0.4, 0.3, 0])
    y[:2] = 3
    model = FieldClassifier().fit(X, y)
    frozen = model.score(field, truth)
    assert model.adapt(field).score(field, truth) > frozen
    assert model.forecast(field).shares[3] < 0.05
