"""Texts as their words and the runs of letters in them. This needs no download."""

from collections.abc import Sequence
from dataclasses import dataclass

from fieldwise.core.arrays import Array


@dataclass(frozen=True)
class Ngrams:
    """Which words and which runs of four characters occur, by the hashing trick (Weinberger et al., 2009)."""

    width: int = 4096

    @property
    def identity(self) -> str:
        return repr(self)

    def encode(self, items: Sequence[str]) -> Array:
        from sklearn.feature_extraction.text import HashingVectorizer
        from sklearn.preprocessing import normalize

        shared = {"n_features": self.width, "binary": True, "norm": None, "alternate_sign": False}
        words = HashingVectorizer(token_pattern=r"\w+", **shared)
        runs = HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), **shared)
        return normalize(words.transform(items) + runs.transform(items)).toarray()

    def __str__(self) -> str:
        return "word and character n-grams"
