"""Find the columns of guesses and of their confidence, and the classes that their replies name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import MISSING_AMONG_WORDS, is_missing
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.kinds.guess import Confidence, Guess, bare, reply_key

_OF_CONFIDENCE = {"confidence", "conf", "certainty", "probability", "prob", "proba", "score", "logprob"}
_OF_GUESS = {"guess", "label", "answer", "prediction", "pred", "class"}
_NO_NAME = re.compile(
    r"^(i|i'm|i’m|sorry|as an|cannot|can't|unable|please|this|it|the|there)\b.* |\?$|^(error|-1|abstains?|abstention)$"  # noqa: RUF001
    r"|^(unsure|not sure|uncertain|unclear|don't know|no idea|no answer|cannot \w+|can't \w+|sorry|refused|error\W.*)$"
)
_MOST_WORDS, _MOST_REPLIES = 6, 1000
_RARE = 0.04  # of the rows of a typical class. A reply that one source gives less often is a slip
_FEW_ROWS = 10
_AGREEING = 0.25  # Jaccard's index of the rows to which two sources give one reply
_RULED_OUT = 8.0  # labelled rows, among which a class that is real would have turned up


def find_guesses(given: Any, names: Sequence[str]) -> dict[str, str | None]:
    """Each column that these names, positions or patterns mean, with the column of its confidence if it has one."""
    given = [given] if isinstance(given, str | Integral) else given
    if not isinstance(given, Iterable):
        raise InputError("`guesses` must list columns, as in ['gpt', 'rule_*'].")
    stated = given if isinstance(given, Mapping) else dict.fromkeys(given)
    found = {name: _confidence(sure, names) for each, sure in stated.items() for name in _matches(each, names)}
    parts = {name: set(re.findall(r"[^\W_]+", name.casefold())) for name in names}
    scores = {name: parts[name] - _OF_CONFIDENCE - _OF_GUESS for name in names if parts[name] & _OF_CONFIDENCE}
    guesses = {name: sure for name, sure in found.items() if name not in scores or name in stated}
    for name in [name for name, sure in guesses.items() if sure is None]:
        own = (each for each, rest in scores.items() if rest and rest == parts[name] - _OF_GUESS)
        lone = (each for each in scores if len(guesses) == 1 and each.casefold() == "confidence")
        guesses[name] = next((each for each in (*own, *lone) if each not in guesses), None)
    return {name: guesses[name] for name in names if name in guesses and name not in guesses.values()} or found


def guess_kinds(guesses: Mapping[str, str | None], replies: Sequence[Any] = ()) -> dict[str, Any]:
    """The kinds of those columns."""
    kinds = {name: Guess(tuple(replies), confidence=sure) for name, sure in guesses.items()}
    return kinds | {sure: Confidence() for sure in guesses.values() if sure}


def _confidence(given: Any, names: Sequence[str]) -> Any:
    """Zero is a position like any other."""
    return given if given is None or given is False or given == "" else _matches(given, names)[0]


def _matches(pattern: Any, names: Sequence[str]) -> list[str]:
    if (text := str(pattern)) in names:
        return [text]
    if isinstance(pattern, Integral) and -len(names) <= int(pattern) < len(names):
        return [names[int(pattern)]]
    if not (found := [name for name in names if fnmatchcase(name.casefold(), text.strip().casefold())]):
        raise InputError(f"No column of guesses is called {text!r}. The columns are {', '.join(map(repr, names[:8]))}.")
    return found


class Replies:
    """What some columns of guesses say, as far as it could name a class. Each goes by its commonest spelling."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._said: list[Array] = []
        spellings: dict[str, Counter[Any]] = defaultdict(Counter)
        for column in columns:
            cells, positions = column.distinct
            keys = ["" if is_missing(cell) or not _could_be_class(key := reply_key(cell)) else key for cell in cells]
            for cell, key, count in zip(cells, keys, np.bincount(positions).tolist(), strict=True):
                if key:
                    spellings[key][(bare(cell) or cell.strip()) if isinstance(cell, str) else cell] += count
            self._said.append(np.array(keys, object)[positions])
        self._counts = dict(Counter({key: each.total() for key, each in spellings.items()}).most_common(_MOST_REPLIES))
        self._names = {key: spellings[key].most_common(1)[0][0] for key in self._counts}

    def besides(self, classes: Sequence[Any]) -> list[Any]:
        known = set(map(reply_key, classes))
        return [name for key, name in self._names.items() if key not in known]

    def classes(self, labels: Array) -> list[Any]:
        """The replies that are classes, though none of these true labels has them.

        A rule's only reply is one, and so is a common reply. But once the labels seem to hold every class, a second
        source must give the reply to the same rows, and the labels must be too few to rule it out.
        """
        counts = np.unique(labels, return_counts=True)[1]
        is_complete = len(counts) > 1 and counts.min() > np.clip(len(labels) / 20, 1, _RULED_OUT / 2)
        totals = np.array(list(self._counts.values()))
        typical, found = totals @ totals / max(totals.sum(), 1), []
        rules = {next(iter(own)) for said in self._said if len(own := set(said) - {""}) == 1}
        for rank, (key, count) in enumerate(self._counts.items()):
            is_common = rank < 2 or (count >= _RARE * typical and (count > 1 or typical <= _FEW_ROWS))
            if key in rules or (is_common and (not is_complete or 0 < self._agreed(key) * len(labels) < _RULED_OUT)):
                found.append(self._names[key])
        known = set(map(reply_key, np.unique(labels).tolist()))
        return [name for name in found if reply_key(name) not in known]

    def _agreed(self, key: str) -> float:
        """The share of the rows to which the two sources that agree best on this reply both give it, if any do."""
        given = np.array([*{(own := said == key).tobytes(): own for said in self._said}.values()], np.float32)
        both = given @ given.T
        overlap = np.triu(both / np.maximum(np.diag(both) + np.diag(both)[:, None] - both, 1), 1)
        return float(both.flat[overlap.argmax()]) / given.shape[1] if overlap.max() > _AGREEING else 0.0


def _could_be_class(key: str) -> bool:
    return len(key.split()) <= _MOST_WORDS and key not in MISSING_AMONG_WORDS and not _NO_NAME.search(key)
