"""Name unlabelled clusters from the order they come in, as one breaks a substitution cipher."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel, map_blocks
from fieldwise.errors import InputError
from fieldwise.signals.language import MAX_LETTERS, Language, english
from fieldwise.signals.lexicon import Lexicon, lexicon, score_words

MAX_CLUSTERS = 500
UNKNOWN = "unknown"

_SEARCHED = 600  # symbols that the restarts see
_POLISHED = 5_000  # symbols that the last pass sees, besides the surroundings of rare ones
_ROUND, _AGREEING = 8, 5  # restarts between looks at whether enough of them agree
_STEPS, _HOT, _COLD = 12_000, 0.55, 0.22  # temperatures in nats, over the root of the text's length
_WORD_STEPS, _WORD_HOT, _WORD_WEIGHT = 3_000, 4.0, 1.5
_HOPELESS = 20.0  # a change that costs this many nats in runs of letters is not worth scoring as words


@dataclass(frozen=True)
class Naming:
    """The text that a sequence of clusters spells, and the letter that each cluster stands for.

    `gain` is how much better the language predicts the text than the clusters' own frequencies do, in nats a symbol.
    """

    text: str
    key: dict[Hashable, str]
    gain: float

    @property
    def readable(self) -> bool:
        """Whether the text looks like the language. Below about 50 letters a wrong text can, too."""
        return self.gain > 0

    def __str__(self) -> str:
        return self.text


class _Puzzle(NamedTuple):
    symbols: Array  # cluster numbers; the number `n_free` is the known space
    n_free: int
    n_names: int  # the letters, and the space too if a cluster may turn out to be it
    shared: bool
    spaced: bool
    runs: Array
    words: Lexicon


def decipher_clusters(
    clusters: Iterable[Hashable],
    language: Language | None = None,
    *,
    space: Hashable = None,
    shared: bool | None = None,
    restarts: int = 96,
    random_state: int | np.random.Generator | None = 0,
) -> Naming:
    """Find the letter that each cluster stands for, given only the sequence of clusters in reading order.

    Keys are annealed on the likelihood of runs of four letters. The vocabulary then settles the rare letters.

    Parameters
    ----------
    space : the cluster that separates words, None if there are no spaces, or "unknown" if some cluster is the space.
    shared : whether several clusters may stand for one letter. By default, only if they outnumber the letters.
    restarts : the most random starts. The search ends once several agree.

    Returns
    -------
    Naming : the text, and the letter of each cluster.

    References
    ----------
    Casey and Nagy (1968), An autonomous reading machine.

    Examples
    --------
    >>> text = "the rain had stopped before we reached the village and the children were already out in the street"
    >>> naming = decipher_clusters([7 * ord(letter) % 101 for letter in text], space=7 * ord(" ") % 101)
    >>> naming.text == text, naming.key[7 * ord("e") % 101]
    (True, 'e')
    """
    language = language or english()
    sequence = clusters.tolist() if isinstance(clusters, np.ndarray) else list(clusters)
    free = [cluster for cluster in dict.fromkeys(sequence) if space is None or cluster != space]
    n_names = len(language.letters) + (space == UNKNOWN)
    shared = len(free) > n_names if shared is None else shared
    if not free:
        raise InputError("There is nothing to decipher: the text has no letters.")
    if len(free) > (limit := MAX_CLUSTERS if shared else n_names):
        raise InputError(f"The text has {len(free):,} different symbols; the limit is {limit}.")

    numbers = {cluster: number for number, cluster in enumerate(free)}
    symbols = np.array([numbers.get(cluster, len(free)) for cluster in sequence])
    spaced = space is not None
    runs = language.log_probs(spaces=spaced)
    puzzle = _Puzzle(_excerpt(symbols, len(free)), len(free), n_names, shared, spaced, runs, lexicon(language))
    key = _solve(puzzle, language.space, max(restarts, 1), np.random.default_rng(random_state))

    seen = puzzle.symbols
    gain = (_score_runs(key[seen], runs, shared) + (0 if shared else _entropy(key[seen]))) / len(seen)
    return Naming(language.decode(key[symbols]), dict(zip(free, language.decode(key[:-1]), strict=True)), float(gain))


def _excerpt(symbols: Array, space: int) -> Array:
    """The start of a long text and the first few places of every symbol, with no space at the ends or doubled."""
    keep = np.arange(len(symbols)) < _POLISHED
    if not keep.all():
        for symbol in range(space):
            for place in np.flatnonzero(symbols == symbol)[:5]:
                keep[max(place - 12, 0) : place + 12] = True
    kept = symbols[keep]
    kept = kept[(kept != space) | np.append(False, kept[:-1] != space)]
    return kept[:-1] if kept[-1] == space else kept


def _solve(puzzle: _Puzzle, space: int, restarts: int, rng: np.random.Generator) -> Array:
    """The best key: a letter for each cluster, then the space."""
    size = max(1.0, puzzle.n_free / puzzle.n_names)
    start = puzzle._replace(symbols=puzzle.symbols[: int(_SEARCHED * size)])
    scale = np.sqrt(len(start.symbols))

    rngs, found = rng.spawn(restarts), list[tuple[float, Array]]()

    def attempt(which: slice) -> tuple[float, Array]:
        rng = rngs[len(found) + which.start]
        key = np.append(rng.permutation(max(puzzle.n_free, puzzle.n_names))[: puzzle.n_free] % puzzle.n_names, space)
        _anneal(start, key, _HOT * scale, _COLD * scale, int(_STEPS * size), 0.0, rng)
        return _anneal(start, key, _WORD_HOT, 1.0, int(_WORD_STEPS * size), _WORD_WEIGHT, rng), key

    while len(found) < restarts:
        found += map_blocks(attempt, min(_ROUND, restarts - len(found)), 1)
        key = max(found, key=lambda pair: pair[0])[1]
        if sum((other == key)[start.symbols].mean() > 0.9 for _, other in found) >= _AGREEING:
            break
    _anneal(puzzle, key, _WORD_HOT, 1.0, int(2 * _WORD_STEPS * size), _WORD_WEIGHT, rng)
    return key


@kernel
def _score_runs(text: Array, runs: Array, shared: bool) -> float:
    """The log probability of `text`. If clusters may share a letter, it is taken relative to the letters' frequencies.

    That adds the log probability of each cluster given its letter, up to a constant, so nothing is won by naming
    every cluster "e".
    """
    n = len(runs)
    a = b = c = n - 1  # the space, where the model has one
    total = 0.0
    for letter in text:
        total += runs[a, b, c, letter]
        a, b, c = b, c, letter
    return total + _entropy(text) if shared else total


@kernel
def _entropy(text: Array) -> float:
    counts, total = np.zeros(MAX_LETTERS + 1, np.intp), 0.0
    for letter in text:
        counts[letter] += 1
    for count in counts:
        if count:
            total -= count * np.log(count / len(text))
    return total


@kernel
def _copy(source: Array, target: Array) -> None:
    """`target[:] = source`, which takes seconds longer to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _anneal(
    puzzle: _Puzzle, key: Array, hot: float, cold: float, steps: int, word_weight: float, rng: np.random.Generator
) -> float:
    """Improve `key` in place by swapping two letters or renaming one cluster, and return its score."""
    symbols, n_free, n_names, shared, spaced, runs, words = puzzle
    current, trial, text = key.copy(), key.copy(), symbols.copy()
    best = score = run_score = -np.inf
    for step in range(steps):
        _copy(current, trial)
        if step:
            cluster, new = int(rng.random() * n_free), int(rng.random() * n_names)
            old = current[cluster]
            if not shared or rng.random() < 0.3:
                for other in range(n_free):
                    trial[other] = new if current[other] == old else old if current[other] == new else current[other]
            trial[cluster] = new
        for place in range(len(symbols)):
            text[place] = trial[symbols[place]]
        trial_score = trial_runs = _score_runs(text, runs, shared)
        if word_weight:
            if trial_runs < run_score - _HOPELESS:
                continue
            trial_score += word_weight * (score_words(text, spaced, words) + (_entropy(text) if shared else 0.0))
        if trial_score >= score + (hot + (cold - hot) * step / steps) * np.log(1 - rng.random()):
            _copy(trial, current)
            score, run_score = trial_score, trial_runs
            if score > best:
                _copy(current, key)
                best = score
    return best
