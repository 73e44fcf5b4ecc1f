"""The compiled loops of Gaussians.

Rows go through in blocks that stay in the cache. A block is whitened by each component's triangular factor,
turned into posteriors and, for EM, added to each component's scatter before the next block is read. Both
matrix products skip the half that is zero or symmetric, and share one tile of 4 by 8 results in registers.
A diagonal covariance needs neither product.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel
from fieldwise.core.kernels.exponential import exp
from fieldwise.core.kernels.lanes import WIDTH, fill, load, multiply_add, spread, store

FARTHEST = 1e300
"""Squared distances stop here, so that an absurd row still gets finite probabilities. A gap lands here too."""
TILE = 4
_BLOCK = 128
_NEGLIGIBLE = 1e-18  # a row with less than this share in a component is below rounding there, and is skipped


def pack(whiteners: Array, centres: Array) -> Array:
    """Lay out z = W (x - centre) for the tile: by component, tile of outputs, input and output. Input 0 is a one.

    With a diagonal W, a tile is one output, and its only other input is its own column.
    """
    if whiteners.ndim == 2:
        return np.stack([-whiteners * centres, whiteners], axis=2)[..., None]
    n_components, n_columns = centres.shape
    maps = np.zeros((n_components, -(-n_columns // TILE) * TILE, n_columns + 1))
    maps[:, :n_columns, 0] = -(whiteners @ centres[:, :, None])[:, :, 0]
    maps[:, :n_columns, 1:] = whiteners
    return np.ascontiguousarray(maps.reshape(n_components, -1, TILE, n_columns + 1).swapaxes(2, 3))


@kernel
def distances(values: Array, origin: Array, maps: Array) -> Array:
    """Squared Mahalanobis distances, rows by components."""
    columns, found, _, _ = _workspace(values.shape[1], len(maps))
    out = np.empty((len(values), len(maps)))
    for start in range(0, len(values), _BLOCK):
        size = min(_BLOCK, len(values) - start)
        _distances(values, start, size, origin, maps, columns, found)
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
        size = min(_BLOCK, len(values) - start)
        _distances(values, start, size, origin, maps, columns, odds)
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
) -> tuple[Array, Array, Array, float]:
    """Each component's weight, sum of deviations from `means` and lower triangle of their products; the likelihood.

    A row's code picks its line of `log_priors`. Empty `weights` mean ones, and empty `codes` the last line.
    `means` and the results are padded to whole lanes. For diagonal `maps`, the products are one line of squares.
    """
    n_components, padded = means.shape
    n_columns = values.shape[1]
    columns, odds, peaks, totals = _workspace(n_columns, n_components)
    counts, sums = np.zeros(n_components), np.zeros((n_components, padded))
    lines = padded if maps.shape[3] == TILE else 1
    squares = _aligned(n_components * lines * padded).reshape(n_components, lines, padded)
    panels, scaled = _aligned(_BLOCK * padded).reshape(-1, _BLOCK, WIDTH), _aligned(_BLOCK * padded)
    scales, roots, members = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK, np.intp)
    log_likelihood = 0.0
    for start in range(0, len(values), _BLOCK):
        size = min(_BLOCK, len(values) - start)
        _distances(values, start, size, origin, maps, columns, odds)
        for k in range(n_components):
            _to_logs(odds[k], 0.0 if len(codes) else log_priors[-1, k])
        for row in range(size if len(codes) else 0):
            for k in range(n_components):
                odds[k, row] += log_priors[codes[start + row], k]
        _exponentiate(odds, peaks, totals)
        log_likelihood += _log_likelihood(peaks[:size], totals, weights[start : start + size])
        for row in range(size):
            scales[row] = (weights[start + row] if len(weights) else 1.0) / totals[row]
        _copy_rows(values, start, size, panels)
        for k in range(n_components):
            count, weight = _members(odds, k, scales, size, members, roots)
            counts[k] += weight
            _deviations(panels, members, roots, count, means, k, scaled, sums)
            if lines == 1:
                _add_squares(scaled, count, squares, k)
            else:
                _add_products(scaled, count, n_columns, squares, k)
    return counts, sums, squares, log_likelihood


@kernel
def _aligned(size: int) -> Array:
    """Zeros that start on a cache line."""
    room = np.zeros(size + WIDTH)
    skip = -np.intp(room.ctypes.data) // 8 % WIDTH
    return room[skip : skip + size]


@kernel
def _workspace(n_columns: int, n_components: int) -> tuple[Array, Array, Array, Array]:
    columns = _aligned(_BLOCK * (n_columns + 1)).reshape(_BLOCK // WIDTH, n_columns + 1, WIDTH)
    columns[:, 0] = 1.0
    return columns, _aligned(n_components * _BLOCK).reshape(n_components, _BLOCK), _aligned(_BLOCK), _aligned(_BLOCK)


@register_jitable(forceinline=True)
def _tile(left: Array, at: int, step: int, right: Array, other: int, depth: int) -> Any:
    """Four lanes of a matrix product: the sums over t of left[at + t * step + i] * right[other + t * WIDTH :]."""
    a = b = c = d = fill(0.0)
    for _ in range(depth):
        lanes = load(right, other)
        a = multiply_add(spread(left, at), lanes, a)
        b = multiply_add(spread(left, at + 1), lanes, b)
        c = multiply_add(spread(left, at + 2), lanes, c)
        d = multiply_add(spread(left, at + 3), lanes, d)
        at += step
        other += WIDTH
    return a, b, c, d


@kernel
def _distances(values: Array, start: int, size: int, origin: Array, maps: Array, columns: Array, out: Array) -> None:
    """The block's squared Mahalanobis distances, by component and row."""
    n_components, n_tiles, _, outputs = maps.shape
    n_groups, depth = -(-size // WIDTH), values.shape[1] + 1
    for group in range(size // WIDTH):
        first = np.uintp(start + group * WIDTH)
        for j in range(depth - 1):
            centre = origin[j]
            for lane in range(WIDTH):
                columns[group, j + 1, lane] = values[first + np.uintp(lane), j] - centre
    for row in range(size // WIDTH * WIDTH, size):
        for j in range(depth - 1):
            columns[row // WIDTH, j + 1, row % WIDTH] = values[start + row, j] - origin[j]
    for k in range(n_components):
        for group in range(n_groups):
            total = fill(0.0)
            for j in range(n_tiles if outputs == 1 else 0):
                at, column = 2 * (k * n_tiles + j), load(columns, (group * depth + j + 1) * WIDTH)
                a = multiply_add(spread(maps, at + 1), column, spread(maps, at))
                total = multiply_add(a, a, total)
            for tile in range(n_tiles if outputs == TILE else 0):
                at, needed = (k * n_tiles + tile) * depth * TILE, min(depth, (tile + 1) * TILE + 1)
                a, b, c, d = _tile(maps, at, TILE, columns, group * depth * WIDTH, needed)
                total = multiply_add(a, a, multiply_add(b, b, total)) + multiply_add(c, c, d * d)
            store(out, k * _BLOCK + group * WIDTH, total)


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
def _copy_rows(values: Array, start: int, size: int, panels: Array) -> None:
    """Copy the block into panels one lane wide. A row's padding gets the next row's start, which nothing keeps."""
    n_columns = values.shape[1]
    whole = min(size, max(0, len(values) - start - WIDTH))
    for j in range(0, n_columns, WIDTH):
        for row in range(whole):
            store(panels, j * _BLOCK + row * WIDTH, load(values, (start + row) * n_columns + j))
    for row in range(whole, size):
        for j in range(n_columns):
            panels[j // WIDTH, row, j % WIDTH] = values[start + row, j]


@kernel
def _members(odds: Array, k: int, scales: Array, size: int, members: Array, roots: Array) -> tuple[int, float]:
    """List the rows that matter to component k, and the roots of their weights. Returns their count and weight."""
    count, weight = 0, 0.0
    for row in range(size):
        share = odds[k, row] * scales[row] if odds[k, row] > _NEGLIGIBLE else 0.0
        roots[row] = np.sqrt(share)
        weight += share
        count += share > 0
    if count == size:
        for row in range(size):
            members[row] = row
    else:
        place = np.uintp(0)
        for row in range(size):
            members[place] = row
            place += np.uintp(roots[row] > 0)
    return count, weight


@kernel
def _deviations(
    panels: Array, members: Array, roots: Array, count: int, means: Array, k: int, scaled: Array, sums: Array
) -> None:
    """The members' deviations from mean k, times the roots of their weights."""
    padded = means.shape[1]
    for j in range(0, padded, WIDTH):
        centre, total = load(means, k * padded + j), load(sums, k * padded + j)
        for member in range(count):
            row = members[member]
            root = spread(roots, row)
            deviation = (load(panels, j * _BLOCK + row * WIDTH) - centre) * root
            store(scaled, j * _BLOCK + member * WIDTH, deviation)
            total = total + deviation * root
        store(sums, k * padded + j, total)


@kernel
def _add_squares(scaled: Array, count: int, squares: Array, k: int) -> None:
    padded = squares.shape[2]
    for j in range(0, padded, WIDTH):
        total = load(squares, k * padded + j)
        for member in range(count):
            deviation = load(scaled, j * _BLOCK + member * WIDTH)
            total = multiply_add(deviation, deviation, total)
        store(squares, k * padded + j, total)


@kernel
def _add_products(scaled: Array, count: int, n_columns: int, squares: Array, k: int) -> None:
    padded = squares.shape[1]
    for j in range(0, n_columns if count else 0, WIDTH):
        for i in range(j, n_columns, TILE):
            a, b, c, d = _tile(scaled, i // WIDTH * WIDTH * _BLOCK + i % WIDTH, WIDTH, scaled, j * _BLOCK, count)
            at = (k * padded + i) * padded + j
            store(squares, at, load(squares, at) + a)
            store(squares, at + padded, load(squares, at + padded) + b)
            store(squares, at + 2 * padded, load(squares, at + 2 * padded) + c)
            store(squares, at + 3 * padded, load(squares, at + 3 * padded) + d)
