"""Break a substitution cipher as people write it down: with punctuation, in blocks of five, or in numbers."""

import re
import unicodedata
from dataclasses import replace
from itertools import groupby
from statistics import median_low

from fieldwise.core.inputs.settings import require_choice
from fieldwise.signals.language import LATIN, Language, english
from fieldwise.signals.naming import UNKNOWN, Naming, decipher_clusters

SPACES = ("auto", "kept", "removed", "enciphered")
_LONGEST_TYPICAL_WORD = 14
_IN_WORDS = "'\u2019\u00ad\u200b"


def decipher(
    ciphertext: str, language: Language | None = None, *, spaces: str = "auto", random_state: int | None = 0
) -> Naming:
    """Find the plain text of a substitution cipher, and keep its case, punctuation and layout.

    The cipher's symbols are its letters. If it is not mostly letters they are its numbers, where those stand
    apart, or else all its visible characters.

    Parameters
    ----------
    language : that of the plain text. By default, English.
    spaces : whether its spaces were "kept", "removed" or "enciphered" like a letter. "auto" tells the first two apart.

    Returns
    -------
    Naming : the plain text, the key, and whether the text reads like the language.

    Examples
    --------
    >>> print(decipher("Zit zkqof vql sqzt, qfr fgwgrn gf zit hsqzygkd egxsr ztss xl viqz iqr iqhhtftr."))
    The train was late, and nobody on the platform could tell us what had happened.
    """
    require_choice("spaces", spaces, SPACES)
    language = language or english()
    pieces, symbols = _split(unicodedata.normalize("NFC", ciphertext), language.letters, spaces == "enciphered")
    sequence = [symbol or "" for piece, symbol in zip(pieces, symbols, strict=True) if symbol or piece not in _IN_WORDS]
    if spaces == "auto":
        spaces = "kept" if _has_words(sequence) else "removed"
    if spaces != "kept":
        sequence = list(filter(None, sequence))
    space = {"kept": "", "removed": None, "enciphered": UNKNOWN}[spaces]
    naming = decipher_clusters(sequence, language, space=space, random_state=random_state)

    def plain(piece: str, symbol: str | None) -> str:
        return piece if symbol is None else naming.key[symbol].upper() if piece != symbol else naming.key[symbol]

    return replace(naming, text="".join(map(plain, pieces, symbols)))


def _split(text: str, letters: str, space_is_symbol: bool) -> tuple[list[str], list[str | None]]:
    """The text in pieces, and the cipher symbol of each piece, or None for one that stands for itself."""
    visible = "".join(text.split())
    if 3 * sum(map(str.isalpha, visible)) >= 2 * len(visible):
        found = [c.lower() for c in visible if c.isalpha()]
        used = set(found)
        if sum(c in LATIN for c in found) >= 0.8 * len(found):
            used &= set(LATIN + letters)  # a cipher over a to z lets other letters through
        return list(text), [c.lower() if c.lower() in used or (space_is_symbol and c == " ") else None for c in text]
    numbers = re.findall(r"\d+", text)
    if numbers and max(map(len, numbers)) <= 3 and not re.search(r"[^\d\s,./;|-]", text):
        return _split_numbers(text)
    return list(text), [c if not c.isspace() or (space_is_symbol and c == " ") else None for c in text]


def _split_numbers(text: str) -> tuple[list[str], list[str | None]]:
    """The commonest separator parts letters, and is dropped. Any other parts words."""
    parts = re.split(r"(\d+)", text)
    between = parts[2:-1:2]
    usual = max(dict.fromkeys(between), key=between.count, default="")
    pieces = [part if part.isdigit() else "\n" if "\n" in part else " " for part in parts if part not in (usual, "")]
    return pieces, [piece if piece.isdigit() else None for piece in pieces]


def _has_words(sequence: list[str]) -> bool:
    """Whether the separators part words, rather than lines or blocks of equal length."""
    lengths = [len(list(word)) for is_word, word in groupby(sequence, bool) if is_word][:-1]
    if not lengths:
        return False
    typical = median_low(lengths)
    in_blocks = len(lengths) >= 4 and lengths.count(typical) >= 0.8 * len(lengths)
    return typical <= _LONGEST_TYPICAL_WORD and not in_blocks
