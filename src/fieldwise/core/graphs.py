"""Label spreading on a graph of nearest neighbours, after Zhou and others (2004)."""

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel

_WHOLE_ROWS = 64


def link(found: Array, strengths: Array, n_anchors: int) -> "scipy.sparse.csr_array":
    """Rows by anchors: each row's links to the anchors that were `found` for it."""
    starts = np.arange(0, found.size + 1, found.shape[1])
    return scipy.sparse.csr_array((strengths.ravel(), found.flatten(), starts), shape=(len(found), n_anchors))


def random_walk(links: "scipy.sparse.csr_array") -> "scipy.sparse.csr_array":
    """The probability of each step, in proportion to its link."""
    return (scipy.sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()


def spread(walk: "scipy.sparse.csr_array", proba: Array, onward: Array | float, steps: int) -> Array:
    """The mean of `proba` at the end of a walk from each row, which goes `onward` with this probability each step."""
    current, staying = proba, (1 - onward) * proba
    for _ in range(steps):
        current = walk @ current
        current *= onward
        current += staying
    return current


def diffusion(walk: "scipy.sparse.csr_array", onward: float) -> Array:
    """The cosine between what each two rows reach, if such walks go both ways and have no limit.

    What they reach is the inverse of the regularised Laplacian, so the products are the inverse of its square.
    """
    links = (walk + walk.T) / 2
    scale = scipy.sparse.diags_array((links.sum(axis=1) + 0.05) ** -0.5)
    laplacian = (scipy.sparse.eye_array(links.shape[0]) - onward * scale @ links @ scale).tocsr().astype(np.float32)
    square = np.zeros(laplacian.shape, np.float32)
    _add_square(laplacian.indptr.astype(np.intp), laplacian.indices.astype(np.intp), laplacian.data, square)
    _invert(square)
    lengths = np.sqrt(np.diag(square))
    square /= lengths
    square /= lengths[:, None]
    return square


def _invert(matrix: Array) -> None:
    """A positive definite one, in place, by Schur complements. SciPy is no quicker, and holds the GIL throughout."""
    if len(matrix) <= _WHOLE_ROWS:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, across, last = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _invert(first)
    solved = first @ across
    last -= across.T @ solved
    _invert(last)
    np.matmul(-solved, last, out=across)
    first -= across @ solved.T
    matrix[half:, :half] = across.T


@kernel
def _add_square(starts: Array, columns: Array, cells: Array, square: Array) -> None:
    """Of a CSR matrix. It is mostly full, so SciPy's sparse product would be slow."""
    for row in range(len(square)):
        for first in range(starts[row], starts[row + 1]):
            for second in range(starts[columns[first]], starts[columns[first] + 1]):
                square[row, columns[second]] += cells[first] * cells[second]
