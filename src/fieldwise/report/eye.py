"""Eye diagrams: many short stretches of a signal laid over one another."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fieldwise.core.arrays import Array

_MOST_TRACES = 1500
_REACH = 4  # samples to either side that shape a trace


def eye_diagrams(received: Array, equalized: Array) -> Figure:
    """Draw a signal before and after equalization. The gaps in the middle are the room between the levels.

    There is one sample a symbol, so only the middle and the edges are measured. The curves between them are
    those of raised-cosine pulses.
    """
    figure = Figure(figsize=(8.4, 4.6), layout="constrained")
    for axes, signal, title in zip(figure.subplots(1, 2), (received, equalized), ("Before", "After"), strict=True):
        _draw(axes, signal)
        axes.set(title=title, xlabel="time, in symbols", xticks=[-1, 0, 1], xlim=(-1, 1))
    figure.axes[0].set_ylabel("amplitude")
    return figure


def _draw(axes: Axes, signal: Array) -> None:
    stretches = np.lib.stride_tricks.sliding_window_view(np.pad(signal, _REACH, mode="mean"), 2 * _REACH + 1)
    chosen = stretches[:: -(-len(stretches) // _MOST_TRACES)]
    time = np.linspace(-1, 1, 41)
    lag = 2 * (time[:, None] - np.arange(-_REACH, _REACH + 1))
    pulses = np.sinc(lag) + (np.sinc(lag - 1) + np.sinc(lag + 1)) / 2
    axes.plot(time, pulses @ chosen.T, color="tab:blue", linewidth=0.4, alpha=float(np.clip(150 / len(chosen), 0, 0.8)))
