"""The writing systems of texts. Runs of characters, or an encoder of English, say nothing of a text in another one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

_LOOKED_AT = 300  # characters
_PLAIN_PART = 0.25  # of a text's letters


def scripts_of(texts: Iterable[str]) -> tuple[str, ...]:
    """Those that have a plain part in some text.

    >>> scripts_of(["a ticket", "Привет, Bob", "5 µm thick"])
    ('CYRILLIC', 'LATIN')
    """
    counts = map(_letters, texts)
    return tuple(sorted({name for own in counts for name, count in own.items() if count >= _PLAIN_PART * own.total()}))


def is_written_in(text: str, scripts: tuple[str, ...]) -> bool:
    """Whether a plain part of its letters are in these, or it has none."""
    if text.isascii() and "LATIN" in scripts:
        return True
    counts = _letters(text)
    return sum(counts[name] for name in scripts) >= _PLAIN_PART * counts.total()


def _letters(text: str) -> Counter[str]:
    return Counter(map(_script, filter(str.isalpha, unicodedata.normalize("NFKC", text[:_LOOKED_AT]))))


@cache
def _script(letter: str) -> str:
    """The first word of its Unicode name. Japanese mixes three in any sentence, so they count as one."""
    name = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name
