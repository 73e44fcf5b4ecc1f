"""Texts as their words and the runs of letters in them. This needs no download."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fieldwise.core.arrays import Array

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_MOST_VALUES = 2**26
_WORD, _PAIR = rf"[{UNSPACED}]|[^\W{UNSPACED}]+", rf"(?=([{UNSPACED}]{{2}}))"  # slow to compile, so left until needed


@dataclass(frozen=True)
class Ngrams:
    """Which words and which runs of four characters occur, by the hashing trick (Weinberger et al., 2009)."""

    width: int = 4096

    @classmethod
    def for_rows(cls, n_rows: int) -> "Ngrams":
        """Narrower where the vectors of so many labelled rows would fill the memory."""
        return cls(next((width for width in (4096, 2048, 1024) if width * n_rows <= _MOST_VALUES), 512))

    @property
    def identity(self) -> str:
        return repr(self)

    def encode(self, items: Sequence[str]) -> Array:
        from sklearn.feature_extraction.text import HashingVectorizer
        from sklearn.preprocessing import normalize

        shared = {"n_features": self.width, "binary": True, "norm": None, "alternate_sign": False}
        words = HashingVectorizer(tokenizer=_words, token_pattern=None, **shared)
        runs = HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), **shared)
        return normalize(words.transform(items) + runs.transform(items)).toarray()

    def __str__(self) -> str:
        return "word and character n-grams"


def _words(text: str) -> list[str]:
    """Where no spaces part the words, single characters and their pairs stand in for them."""
    return re.findall(_WORD, text) + re.findall(_PAIR, text)
