"""The classes that a person can answer with, and the key for each."""

import unicodedata
from collections.abc import Iterable
from string import ascii_lowercase

from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.limits import MAX_CLASSES
from fieldwise.tables.labelled import may_be_class, respell

_KEYS = f"1234567890{ascii_lowercase}"
_LONGEST_NAME = 100


class Classes:
    """A class keeps its key for as long as it is in use. One that is named like a key gets that key, if it is free."""

    def __init__(self, unlabelled: str | None) -> None:
        self.keys: dict[str, str] = {}
        self._unlabelled = unlabelled

    def follow(self, names: Iterable[str]) -> None:
        """Have just these classes from now on."""
        self.keys = {name: self.keys.get(name, "") for name in names}
        free = [key for key in _KEYS if key not in self.keys.values()]
        for name in sorted(self.keys, key=lambda name: name.lower() not in free):
            if free and not self.keys[name]:
                self.keys[name] = name.lower() if name.lower() in free else free[0]
                free.remove(self.keys[name])

    def spelled(self, typed: str) -> str:
        """The class that this text names. A new name must be one that a sheet reads back as a class."""
        if typed in self.keys:
            return typed
        (name,) = respell([" ".join(typed.split())], list(self.keys))
        if name in self.keys:
            return name
        if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise InputError(f"Give the class a name of 1 to {_LONGEST_NAME} characters.")
        if not may_be_class(name, []) or category_key(name) == category_key(self._unlabelled or ""):
            raise InputError(f"“{name}” often means no label. Give the class another name, or skip the item.")
        if len(self.keys) >= MAX_CLASSES:
            raise InputError(f"The limit is {MAX_CLASSES:,} classes.")
        return name
