"""Which characters to expect next, as one finite-state machine over three kinds of word.

A word is plain (call signs, numbers, cipher groups: any character is as likely as another), a radio abbreviation,
or a word of the language. The decoder weighs all three for every word, so language helps only where it fits.
"""

from functools import lru_cache

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.signals.language import Language
from fieldwise.signals.morse.code import CODES, UNKNOWN

SYMBOLS = [*CODES, UNKNOWN]
# Three more symbols end a word, one for each kind of word that may follow.
FIRST_SPACE, N_KINDS = len(SYMBOLS), 3
_NEXT_KIND = np.array([[0.8, 0.1, 0.1], [0.25, 0.5, 0.25], [0.04, 0.04, 0.92]])  # plain, radio, language
_ORDER = 4
_SURPRISE = 0.03  # the share of a language's characters that are drawn as plain ones

_RADIO_WORDS = """
    CQ DE K KN BK R = + ( ? <SK> <AS> <BK> <KA> <SOS> SOS 73 88 599 589 579 569 559 449 5NN TU TNX TKS FB OM YL XYL
    UR RST ES HR HW HW? CPY AGN AGN? PSE FER GM GA GE GN GL GB GUD DR DX OP NAME QTH QRZ QRZ? QSL QSO QSB QRM QRN QRP
    QRL QRL? QRS QRT QRV QSY QST RIG ANT PWR WX TEMP VY ABT CUL CUAGN HPE NR NW SRI RPT RPRT SIG SIGS TEST VVV CW HI
    OK WID WKD CFM BTU POTA SOTA
""".split()  # noqa: SIM905


@lru_cache(maxsize=2)
def context_of(language: Language | None) -> tuple[Array, Array]:
    """The machine for a language, or for plain words alone.

    For each state and symbol: the symbol's log probability, and the state that follows. State 0 ends a word.
    """
    parts = [_plain()] if language is None else [_plain(), _radio(), _words(language)]
    offsets = np.cumsum([0, *(len(probs) for probs, _, _ in parts)])
    starts = np.zeros(N_KINDS, dtype=np.intp)
    starts[: len(parts)] = offsets[:-1] + [start for _, _, start in parts]
    next_kind = np.eye(N_KINDS) if language is None else _NEXT_KIND
    probs = np.vstack([np.c_[p[:, :-1], p[:, -1:] * next_kind[kind]] for kind, (p, _, _) in enumerate(parts)])
    following = np.vstack(
        [np.c_[after + offsets[kind], np.tile(starts, (len(after), 1))] for kind, (_, after, _) in enumerate(parts)]
    )
    return np.log(probs + 1e-30).astype(np.float32), following.astype(np.int32)


# Each part gives its probabilities (with one last column for the space), its next states, and its first state.
_Part = tuple[Array, Array, int]


def _plain_shares() -> Array:
    def weight(symbol: str) -> float:
        if symbol.isascii() and symbol.isalnum():
            return 1.0
        return 0.3 if symbol in ".,?/=" else 0.003 if symbol == UNKNOWN else 0.02

    return normalise(np.array([weight(symbol) for symbol in SYMBOLS]))


def _plain() -> _Part:
    """Its state is the word's length so far, up to two: few words end after one character."""
    ends = np.array([[0.0], [0.06], [0.22]])
    return np.c_[(1 - ends) * _plain_shares(), ends], np.tile([[1], [2], [2]], len(SYMBOLS)), 0


def _radio() -> _Part:
    """Its states are the beginnings of the abbreviations."""
    states: dict[tuple[str, ...], int] = {(): 0}
    counts = np.zeros((sum(map(len, _RADIO_WORDS)), len(SYMBOLS) + 1))
    following = np.zeros((len(counts), len(SYMBOLS)), dtype=np.intp)
    for word in _RADIO_WORDS:
        symbols, state = (word,) if word in CODES else tuple(word), 0
        for length, symbol in enumerate(symbols, start=1):
            column = SYMBOLS.index(symbol)
            counts[state, column] += 1
            following[state, column] = states.setdefault(symbols[:length], len(states))
            state = following[state, column]
        counts[state, -1] += 1
    return normalise(counts[: len(states)]), following[: len(states)], 0


def _words(language: Language) -> _Part:
    """Its state is the last three letters of the word. Digits and punctuation come as surprises and begin anew."""
    size, space = language.space + 1, language.space
    states = np.arange(size ** (_ORDER - 1))
    table = np.exp(language.log_probs(_ORDER)).reshape(len(states), size)
    # Nothing is carried across a space: a history is cut at its last space, and read by a lower order.
    for known in range(_ORDER - 2, 0, -1):
        cut = states // size ** (known - 1) % size == space
        table[cut] = np.exp(language.log_probs(known + 1)).reshape(-1, size)[states[cut] % size**known]
    start = len(states) - 1
    letters = np.array([language.letters.find(symbol.lower()) if len(symbol) == 1 else -1 for symbol in SYMBOLS])
    probs = np.c_[np.where(letters >= 0, table[:, letters], 0), table[:, space]]
    probs[:, [SYMBOLS.index(mark) for mark in ".,?'"]] = table[:, space, None] * [0.05, 0.05, 0.015, 0.01]
    probs[start, -1] = 0.7  # only punctuation leads back here with a word to end
    probs = (1 - _SURPRISE) * probs + _SURPRISE * np.r_[0.8 * _plain_shares(), 0.2]
    probs[:start] = normalise(probs[:start])
    return probs, np.where(letters >= 0, states[:, None] * size % len(states) + letters, start), start
