"""The quick test for unfamiliar rows against the full search."""

import numpy as np
import pytest

from fieldwise.forecasting.novelty import Novelty


@pytest.mark.parametrize("n_columns", [1, 3, 40])
def test_a_row_is_unfamiliar_just_if_it_is_beyond_reach(n_columns):
    rng = np.random.default_rng(0)
    novelty = Novelty.learn(rng.normal(size=(500, n_columns)))
    points = rng.normal(size=(2000, n_columns)) * rng.uniform(0.5, 3, (2000, 1))
    beyond = novelty(points) > 1
    assert 0.02 < beyond.mean() < 0.98
    assert (novelty.unfamiliar(points) == beyond).all()
