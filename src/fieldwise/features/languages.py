"""The scripts and languages of texts. An encoder that does not know a language says nothing of a text in it."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array

ENGLISH = "en"
_PLAIN_PART = 0.25  # of a text's letters
_ODDS = 200  # for another language. Short or misspelled English reaches them about once in 2,000 texts
_LIKE_ENGLISH = (ENGLISH, "pcm", "zxx")  # Nigerian Pidgin, and no language at all
_TRANSLATIONS = {
    "en": "The dog sleeps.|It rains today.|I have no money.|The child is ill.|Open the window.|We are hungry.",
    "de": "Der Hund schläft.|Heute regnet es.|Ich habe kein Geld.|Das Kind ist krank.|Öffne das Fenster.|Wir hungern.",
    "es": "El perro duerme.|Hoy llueve.|No tengo dinero.|El niño está enfermo.|Abre la ventana.|Tenemos hambre.",
    "fr": "Le chien dort.|Il pleut.|Je n'ai pas d'argent.|L'enfant est malade.|Ouvre la fenêtre.|Nous avons faim.",
    "ru": "Собака спит.|Сегодня дождь.|Денег нет.|Ребёнок болен.|Открой окно.|Мы голодны.",
    "zh": "狗在睡觉。|今天下雨。|我没有钱。|孩子病了。|打开窗户。|我们饿了。",
}


def scripts_of(texts: Iterable[str]) -> set[str]:
    """Those that have a plain part in some text.

    >>> sorted(scripts_of(["a ticket", "Привет, Bob", "5 µm thick"]))
    ['CYRILLIC', 'LATIN']
    """
    return {name for own in map(_letters, texts) for name, count in own.items() if count >= _PLAIN_PART * own.total()}


def is_written_in(text: str, scripts: Collection[str]) -> bool:
    """Whether a plain part of its letters are in these, or it has none."""
    if text.isascii() and "LATIN" in scripts:
        return True
    counts = _letters(text)
    return sum(counts[name] for name in scripts) >= _PLAIN_PART * counts.total()


@lru_cache(2**14)
def other_language(text: str, known: tuple[str, ...] = ()) -> str | None:
    """The ISO 639 code of its language, if that is clearly neither English nor a `known` one.

    >>> other_language("Wo ist meine Karte?"), other_language("Wo ist meine Karte?", ("de",)), other_language("thx m8")
    ('de', None, None)
    """
    (language, chance), *_ = ranked = _identifier().rank(text)
    return language if chance > _ODDS * max(p for name, p in ranked if name in known or name in _LIKE_ENGLISH) else None


def translated_languages(encode: Callable[[Sequence[str]], Array]) -> tuple[str, ...] | None:
    """The languages in which an encoder matches a few sentences to their English. None stands for most, and so all."""
    english, *others = (encode(sentences.split("|")) for sentences in _TRANSLATIONS.values())
    matches = [((other - other.mean(0)) @ (english - english.mean(0)).T).argmax(axis=1) for other in others]
    found = [name for name, each in zip(list(_TRANSLATIONS)[1:], matches, strict=True) if np.all(np.diff(each) == 1)]
    return None if 2 * len(found) > len(others) else tuple(found)


@cache
def _identifier() -> Any:
    """langid.py (Lui and Baldwin, 2012), with probabilities that allow for a text's length."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _letters(text: str) -> Counter[str]:
    return Counter(map(_script, filter(str.isalpha, unicodedata.normalize("NFKC", text))))


@cache
def _script(letter: str) -> str:
    """The first word of its Unicode name. Japanese mixes three in any sentence, so they count as one."""
    name = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name
