"""Columns of free text."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import MISSING_AMONG_WORDS, is_missing, spelling
from fieldwise.features.column import Column
from fieldwise.features.encoders.ngrams import UNSPACED, Ngrams
from fieldwise.features.encoders.sentences import MINILM, MULTILINGUAL, MULTILINGUAL_LANGUAGES, SentenceEncoder
from fieldwise.features.ids import is_called_id
from fieldwise.features.kinds.items import Items
from fieldwise.features.languages import is_written_in, other_language, scripts_of, translated_languages
from fieldwise.features.listening import LISTENER

NGRAMS = "ngrams"
_READ = ("scripts", "languages")
_WORD = rf"[{UNSPACED}]{{1,2}}|(?<!\S)\W{{0,2}}[^\W\d_][^\s\d_/@{UNSPACED}]*(?![^\s{UNSPACED}])"
_PERSONAL = re.compile(
    r"(?i)^\W*((full|first|last|sur|given|family|user|customer|client|patient|passenger|contact|person)[\W_]?)?name\W*$"
    r"|address|street|e-?mail$"
)
_NEW_SHARE, _FOREIGN_SHARE = 0.25, 0.05
_LEAST_WORDS, _SENTENCE_WORDS = 1.5, 4.5
_LOOKED_AT = 500


@dataclass(frozen=True)
class Text(Items):
    name: ClassVar[str] = "text"
    block: ClassVar[int] = 256
    unreadable: ClassVar[str] = "the text is in another language or script than the labelled ones"
    scripts: tuple[str, ...] | None = field(default=None, kw_only=True)
    languages: tuple[str, ...] | None = field(default=None, kw_only=True)
    """Those that it reads besides English: the labelled texts', and any that the encoder translates. None is all."""
    remarks: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    """Why the encoder was chosen. A file holds them among the columns' notes."""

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

    def encoded_by(self, name: str | None, column: Column, field: Column | None) -> "Text":
        name, texts, chosen = name or os.environ.get("FIELDWISE_ENCODER"), self._texts(column), self
        if not name:
            chosen = self._with_default(column.name, texts, self._texts(field) if field else [])
        elif name != NGRAMS:
            defaults = {each.name: each for each in [MINILM, *[MULTILINGUAL] * MULTILINGUAL.is_installed]}
            chosen = replace(self, encoder=defaults.get(name) or SentenceEncoder.find(name))
        return chosen._reading(scripts_of(texts), set(filter(None, map(other_language, texts))))

    def following(self, earlier: "Text") -> "Text":
        same = earlier.encoder.identity == self.encoder.identity
        scripts, languages = ({*(getattr(self, name) or ()), *(getattr(earlier, name) or ())} for name in _READ)
        return (self if same else replace(self, encoder=earlier.encoder, remarks=()))._reading(scripts, languages)

    def _with_default(self, name: str, labelled: list[str], field: list[str]) -> "Text":
        """The English encoder, unless a fair share of the labelled texts or of the field's are in other languages."""
        is_latin = 2 * sum(is_written_in(text, ["LATIN"]) for text in labelled) >= len(labelled)
        encoder = MINILM if is_latin and MINILM.is_installed else self.encoder
        if not (languages := _common_languages(labelled) + _common_languages(field)):
            return replace(self, encoder=encoder)
        is_known = 2 * sum(languages[each] for each in MULTILINGUAL_LANGUAGES) >= languages.total()
        encoder = MULTILINGUAL if is_known and MULTILINGUAL.is_installed else encoder
        codes = ", ".join(code for code, _ in languages.most_common(3))
        remark = f"{name!r} has texts in other languages than English ({codes}), and is read by {encoder}."
        if is_known and encoder is not MULTILINGUAL:
            LISTENER.get().note(f"{remark} To read them well: pip install 'fieldwise[{MULTILINGUAL.needs[0]}]'")
        return replace(self, encoder=encoder, remarks=(remark,))

    def _reading(self, scripts: set[str], languages: set[str]) -> "Text":
        """With these, and those that its encoder translates into English."""
        encoder = self.encoder
        translated: Sequence[str] | None = ()
        if encoder == MULTILINGUAL:
            translated = MULTILINGUAL_LANGUAGES
        elif isinstance(encoder, SentenceEncoder) and not encoder.is_default:
            translated = translated_languages(Text(encoder).encode)
        if translated is None:
            return replace(self, scripts=None, languages=None)
        scripts_read = None if translated else tuple(sorted(scripts))
        return replace(self, scripts=scripts_read, languages=tuple(sorted({*languages, *translated})))

    def _texts(self, column: Column) -> list[str]:
        return list(filter(None, map(self.item, column.distinct[0])))

    def notes(self, column: Column) -> tuple[str, ...]:
        return self.remarks

    def can_read(self, item: str) -> bool:
        if self.scripts and not is_written_in(item, self.scripts):
            return False
        return self.languages is None or not other_language(item, self.languages)

    def encoded(self, items: Sequence[str]) -> Array:
        return self.encoder.encode_whole(items) if isinstance(self.encoder, SentenceEncoder) else super().encoded(items)

    def item(self, cell: Any) -> str | None:
        text = "" if is_missing(cell) else spelling(cell).encode(errors="replace").decode()
        return text if text and text.casefold() not in MISSING_AMONG_WORDS else None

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


def _common_languages(texts: list[str]) -> Counter[str]:
    """How many of a sample are in each language but English. None if a change of encoder would not pay."""
    sample = texts[:: 1 + len(texts) // _LOOKED_AT]
    counts = Counter(filter(None, map(other_language, sample)))
    is_common = counts.total() >= max(_FOREIGN_SHARE * len(sample), min(3, len(sample) / 2))
    return counts if is_common else Counter()
