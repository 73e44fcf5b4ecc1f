"""Sums of a Gaussian kernel over fixed anchors, in single precision and without a matrix of all the distances.

A row's result never depends on the rows that come with it. BLAS does not promise that, and in single precision its
last digits could tip a decision. So the matrix products here are plain loops, which treat every row alike.
"""

import math

import numpy as np

from fieldwise.core.arrays import Array, as_rows
from fieldwise.core.kernels.compiled import inlined, kernel

# The compiler unrolls and vectorises the loops because it knows these sizes.
WIDTH = 256  # columns in a strip of a matrix
TERMS = 8  # products that join a sum at once
_BLOCK = 16  # rows that are multiplied by a strip together
_LINE = 64  # bytes
_LEAST_POWER = np.float32(-60)  # smaller weights would make subnormal products, which are slow
_EXP2 = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


class KernelSums:
    """Sums the anchors' coefficients, each times exp(-squared distance) from the row to that anchor."""

    def __init__(self, anchors: Array, coefficients: Array) -> None:
        if anchors.ndim != 2 or coefficients.ndim != 2 or not 0 < len(anchors) == len(coefficients):
            raise ValueError("Each anchor needs one line of coefficients.")
        self._centre, self._n_sums = anchors.mean(axis=0, dtype=np.float64), coefficients.shape[1]
        centred = anchors - self._centre
        lines = 2 * centred.T, np.square(centred).sum(axis=1)[None], coefficients.T
        self._anchors, self._lengths, self._coefficients = (_strips(as_rows(part, len(anchors))) for part in lines)

    def __call__(self, points: Array) -> Array:
        rows = _narrowed(points, self._centre)
        sums = np.zeros((len(rows), self._coefficients.shape[1]))
        _sums(rows, self._anchors, self._lengths, self._coefficients, aligned(_BLOCK, WIDTH), sums)
        return sums[:, : self._n_sums]


class Product:
    """Multiplies rows by a matrix, to place them among the anchors."""

    def __init__(self, matrix: Array) -> None:
        self._origin, self._n_results = np.zeros(len(matrix)), matrix.shape[1]
        self._strips = _strips(as_rows(matrix, self._n_results))

    def __call__(self, points: Array) -> Array:
        rows, out = _narrowed(points, self._origin), np.empty((len(points), self._n_results))
        _product(rows, self._strips, aligned(_BLOCK, WIDTH), out)
        return out


def aligned(*shape: int) -> Array:
    """Zeros in single precision that begin on a cache line, which NumPy does not promise."""
    size = math.prod(shape)
    room = np.zeros(size + _LINE // 4, np.float32)
    start = -room.ctypes.data % _LINE // 4
    return room[start : start + size].reshape(shape)


def _strips(matrix: Array) -> Array:
    """The matrix in single precision, cut into strips and filled up with zeros."""
    n_rows, n_columns = matrix.shape
    out = aligned(-(-n_columns // WIDTH), n_rows + -n_rows % TERMS, WIDTH)
    with np.errstate(over="ignore"):
        for strip, first in zip(out, range(0, n_columns, WIDTH), strict=True):
            strip[:n_rows, : n_columns - first] = matrix[:, first : first + WIDTH]
    return out


def _narrowed(points: Array, centre: Array) -> Array:
    """The rows less the centre in single precision, filled up with zeros to match a strip."""
    out = np.zeros((len(points), len(centre) + -len(centre) % TERMS), np.float32)
    _subtract(as_rows(points, len(centre)), centre, out)
    return out


@kernel
def _subtract(points: Array, centre: Array, out: Array) -> None:
    for row in range(len(points)):
        for j in range(len(centre)):
            out[row, j] = points[row, j] - centre[j]


@inlined
def add_product(rows: Array, strip: Array, width: int, out: Array) -> None:
    """out[:, :width] += rows @ strip[:, :width]"""
    for first in range(0, len(strip), TERMS):
        terms = strip[first:]
        for row in range(len(rows)):
            factors = rows[row, first:]
            for column in range(width):
                total = out[row, column]
                for term in range(TERMS):
                    total += factors[term] * terms.flat[term * WIDTH + column]
                out[row, column] = total


@inlined
def _add_dots(rows: Array, strip: Array, out: Array) -> None:
    """out += rows @ strip.T, four sums at a time."""
    for k in range(0, len(strip), 4):
        for row in range(len(rows)):
            a = b = c = d = np.float32(0)
            for column in range(WIDTH):
                a += rows[row, column] * strip[k, column]
                b += rows[row, column] * strip[k + 1, column]
                c += rows[row, column] * strip[k + 2, column]
                d += rows[row, column] * strip[k + 3, column]
            for place, total in enumerate((a, b, c, d)):
                out[row, k + place] += total


@kernel
def _product(rows: Array, matrix: Array, part: Array, out: Array) -> None:
    n_results = out.shape[1]
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for first in range(0, n_results, WIDTH):
            width = min(WIDTH, n_results - first)
            for row in range(len(block)):
                for column in range(width):
                    part[row, column] = 0
            add_product(block, matrix[first // WIDTH], width, part)
            for row in range(len(block)):
                for column in range(width):
                    out[start + row, first + column] = part[row, column]


@kernel
def _sums(rows: Array, anchors: Array, lengths: Array, coefficients: Array, weights: Array, sums: Array) -> None:
    """Minus the squared distance is twice the product of the row and the anchor, less their squared lengths."""
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for strip in range(len(anchors)):
            for row in range(len(block)):
                length = np.float32(0)
                for j in range(block.shape[1]):
                    length += block[row, j] * block[row, j]
                for anchor in range(WIDTH):
                    weights[row, anchor] = -length - lengths[strip, 0, anchor]
            add_product(block, anchors[strip], WIDTH, weights)
            for row in range(len(block)):
                for anchor in range(WIDTH):
                    weights[row, anchor] = _exp(weights[row, anchor])
            _add_dots(weights[: len(block)], coefficients[strip], sums[start:])


@inlined
def _exp(x: np.float32) -> np.float32:
    """A polynomial for the fraction of the power of two, and the whole part added to the float's exponent.

    NumPy's exp cannot run inside a kernel. Called between the products, it makes the whole job about 40% slower.
    """
    power = x * np.float32(1 / math.log(2))
    power = power if power > _LEAST_POWER else _LEAST_POWER
    whole, series = np.rint(power), np.float32(0)
    for coefficient in _EXP2:
        series = series * (power - whole) + coefficient
    return np.int32(np.float32(series).view(np.int32) + (np.int32(whole) << 23)).view(np.float32)
