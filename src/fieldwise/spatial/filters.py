"""Means over a pixel's neighbours that stop at edges: the edge-avoiding à-trous filter of Dammertz et al. (2010).

Each step averages a pixel with the two that lie that far to its sides, and then with those above and below. So a
result depends on no pixel beyond the sum of the steps, and windows with that margin join without seams.
"""

from collections.abc import Sequence

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel

_LEAST_LOG_WEIGHT = -30.0  # smaller weights would underflow, which is slow


class Neighbours:
    """How much a window's pixels count for each other: exp(-squared distance) in the `guide`, if there is one."""

    def __init__(self, valid: Array, guide: Array | None = None) -> None:
        self._valid, self._width = valid.ravel(), valid.shape[1]
        self._guide = np.empty((0, valid.size), np.float32) if guide is None else guide.reshape(len(guide), -1)
        self._weights: dict[tuple[int, bool], Array] = {}

    def mean(self, layers: Array, steps: Sequence[int]) -> Array:
        """Filter layers by rows by columns. Pixels that are not valid must be finite, and do not count."""
        means = np.array(layers, np.float32, order="C")
        passes = [(step * self._width if down else step, self._of(step, down)) for step in steps for down in (0, 1)]
        spare = np.empty(self._valid.size, np.float32)
        for layer in means.reshape(len(means), -1):
            for (along, across), (down, upright) in zip(passes[::2], passes[1::2], strict=True):
                _average(layer, across, along, spare)
                _average(spare, upright, down, layer)
        return means

    def _of(self, step: int, down: int) -> Array:
        """Three rows: the shares in each pixel's mean of the pixel before it, of itself, and of the one after it."""
        if (key := (step, bool(down))) not in self._weights:
            offset, shares = step * self._width if down else step, np.empty((3, self._valid.size), np.float32)
            _log_weights(self._guide, offset, links := shares[2])
            np.exp(links, out=links)
            links[-offset:] = 0
            if not down:
                links.reshape(-1, self._width)[:, -step:] = 0
            _share_out(self._valid, offset, shares)
            self._weights[key] = shares
        return self._weights[key]


@kernel
def _log_weights(guide: Array, offset: int, logs: Array) -> None:
    logs[:] = 0
    for layer in guide:
        ahead = layer[offset:]
        for i in range(len(ahead)):
            logs[i] -= (ahead[i] - layer[i]) ** 2
    for i in range(len(logs)):
        logs[i] = max(logs[i], np.float32(_LEAST_LOG_WEIGHT))


@kernel
def _share_out(valid: Array, offset: int, shares: Array) -> None:
    """From each pixel's link to the one after it, in the last row."""
    before, own, after, later, ahead = shares[0], shares[1], shares[2], shares[0, offset:], valid[offset:]
    before[:offset] = 0
    for i in range(len(ahead)):
        after[i] = later[i] = after[i] * np.float32(valid[i] & ahead[i])
    for i in range(len(own)):
        own[i] = np.float32(1) / (np.float32(1) + before[i] + after[i])
        before[i] *= own[i]
        after[i] *= own[i]


@kernel
def _average(cells: Array, shares: Array, offset: int, means: Array) -> None:
    before, own, after = shares[0, offset:], shares[1], shares[2]
    ahead, later = cells[offset:], means[offset:]
    for i in range(len(cells)):
        means[i] = own[i] * cells[i]
    for i in range(len(ahead)):
        means[i] += after[i] * ahead[i]
    for i in range(len(ahead)):
        later[i] += before[i] * cells[i]
