"""What a written language looks like: which letters follow which, and which words it has."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fieldwise import storage
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError

ORDER = 4
LATIN = "abcdefghijklmnopqrstuvwxyz"
MAX_LETTERS = 48
MIN_CORPUS_LETTERS = 1_000
ENGLISH_PATH = Path(__file__).with_name("english.fieldwise")

_RAREST_LETTER = 2e-4
_DISCOUNT = 0.85
_APOSTROPHES = "'\u2019"


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """How often each run of `ORDER` symbols occurs. Only the runs that do are kept, as steps between their numbers."""

    n_symbols: int
    steps: Array
    counts: Array

    @classmethod
    def count(cls, codes: Array, n_symbols: int) -> "Runs":
        windows = np.lib.stride_tricks.sliding_window_view(codes, ORDER)
        numbers, counts = np.unique(np.ravel_multi_index(tuple(windows.T), (n_symbols,) * ORDER), return_counts=True)
        # Column-major bytes put the high bytes, nearly all zero, side by side, which halves the saved file.
        steps, tallies = (
            np.asfortranarray(values.astype("<u4").view(np.uint8).reshape(-1, 4))
            for values in (np.diff(numbers, prepend=0), counts)
        )
        return cls(n_symbols, steps, tallies)

    def table(self, order: int) -> Array:
        """The counts of runs of `order` symbols, with one axis a symbol."""
        steps, counts = (np.ascontiguousarray(values).view("<u4").ravel() for values in (self.steps, self.counts))
        table = np.zeros(self.n_symbols**ORDER)
        table[np.cumsum(steps)] = counts
        return table.reshape(-1, *(self.n_symbols,) * order).sum(axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Language:
    """A character model of a language, with its vocabulary.

    Symbols are numbered in the order of `letters`, and the space comes last. Case, accents outside the alphabet
    and apostrophes are dropped, and any run of other characters counts as one space.

    >>> language = english()
    >>> language.decode(language.encode("Don't go, Zoë!"))
    'dont go zoe'
    >>> q, u = language.encode("qu")
    >>> bool(np.exp(language.log_probs(2)[q, u]) > 0.95)
    True
    """

    letters: str
    spaced: Runs
    unspaced: Runs
    vocabulary: str
    word_counts: Array

    @classmethod
    def learn(cls, corpus: str, letters: str | None = None, min_word_count: int = 1) -> "Language":
        """Learn from running text. The alphabet is taken from the corpus unless `letters` gives it."""
        letters = letters or _alphabet(corpus)
        if len(letters) > MAX_LETTERS:
            raise InputError(f"The corpus has {len(letters)} letters in its alphabet; the limit is {MAX_LETTERS}.")
        text = _simplify(corpus, letters)
        codes = _codes(text, letters)
        unspaced = codes[codes < len(letters)]
        if len(unspaced) < MIN_CORPUS_LETTERS:
            raise InputError(
                f"The corpus has {len(unspaced)} letters. Give at least {MIN_CORPUS_LETTERS:,}; a whole book is better."
            )
        words = sorted(pair for pair in Counter(text.split()).items() if pair[1] >= min_word_count)
        return cls(
            letters,
            Runs.count(codes, len(letters) + 1),
            Runs.count(unspaced, len(letters)),
            " ".join(word for word, _ in words),
            np.array([count for _, count in words], dtype=np.uint32),
        )

    @property
    def space(self) -> int:
        """The number of the space."""
        return len(self.letters)

    def encode(self, text: str) -> Array:
        """The symbol numbers of `text`, with no space at either end."""
        return _codes(_simplify(text, self.letters), self.letters)

    def decode(self, codes: Array) -> str:
        """The text that these symbol numbers spell."""
        return "".join(np.array([*self.letters, " "])[codes])

    def log_probs(self, order: int = ORDER, spaces: bool = True) -> Array:
        """The log probability of a symbol (last axis) after the `order - 1` before it, smoothed by Kneser and Ney.

        With `spaces=False` it is the model of text whose spaces were taken out.
        """
        if not 1 <= order <= ORDER:
            raise InputError(f"The order must be from 1 to {ORDER}, not {order}.")
        if (order, spaces) not in self._tables:
            counts = (self.spaced if spaces else self.unspaced).table(order)
            self._tables[order, spaces] = table = np.log(_smooth(counts)).astype(np.float32)
            table.flags.writeable = False
        return self._tables[order, spaces]

    def spelling_log_probs(self) -> Array:
        """Like `log_probs`, for a word that was never seen: it follows spaces only, and each known word counts once."""
        gap = " " * (ORDER - 1)
        codes = _codes(gap + self.vocabulary.replace(" ", gap) + " ", self.letters)
        counts = Runs.count(codes, self.space + 1).table(ORDER)
        counts[..., self.space, self.space] = 0
        return np.log(_smooth(counts)).astype(np.float32)

    @cached_property
    def _tables(self) -> dict[tuple[int, bool], Array]:
        return {}

    def __repr__(self) -> str:
        return f"Language(letters={self.letters!r}, {len(self.word_counts):,} words)"


BINDING = storage.Binding({"language": Language, "runs": Runs})


@cache
def english() -> Language:
    """The English model that ships with fieldwise.

    It was counted from public-domain text: Jane Austen's six novels, Herman Melville's Moby-Dick, and the
    State of the Union addresses of 1901 to 2020.
    """
    return storage.load(ENGLISH_PATH, "language", BINDING.build)


def _smooth(counts: Array) -> Array:
    """Take a little from each count, and share it out by the number of contexts that each shorter run ends."""
    if counts.ndim == 1:
        return (counts + 0.5) / (counts + 0.5).sum()
    kept = np.maximum(counts - _DISCOUNT, 0)
    total = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return (kept + (total - kept.sum(axis=-1, keepdims=True)) * _smooth((counts > 0).sum(axis=0))) / total


def _alphabet(corpus: str) -> str:
    counts = Counter(unicodedata.normalize("NFC", corpus).casefold())
    letters = Counter({letter: count for letter, count in counts.items() if letter.isalpha()})
    found = {letter for letter, count in letters.items() if count >= _RAREST_LETTER * letters.total()}
    if 2 * len(found.intersection(LATIN)) >= len(LATIN):
        found.update(LATIN)
    return "".join(sorted(found))


def _simplify(text: str, letters: str) -> str:
    def plain(character: str) -> str:
        if character in _APOSTROPHES or unicodedata.category(character) in ("Mn", "Cf"):
            return ""
        bare = character if character in letters else unicodedata.normalize("NFD", character)[0]
        return bare if bare in letters else " "

    text = unicodedata.normalize("NFC", text).casefold()
    return re.sub(" +", " ", text.translate({ord(character): plain(character) for character in set(text)})).strip()


def _codes(simple: str, letters: str) -> Array:
    numbered = simple.translate({ord(letter): code for code, letter in enumerate(letters + " ")})
    return np.frombuffer(numbered.encode("latin-1"), dtype=np.uint8).astype(np.intp)
