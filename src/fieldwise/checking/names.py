"""What the names of an export's columns tell: whose score each is, and which hold the model's decisions."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from fieldwise.core.inputs.cells import category_key

_DECISION = {"pred", "preds", "ypred", "predict", "predicted", "prediction", "predictions", "yhat", "hat"}
_DECISION |= {"decision", "decisions", "decided", "scored"}
_NO_DECISION = {"true", "truth", "actual", "gold", "observed", "correct", "id", "date", "time", "timestamp", "at"}
_CLASS = {"label", "labels", "class", "category", "output", "result"}
_SCORE = {"score", "scores", "prob", "probs", "proba", "probability", "probabilities"}
_SCORE |= {"confidence", "conf", "logit", "logits"}
_BESIDE = _DECISION | {"y", "model", "label", "class", "top", "max", "positive", "pct", "percent"}


def names_decisions(name: str) -> bool:
    """Whether a name speaks of a model's decisions.

    >>> [names_decisions(name) for name in ["y_pred", ".pred_class", "PredictedLabel", "prediction_id", "predator"]]
    [True, True, True, False, False]
    """
    return bool(_words(name) & _DECISION) and not rules_out_decisions(name)


def rules_out_decisions(name: str) -> bool:
    return bool(_words(name) & _NO_DECISION)


def names_class(name: str) -> bool:
    """Whether a name, such as `label`, speaks of a class and does not say whether it is true or decided."""
    return bool(_words(name) & _CLASS) and _words(name) <= _CLASS | _BESIDE


def names_score(name: str) -> bool:
    """Whether a name speaks of a model's score and of nothing else, unlike `credit_score`."""
    return bool(_words(name) & _SCORE) and _words(name) <= _SCORE | _BESIDE


def named_columns(names: Sequence[str], classes: Sequence[Any]) -> list[dict[str, Any]]:
    """Every way in which columns are named after all these classes, as a class for each column.

    Other columns that are named in the same way are included, since a class may have no labelled row.

    >>> named_columns(["id", "P(Cat)", "P(Dog)", "P(Owl)"], ["cat", "dog"])
    [{'P(Cat)': 'cat', 'P(Dog)': 'dog', 'P(Owl)': 'Owl'}]
    """
    known = {class_key(name): name for name in classes}
    texts = {name: unicodedata.normalize("NFC", name) for name in names}
    longest = max(known, key=len)
    affixes = {
        (text[:start], text[start + length :])
        for text in texts.values()
        for length in {len(longest), len(str(known[longest]))}
        for start in range(len(text))
        if (part := text[start : start + length]) == part.strip(" _") and class_key(part) == longest
    }
    ways = []
    for prefix, suffix in sorted(affixes | {("", "")}):
        stems = {
            name: text[len(prefix) : len(text) - len(suffix)]
            for name, text in texts.items()
            if text.startswith(prefix) and text.endswith(suffix) and len(text) > len(prefix + suffix)
        }
        if set(known) <= set(map(class_key, stems.values())):
            ways.append({name: known.get(class_key(stem), stem) for name, stem in stems.items()})
    chosen = {frozenset(name for name in way if way[name] in known.values()): way for way in ways}
    return list(chosen.values())


def class_key(name: Any) -> str:
    """What a class shares with its spelling in a column's name, where a space often becomes an underscore."""
    return category_key(str(name).replace("_", " "))


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
