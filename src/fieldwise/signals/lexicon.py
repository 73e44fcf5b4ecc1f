"""How likely a string of letters is as a string of words."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel
from fieldwise.signals.language import Language

_LONGEST_NEW_WORD = 14
_FEWEST_NEW_WORDS = 0.05


class Lexicon(NamedTuple):
    """The vocabulary as a tree of letters, and a model of spelling for the words that it lacks."""

    children: Array  # [node, letter] -> node. Node 1 is the root, and node 0 a dead end.
    log_probs: Array  # of the word that ends at each node
    spelling: Array  # log probability of a symbol after three others, with each word counted once
    log_new: float  # log probability that a word is not in the vocabulary


@lru_cache(maxsize=2)
def lexicon(language: Language) -> Lexicon:
    """Arrange the words of `language` for `score_words`."""
    codes = np.append(language.encode(language.vocabulary), language.space)
    children, ends = _grow_tree(codes, language.space)
    counts = language.word_counts
    new = float(np.clip((counts == 1).sum() / counts.sum(), _FEWEST_NEW_WORDS, 0.5))  # after Good and Turing
    log_probs = np.full(len(children), -np.inf)
    log_probs[ends] = np.log((1 - new) * counts / counts.sum())
    return Lexicon(children, log_probs, language.spelling_log_probs(), float(np.log(new)))


@kernel
def _grow_tree(codes: Array, space: int) -> tuple[Array, Array]:
    children = np.zeros((len(codes) + 2, space), np.int32)
    ends = []
    node, size = 1, 2
    for code in codes:
        if code == space:
            ends.append(node)
            node = 1
            continue
        if children[node, code] == 0:
            children[node, code] = size
            size += 1
        node = children[node, code]
    return children[:size].copy(), np.array(ends)


@kernel
def score_words(text: Array, spaced: bool, words: Lexicon) -> float:
    """The log probability of `text` as words: those between its spaces or, if it has none, those of its best split."""
    children, log_probs, spelling, log_new = words
    space, n = children.shape[1], len(text)
    best = np.full(n + 2, -np.inf)
    best[0] = 0.0
    for start in range(n):
        if best[start] == -np.inf:
            continue
        if text[start] == space:
            best[start + 1] = best[start] + log_new + spelling[space, space, space, space]
            continue
        node, spelled = 1, log_new
        a = b = c = space
        for end in range(start + 1, n + 1):
            letter = text[end - 1]
            node = children[node, letter]
            spelled += spelling[a, b, c, letter]
            a, b, c = b, c, letter
            if spaced and end < n and text[end] != space:
                continue
            word = max(log_probs[node], spelled + spelling[a, b, c, space])
            if spaced:
                best[min(end + 1, n)] = best[start] + word
                break
            best[end] = max(best[end], best[start] + word)
            if node == 0 and end - start >= _LONGEST_NEW_WORD:
                break
    return best[n]
