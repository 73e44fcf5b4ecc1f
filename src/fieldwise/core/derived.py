"""Work things out when they are first needed."""

from collections.abc import Callable
from dataclasses import fields
from threading import Lock
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Caching:
    """A dataclass whose cached properties are left out of pickles and copies, and derived again when needed."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


class Deferred(Generic[Value]):
    """A value, or the `work` that gives it. That is done once, when the value is first called for or pickled."""

    def __init__(self, value: Value | None = None, work: Callable[[], Value] | None = None) -> None:
        self._value: Any = value
        self._work, self._lock = work, Lock()

    def __call__(self) -> Value:
        with self._lock:
            if self._work:
                self._value, self._work = self._work(), None
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self(),)
