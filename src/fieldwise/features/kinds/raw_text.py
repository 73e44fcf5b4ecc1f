"""Free text that the user's own pipeline reads. Values hold only a text's key, so the texts are kept beside them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, ClassVar

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import is_missing
from fieldwise.features.column import Column
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.kinds.text import Text

_MOST_RECENT = 100_000  # several times what any one call reads at once
_recent, _lock = OrderedDict[float, str](), Lock()


@dataclass(frozen=True)
class RawText(Text):
    """Its vectors serve to compare rows and to adapt, as those of any text do."""

    name: ClassVar[str] = "raw-text"
    as_list: bool = False
    """Whether the pipeline takes a list of texts in place of a table."""
    texts: dict[float, str] = field(default_factory=dict, repr=False)
    """Those of the rows that the model holds, by key."""

    @staticmethod
    def suits(column: Column) -> bool:
        return False

    def item(self, cell: Any) -> str | None:
        return None if is_missing(cell) else str(cell).encode(errors="replace").decode()

    def can_read(self, item: str) -> bool:
        return True

    def values(self, cells: Sequence[Any]) -> Array:
        values = super().values(cells)
        with _lock:
            while len(_recent) > _MOST_RECENT:
                _recent.popitem(last=False)
            for key, text in zip(values[:, 0].tolist(), map(self.item, cells), strict=True):
                if text is not None:
                    _recent[key] = text
                    _recent.move_to_end(key)
        return values

    def spelled(self, keys: Array) -> list[str]:
        """The texts of rows that the model holds or has just read. A missing one is an empty text."""
        return [self._text(key) if key < UNKNOWN else "" for key in keys.tolist()]

    def keep(self, keys: Iterable[float]) -> None:
        """Hold the texts of just these rows."""
        kept = {key: text for key in keys if (text := self.texts.get(key) or _recent.get(key))}
        object.__setattr__(self, "texts", kept)

    def _text(self, key: float) -> str:
        return self.texts.get(key) or _recent[key]
