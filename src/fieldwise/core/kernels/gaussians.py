"""The compiled loops of Gaussians.

Rows go through in blocks that stay in the cache. A block is whitened by each component's triangular factor,
turned into posteriors and, for EM, added to each component's moments before the next block is read. It is held
transposed, under a line of ones, so that every inner loop runs along the rows and vectorises.
"""

import math

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import inlined, kernel
from fieldwise.core.kernels.exponential import exp

FARTHEST = 1e300
"""Squared distances stop here, so that an absurd row still gets finite probabilities. So does a missing value."""
_TERMS = 4  # products that are summed at once
_BLOCK = 256
_NEGLIGIBLE = 1e-18  # a row with a lower responsibility is below rounding in that component, and is skipped


def pack(whiteners: Array, centres: Array) -> Array:
    """Lay out z = W (x - centre) by component, output and input. Input 0 is a one.

    With a diagonal W, an output's only other input is its own column. Otherwise zeros fill up the last group of terms.
    """
    if whiteners.ndim == 2:
        return np.stack([-whiteners * centres, whiteners], axis=2)
    maps = np.concatenate([-whiteners @ centres[:, :, None], whiteners], axis=2)
    return np.pad(maps, [(0, 0), (0, 0), (0, -maps.shape[2] % _TERMS)])


@kernel
def distances(values: Array, origin: Array, maps: Array) -> Array:
    """Squared Mahalanobis distances, rows by components."""
    columns, found, whitened, _ = _workspace(values.shape[1], len(maps))
    out = np.empty((len(values), len(maps)))
    for start in range(0, len(values), _BLOCK):
        size = _distances(values[start : start + _BLOCK], origin, maps, columns, whitened, found)
        for row in range(size):
            for k in range(len(maps)):
                out[np.uintp(start + row), k] = found[k, row]
    return out


@kernel
def posteriors(values: Array, origin: Array, maps: Array, log_priors: Array, owners: Array, out: Array) -> float:
    """Write each row's probability of each owner into `out`. `log_priors` includes the densities' constants.

    Returns the sum of the rows' highest log densities.
    """
    columns, odds, peaks, totals = _workspace(values.shape[1], len(maps))
    owned, height = np.empty((out.shape[1], _BLOCK)), 0.0
    for start in range(0, len(values), _BLOCK):
        size = _distances(values[start : start + _BLOCK], origin, maps, columns, totals, odds)
        for k in range(len(maps)):
            _to_logs(odds[k], log_priors[k])
        _exponentiate(odds, peaks, totals)
        owned[:] = 0.0
        for k in range(len(maps)):
            sums, part = owned[owners[k]], odds[k]
            for row in range(_BLOCK):
                sums[row] += part[row] / totals[row]
        for row in range(size):
            height += peaks[row]
            for owner in range(out.shape[1]):
                out[np.uintp(start + row), owner] = owned[owner, row]
    return height


@kernel
def expectations(
    values: Array, weights: Array, codes: Array, origin: Array, maps: Array, log_priors: Array, means: Array
) -> tuple[Array, float]:
    """Each component's weighted sums of products of (1, x - mean), and the log-likelihood.

    A row's code picks its line of `log_priors`. Empty `weights` mean ones, and empty `codes` the last line.
    The sums are a lower triangle or, for diagonal `maps`, two columns: the products with the one, and the squares.
    """
    n_components, n_columns, n_inputs = maps.shape
    columns, odds, peaks, totals = _workspace(n_columns, n_components)
    products, scaled = np.zeros((n_components, n_columns + 1, n_inputs)), np.zeros(columns.shape)
    scales, members, log_likelihood = np.empty(_BLOCK), np.empty(_BLOCK, np.uintp), 0.0
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        size = _distances(block, origin, maps, columns, totals, odds)
        for k in range(n_components):
            _to_logs(odds[k], 0.0 if len(codes) else log_priors[-1, k])
        for row in range(size if len(codes) else 0):
            for k in range(n_components):
                odds[k, row] += log_priors[codes[start + row], k]
        _exponentiate(odds, peaks, totals)
        log_likelihood += _log_likelihood(peaks[:size], totals, weights[start : start + size])
        for row in range(size):
            scales[row] = (weights[start + row] if len(weights) else 1.0) / totals[row]
        for k in range(n_components):
            count = _deviations(columns, size, odds[k], scales, origin, means[k], members, scaled)
            if n_inputs == 2:
                _add_squares(scaled, count, products[k])
            else:
                _add_products(scaled, count, products[k])
    return products, log_likelihood


