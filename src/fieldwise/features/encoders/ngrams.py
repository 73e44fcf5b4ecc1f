"""Texts as their words and the runs of letters in them. This needs no download."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array


@dataclass(frozen=True)
class Ngrams:
    """The hashing trick (Weinberger et al., 2009) on words, pairs of words, and runs of three to five characters."""

    width: int = 1024

    @property
    def identity(self) -> str:
        return repr(self)

    def encode(self, items: Sequence[str]) -> Array:
        from sklearn.preprocessing import normalize

        return normalize(
            normalize(self._counts(items, "word", (1, 2))) + normalize(self._counts(items, "char_wb", (3, 5)))
        )

    def _counts(self, texts: Sequence[str], analyzer: str, sizes: tuple[int, int]) -> Any:
        from sklearn.feature_extraction.text import HashingVectorizer

        counts = HashingVectorizer(analyzer=analyzer, ngram_range=sizes, n_features=self.width, norm=None)
        return np.arcsinh(counts.transform(texts).toarray())

    def __str__(self) -> str:
        return "word and character n-grams"
