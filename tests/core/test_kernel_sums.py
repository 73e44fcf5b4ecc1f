import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fieldwise.core.kernels.sums import KernelSums, Product
from fieldwise.features.encoding import Encoding

# rows, anchors, columns and results, on both sides of each size that a kernel pads to
SHAPES = [(0, 3, 2, 2), (1, 1, 1, 1), (15, 255, 7, 7), (16, 256, 32, 8), (17, 257, 33, 9), (70, 700, 130, 257)]


def draw(n_rows, n_anchors, n_columns):
    rng = np.random.default_rng(n_rows)
    return (rng.normal(size=(n, n_columns)) / np.sqrt(n_columns) for n in (n_rows, n_anchors))


@pytest.mark.parametrize(("n_rows", "n_anchors", "n_columns", "n_results"), SHAPES)
@pytest.mark.parametrize("offset", [0, 1e4])
def test_gaussian_sums_match_numpy(n_rows, n_anchors, n_columns, n_results, offset):
    points, anchors = draw(n_rows, n_anchors, n_columns)
    coefficients = np.random.default_rng(0).normal(size=(n_anchors, n_results))
    expected = np.exp(-cdist(points, anchors, "sqeuclidean")) @ coefficients
    np.testing.assert_allclose(KernelSums(anchors + offset, coefficients)(points + offset), expected, atol=1e-5)


def test_a_gaussian_keeps_its_digits_far_out_and_ends_at_zero():
    gaussian, x = KernelSums(np.zeros((1, 1)), np.ones((1, 1))), np.linspace(0, 6, 1000)[:, None]
    np.testing.assert_allclose(gaussian(x), np.exp(-(x**2)), rtol=1e-5)
    np.testing.assert_allclose(gaussian(np.array([[20], [1e30], [1e300], [np.nan]])), 0, atol=1e-17)


@pytest.mark.parametrize(("n_rows", "n_anchors", "n_columns", "n_results"), SHAPES)
def test_product_matches_numpy(n_rows, n_anchors, n_columns, n_results):
    points, lines = draw(n_rows, n_results, n_columns)
    np.testing.assert_allclose(Product(lines.T)(points), points @ lines.T, atol=1e-6)


POINTS, ANCHORS = draw(53, 300, 13)
FUNCTIONS = {
    "sums": KernelSums(ANCHORS, 100 * ANCHORS[:, :3]),
    "product": Product(ANCHORS.T),
    "encoding": Encoding.learn(ANCHORS, np.zeros(13, bool), np.ones(13, bool)).points,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_row_gets_the_same_bits_alone_and_in_any_layout(function):
    together, locked = function(POINTS), np.asfortranarray(POINTS[::-1])
    locked.flags.writeable = False
    np.testing.assert_array_equal(np.vstack([function(row[None]) for row in POINTS]), together)
    np.testing.assert_array_equal(function(locked)[::-1], together)


@pytest.mark.parametrize("name", ["sums", "product"])
@pytest.mark.parametrize("shape", [(5, 12), (5, 14), (13,), (2, 13, 13)])
def test_rows_of_another_shape_never_reach_a_kernel(name, shape):
    with pytest.raises(ValueError, match="13 columns"):
        FUNCTIONS[name](np.zeros(shape))