@inlined
def _workspace(n_columns: int, n_components: int) -> tuple[Array, Array, Array, Array]:
    columns = np.zeros((n_columns + _TERMS, _BLOCK))
    columns[0] = 1.0
    return columns, np.zeros((n_components, _BLOCK)), np.zeros(_BLOCK), np.zeros(_BLOCK)


@kernel
def _distances(block: Array, origin: Array, maps: Array, columns: Array, whitened: Array, out: Array) -> int:
    """Transpose the block into `columns`, and write its squared distances by component. Returns its size."""
    size, n_columns = block.shape
    for j in range(n_columns):
        centre = origin[j]
        for row in range(size):
            columns[j + 1, row] = block[row, j] - centre
    out[:] = 0.0
    for k in range(len(maps)):
        for j in range(n_columns):
            if maps.shape[2] == 2:
                offset, scale = maps[k, j, 0], maps[k, j, 1]
                for row in range(size):
                    out[k, row] += (offset + scale * columns[j + 1, row]) ** 2
                continue
            for first in range(0, j + 2, _TERMS):
                a, b, c, d = maps[k, j, first], maps[k, j, first + 1], maps[k, j, first + 2], maps[k, j, first + 3]
                is_first, is_last = first == 0, first + _TERMS >= j + 2
                for row in range(size):
                    z = (
                        a * columns[first, row]
                        + b * columns[first + 1, row]
                        + c * columns[first + 2, row]
                        + d * columns[first + 3, row]
                    )
                    z = z if is_first else z + whitened[row]
                    if is_last:
                        out[k, row] += z * z
                    else:
                        whitened[row] = z
    return size


@kernel
def _to_logs(distances: Array, constant: float) -> None:
    for row in range(_BLOCK):
        distances[row] = constant - 0.5 * (distances[row] if distances[row] < FARTHEST else FARTHEST)


@kernel
def _exponentiate(logs: Array, peaks: Array, totals: Array) -> None:
    """Turn logs into odds against each row's likeliest component."""
    peaks[:], totals[:] = -np.inf, 0.0
    for k in range(len(logs)):
        for row in range(_BLOCK):
            peaks[row] = logs[k, row] if logs[k, row] > peaks[row] else peaks[row]
    for k in range(len(logs)):
        line = logs[k]
        for row in range(_BLOCK):
            line[row] = exp(line[row] - peaks[row])
            totals[row] += line[row]


@kernel
def _log_likelihood(peaks: Array, totals: Array, weights: Array) -> float:
    total = 0.0
    if len(weights):
        for row in range(len(peaks)):
            total += weights[row] * (peaks[row] + math.log(totals[row]))
        return total
    for start in range(0, len(peaks), 32):  # each total is between 1 and the component count, so 32 share one log
        product = 1.0
        for row in range(start, min(start + 32, len(peaks))):
            total += peaks[np.uintp(row)]
            product *= totals[np.uintp(row)]
        total += math.log(product)
    return total


@kernel
def _deviations(
    columns: Array, size: int, odds: Array, scales: Array, origin: Array, mean: Array, members: Array, scaled: Array
) -> int:
    """For the rows that matter to a component, (1, x - mean) times the root of their weight. Returns their number."""
    count = np.uintp(0)
    for row in range(size):
        members[count], scaled[0, count] = row, odds[row] * scales[row]
        count += np.uintp(odds[row] > _NEGLIGIBLE)
    for member in range(count):
        scaled[0, member] = np.sqrt(scaled[0, member])
    for j in range(len(mean)):
        centre = mean[j] - origin[j]
        if count == size:
            for row in range(size):
                scaled[j + 1, row] = (columns[j + 1, row] - centre) * scaled[0, row]
        else:
            for member in range(count):
                scaled[j + 1, member] = (columns[j + 1, members[member]] - centre) * scaled[0, member]
    return int(count)


@kernel
def _add_squares(scaled: Array, count: int, products: Array) -> None:
    for j in range(len(products)):
        total = squares = 0.0
        for member in range(count):
            total += scaled[j, member] * scaled[0, member]
            squares += scaled[j, member] ** 2
        products[j, 0] += total
        products[j, 1] += squares


@kernel
def _add_products(scaled: Array, count: int, products: Array) -> None:
    for i in range(len(products)):
        for j in range(0, i + 1, _TERMS):
            a = b = c = d = 0.0
            for member in range(count):
                a += scaled[i, member] * scaled[j, member]
                b += scaled[i, member] * scaled[j + 1, member]
                c += scaled[i, member] * scaled[j + 2, member]
                d += scaled[i, member] * scaled[j + 3, member]
            for place, total in enumerate((a, b, c, d)):
                products[i, j + place] += total
