import numpy as np

from fieldwise.core.kernels.exponential import exp


def test_it_equals_the_c_librarys_to_rounding():
    points = np.r_[np.linspace(-690, 690, 1001), np.linspace(-1, 1, 101)]
    assert np.allclose([exp(point) for point in points], np.exp(points), rtol=2e-13, atol=0)
    assert exp(-700.0) == exp(-np.inf) == 0
