"""Weigh each glyph's shape together with the letters around it."""

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.kernels.compiled import kernel
from fieldwise.signals.language import ORDER, Language

_NEGLIGIBLE = 1e-9


def posteriors_in_context(likelihoods: Array, language: Language, spaces: bool = True) -> Array:
    """Each place's posterior over the language's symbols, given the whole line, under runs of three.

    With `spaces=False` the text has none, and the last column is left out of both likelihoods and posteriors.

    >>> from fieldwise.signals.language import english
    >>> smudged = np.where(english().encode("the quick fox")[:, None] == np.arange(27), 1.0, 0.0)
    >>> smudged[5] = 1.0
    >>> english().decode(posteriors_in_context(smudged, english()).argmax(axis=1))
    'the quick fox'
    """
    steps = np.exp(language.log_probs(3, spaces), dtype=np.float64)
    return _forward_backward(normalise(likelihoods[:, : len(steps)]), steps)


def surprises(codes: Array, language: Language) -> Array:
    """How unexpected each symbol of a text is after those before it, in nats."""
    padded = np.append(np.full(ORDER - 1, language.space), codes)
    return -language.log_probs()[tuple(np.lib.stride_tricks.sliding_window_view(padded, ORDER).T)]


@kernel
def _forward_backward(likelihoods: Array, steps: Array) -> Array:
    """The state is the last two symbols. States that have become negligible are skipped, which is nearly all."""
    length, n = likelihoods.shape
    forward = np.zeros((length + 1, n, n), np.float32)
    forward[0, n - 1, n - 1] = 1
    for t in range(length):
        ahead = np.zeros((n, n))
        for a in range(n):
            for b in range(n):
                if forward[t, a, b] > _NEGLIGIBLE:
                    for c in range(n):
                        ahead[b, c] += forward[t, a, b] * steps[a, b, c] * likelihoods[t, c]
        forward[t + 1] = ahead / ahead.sum()
    posteriors, backward = np.empty((length, n)), np.ones((n, n))
    for t in range(length - 1, -1, -1):
        joint = (forward[t + 1] * backward).sum(axis=0)
        posteriors[t] = joint / joint.sum()
        behind = np.zeros((n, n))
        for a in range(n):
            for b in range(n):
                if forward[t, a, b] > _NEGLIGIBLE:
                    for c in range(n):
                        behind[a, b] += steps[a, b, c] * likelihoods[t, c] * backward[b, c]
        backward = behind / behind.max()
    return posteriors
