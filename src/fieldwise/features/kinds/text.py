"""Columns of free text."""

import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import GAPS_AMONG_WORDS, is_gap, spelling
from fieldwise.features.column import Column
from fieldwise.features.encoders.ngrams import UNSPACED, Ngrams
from fieldwise.features.encoders.sentences import MINILM, SentenceEncoder
from fieldwise.features.ids import is_called_id
from fieldwise.features.kinds.items import Items
from fieldwise.features.scripts import is_written_in, scripts_of

NGRAMS = "ngrams"
_LATIN = re.compile("[\0-\u024f\u1e00-\u1eff]")
_WORD = rf"[{UNSPACED}]{{1,2}}|(?<!\S)\W{{0,2}}[^\W\d_][^\s\d_/@{UNSPACED}]*(?![^\s{UNSPACED}])"
_PERSONAL = re.compile(
    r"(?i)^\W*((full|first|last|sur|given|family|user|customer|client|patient|passenger|contact|person)[\W_]?)?name\W*$"
    r"|address|street|e-?mail$"
)
_NEW_SHARE = 0.25
_LEAST_WORDS, _SENTENCE_WORDS = 1.5, 4.5
_LOOKED_AT = 500


@dataclass(frozen=True)
class Text(Items):
    name: ClassVar[str] = "text"
    block: ClassVar[int] = 256
    unreadable: ClassVar[str] = "the text is in another script than the labelled ones"
    scripts: tuple[str, ...] | None = field(default=None, kw_only=True)
    """Those of the labelled texts, unless the encoder may carry a meaning over from one script to another."""

    @staticmethod
    def suits(column: Column) -> bool:
        """Whether the cells have several words, are no names, and would often be new as categories."""
        counts = column.counts
        if column.categorical or sum(count == 1 for count in counts.values()) <= _NEW_SHARE * counts.total():
            return False
        return _mean_words(column) > _LEAST_WORDS and not _are_names(column)

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Text":
        return cls(Ngrams.for_rows(len(column.cells)))

    def encoded_by(self, name: str | None, column: Column) -> "Text":
        """The default is a pretrained encoder, if its packages are installed. It knows only the Latin script."""
        name = name or os.environ.get("FIELDWISE_ENCODER")
        if not name and all(map(find_spec, MINILM.needs[1:])) and _is_latin(column):
            name = MINILM.name
        if not name or name == NGRAMS:
            encoder = self.encoder
        elif (encoder := MINILM if name == MINILM.name else SentenceEncoder.find(name)).digest != MINILM.digest:
            return replace(self, encoder=encoder)
        return replace(self, encoder=encoder, scripts=scripts_of(filter(None, map(self.item, column.distinct[0]))))

    def can_read(self, item: str) -> bool:
        return not self.scripts or is_written_in(item, self.scripts)

    def item(self, cell: Any) -> str | None:
        text = "" if is_gap(cell) else spelling(cell).encode(errors="replace").decode()
        return text if text and text.casefold() not in GAPS_AMONG_WORDS else None

    def digest(self, item: str) -> bytes:
        return hashlib.sha256(item.encode()).digest()

    def convert(self, column: Column) -> Any:
        cells, positions = column.distinct
        return pa.array(map(self.item, cells), pa.string()).take(positions)


def are_sentences(column: Column) -> bool:
    return _mean_words(column) >= _SENTENCE_WORDS


def _words(column: Column) -> list[list[str]]:
    cells = (cell for cell in column.distinct[0] if isinstance(cell, str))
    return [re.findall(_WORD, cell[:1000]) for cell in islice(cells, _LOOKED_AT)] or [[]]


def _mean_words(column: Column) -> float:
    return float(np.mean(list(map(len, _words(column)))))


def _are_names(column: Column) -> bool:
    """Whether these are a few words each, under a heading such as `name` or nearly all with a capital."""
    if are_sentences(column):
        return False
    words = [word for cell in _words(column) for word in cell]
    capitals = np.mean([word != word.lower() for word in words])
    return bool(_PERSONAL.search(column.name) or is_called_id(column) or capitals > 0.8)


def _is_latin(column: Column) -> bool:
    letters = "".join(word for cell in _words(column) for word in cell)
    return 2 * len(_LATIN.findall(letters)) >= len(letters)
