"""The International Morse alphabet, and the roles that a mark or a space can play in it."""

import re
from collections.abc import Iterable
from typing import cast

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError

_TABLE = """
    A .-      B -...    C -.-.    D -..     E .       F ..-.    G --.     H ....    I ..      J .---
    K -.-     L .-..    M --      N -.      O ---     P .--.    Q --.-    R .-.     S ...     T -
    U ..-     V ...-    W .--     X -..-    Y -.--    Z --..
    0 -----   1 .----   2 ..---   3 ...--   4 ....-   5 .....   6 -....   7 --...   8 ---..   9 ----.
    . .-.-.-  , --..--  ? ..--..  / -..-.   = -...-   + .-.-.   - -....-  ' .----.  ( -.--.   ) -.--.-
    : ---...  ; -.-.-.  " .-..-.  @ .--.-.  ! -.-.--  _ ..--.-  $ ...-..-
    É ..-..   Ä .-.-    Ö ---.    Ü ..--    Ñ --.--
    <AS> .-...   <BK> -...-.-   <HH> ........   <KA> -.-.-   <SK> ...-.-   <SN> ...-.   <SOS> ...---...
""".split()  # noqa: SIM905
CODES = dict(zip(_TABLE[::2], _TABLE[1::2], strict=True))
UNKNOWN = "*"
_CHARACTERS = {pattern: character for character, pattern in CODES.items()}

# The five regular roles, and their lengths in units at standard timing. They are NumPy integers because Numba
# compiles a function anew for each Python constant that it is called with.
DOT, DASH, GAP, LETTER_GAP, WORD_GAP = cast("list[int]", np.arange(5))
STANDARD = np.array([1.0, 3.0, 1.0, 3.0, 7.0])
# A long silence; a space that hides a dot in the middle, at the end or at the start of a letter; and a fault.
PAUSE, LOST_INSIDE, LOST_LAST, LOST_FIRST, IGNORED = cast("list[int]", np.arange(5, 10))
_WRITTEN = (".", "-", "", " ", "/", "/", ".", ". ", " .", "")

UNIT_MS_AT_ONE_WPM = 1200.0


def spell(roles: Iterable[int]) -> str:
    """The text that a run of roles spells. A pattern that is no character becomes `*`.

    >>> spell([DOT, GAP, DASH, LETTER_GAP, DASH, WORD_GAP, DOT])
    'AT E'
    """
    words = "".join(_WRITTEN[role] for role in roles).split("/")
    spelt = ("".join(_CHARACTERS.get(pattern, UNKNOWN) for pattern in word.split()) for word in words)
    return " ".join(word for word in spelt if word)


def roles_of(text: str) -> Array:
    """The role of each mark and space in `text`, from its first mark to its last."""
    roles: list[int] = []
    for word in text.upper().split():
        for character in re.findall(r"<\w+>|.", word):
            if character not in CODES:
                raise InputError(f"Morse has no code for {character!r}.")
            for mark in CODES[character]:
                roles += [DOT if mark == "." else DASH, GAP]
            roles[-1] = LETTER_GAP
        roles[-1] = WORD_GAP
    return np.array(roles[:-1], dtype=np.intp)


def character_error(truth: str, text: str, anywhere: bool = False) -> float:
    """Edit distance over the true length, spaces aside, and at most 1.

    With `anywhere` the truth is only an excerpt, and the stretch of `text` that matches it best is scored.

    >>> character_error("PARIS", "PA RTS"), character_error("PARIS", "IN PARIS NOW", anywhere=True)
    (0.2, 0.0)
    """
    wanted, found = (np.array([ord(each) for each in "".join(side.upper().split())]) for side in (truth, text))
    ramp = np.arange(len(found) + 1)
    row = 0 * ramp if anywhere else ramp
    for character in wanted:
        row = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (found != character))]
        row = np.minimum.accumulate(row - ramp) + ramp
    return min(1.0, float(row.min() if anywhere else row[-1]) / max(len(wanted), 1))
