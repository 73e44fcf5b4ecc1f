"""The classes that a person can answer with, each with its key and description. The ledger keeps both."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import Any

from fieldwise.answers.history import OPTION, PAGE
from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.jobs.pipeline import SheetJob
from fieldwise.limits import MAX_CLASSES
from fieldwise.tables.labelled import may_be_class, respell
from fieldwise.tables.names import name_key

_KEYS = f"1234567890{ascii_lowercase}"
_LONGEST_NAME, _LONGEST_DESCRIPTION = 100, 500
_GIVEN_KEYS, _DESCRIBED = "keys of classes", "descriptions of classes"
_BY_CLASS = {"priors": "prior", "target_miss": "target-miss", "max_miss": "max-miss", "costs": "costs"}
_BY_CLASS |= {"max_false_alarms": "max-false-alarms"}


@dataclass(frozen=True)
class Classes:
    """A class keeps its key for good, under any name. One that is named like a key gets that key, if it is free."""

    job: SheetJob[Any]
    listed: Mapping[int, str]
    """The job's own classes by their numbers in the ledger, with any descriptions of `--classes`."""
    keys: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, job: SheetJob[Any], descriptions: Mapping[str, str]) -> "Classes":
        listed = job.ledger.under_todays_names({name: descriptions.get(name, "") for name in job.classes})
        return cls(job, {job.ledger.class_id(name, OPTION): description for name, description in listed.items()})

    def followed(self, answered: Iterable[str]) -> "Classes":
        """With the job's classes, those that were listed on the page and these."""
        ledger, today = self.job.ledger, self.job.ledger.under_todays_names
        keys, described = (today(ledger.facts.get(fact, {})) for fact in (_GIVEN_KEYS, _DESCRIBED))
        listed = [(ledger.history.names[number], description) for number, description in self.listed.items()]
        names = dict.fromkeys([*dict(listed), *described, *answered])
        new, free = [name for name in names if name not in keys], [key for key in _KEYS if key not in keys.values()]
        keys |= dict.fromkeys(new, "")
        for name in sorted(new, key=lambda name: name.lower() not in free)[: len(free)]:
            keys[name] = name.lower() if name.lower() in free else free[0]
            free.remove(keys[name])
        ledger.note(_GIVEN_KEYS, keys)
        ledger.note(_DESCRIBED, described)
        in_use = {name: key for name, key in keys.items() if name in names}
        return replace(self, keys=in_use, descriptions={name: text for name, text in listed if text} | described)

    def describe(self, name: str, description: str) -> None:
        if len(description := " ".join(description.split())) > _LONGEST_DESCRIPTION or _has_controls(description):
            raise InputError(f"Give a description of at most {_LONGEST_DESCRIPTION} plain characters.")
        self.job.ledger.class_id(name, PAGE)
        self.job.ledger.note(_DESCRIBED, self.job.ledger.facts[_DESCRIBED] | {name: description})

    def spelled(self, typed: str, but: str | None = None) -> str:
        """The class that this text names, `but` for one. A new name must be one that a sheet reads back as a class."""
        if typed in self.keys:
            return typed
        known = [name for name in self.keys if name != but]
        (name,) = respell([" ".join(typed.split())], known)
        if same := [each for each in known if each == name] or [each for each in known if _words(each) == _words(name)]:
            return same[0]
        if not 0 < len(name) <= _LONGEST_NAME or _has_controls(name):
            raise InputError(f"Give the class a name of 1 to {_LONGEST_NAME} characters.")
        if not may_be_class(name, []) or category_key(name) == category_key(self.job.options.unlabelled or ""):
            raise InputError(f"“{name}” often means no label. Give the class another name, or skip the item.")
        if len(known) >= MAX_CLASSES:
            raise InputError(f"The limit is {MAX_CLASSES:,} classes.")
        return name

    def refuse_if_options_name(self, name: str) -> None:
        for attribute, option in _BY_CLASS.items():
            given = getattr(self.job.options, attribute, None)
            if given and (not isinstance(given, Mapping) or name in respell(list(given), [name])):
                raise InputError(f"The job's --{option} names “{name}”, so it cannot be renamed or merged here.")


def _words(name: str) -> str:
    """With a space, `_` and `-` alike between words, but not in numbers."""
    return name_key(name) if re.search(r"[^\W\d_]{2}", name) and not re.search(r"\d[\s_]+\d", name) else name


def _has_controls(text: str) -> bool:
    return any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text)
