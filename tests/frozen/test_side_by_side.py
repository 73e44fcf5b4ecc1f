import warnings

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from fieldwise import FieldClassifier


@pytest.mark.parametrize("n_classes", [3, 45])
def test_folds_fitted_side_by_side_give_the_same_model_and_no_warning(n_classes):
    y = np.arange(60) % n_classes
    X, found = np.random.default_rng(0).normal(size=(60, 4)) + y[:, None], []
    for threads in (1, 2):
        with threadpool_limits(threads), warnings.catch_warnings(action="error"):
            filters, model = list(warnings.filters), FieldClassifier().fit(X, y)
            assert warnings.filters == filters
        found.append(np.r_[model.held_out_[1], model.predict_proba(X)])
    np.testing.assert_allclose(*found, atol=1e-9)
