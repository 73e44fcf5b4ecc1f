"""What the labelling loop needs of a job, be it on a table or on a scene."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.fingerprints import Span
from fieldwise.jobs.folder import Folder
from fieldwise.jobs.label.items import Item
from fieldwise.jobs.sheet import Entry
from fieldwise.jobs.summary import Summary


@dataclass(frozen=True)
class Listed:
    """An item in one of the lists."""

    row: int
    """A field row's number or, counting down from -1, a labelled row's position."""
    label: str | None = None
    note: str = ""


class Lesson:
    """What the model makes of some answers. This one stands for having no model."""

    wants_audit = True
    caps: Sequence[Cap] = ()

    def questions(self, n: int, passed: Collection[int]) -> list[int]:
        """The rows most worth labelling, the best first, but for those that have been answered or skipped."""
        return []

    def forecast(self) -> Forecast | None:
        return None

    def compared(self, item: Item) -> list[dict[str, Any]]:
        """Some of the item's cells beside each class's usual values."""
        return []

    def suspects(self) -> list[Listed]:
        return []

    def rejected(self) -> list[Listed]:
        """These never say the model's decision, as any of them may yet be drawn for the audit."""
        return []


@dataclass(frozen=True)
class Facts:
    title: str
    size: int
    label: str
    """The answers' column."""
    classes: Sequence[str]
    """Those that are known without any answer."""
    answers: Sequence[Entry]
    """As the folder held them."""
    unlabelled: str | None
    drawn_from: Span | None = None
    miss_rates: dict[str, float] = field(default_factory=dict)


class Job(Protocol):
    folder: Folder
    facts: Facts

    def lots(self) -> Iterator[int]:
        """Field rows in a random order, which the seed fixes."""

    def learn(self, answers: Sequence[Entry]) -> Lesson: ...

    def item(self, row: int, side: int) -> Item:
        """With any pictures at about this size."""

    def named(self, text: str) -> str:
        """The class that a typed text stands for, if the job has its own short forms."""

    def kept_columns(self, answers: Sequence[Entry]) -> dict[str, Any]:
        """As kept_answers.csv has them."""

    def finish(self, target: float | None) -> Summary:
        """Write the outputs of `run` or `map`."""


def suspicion(likelier: str, probability: float, firm: bool) -> str:
    return f"{'Firmly' if firm else 'More'} like “{likelier}” ({probability:.0%})"
