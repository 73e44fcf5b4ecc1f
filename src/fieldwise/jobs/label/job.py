"""What the labelling loop needs of a job, be it on a table or on a scene."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from fieldwise.answers import Entry
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.label.items import Item
from fieldwise.jobs.pipeline import SheetJob
from fieldwise.jobs.summary import Summary


@dataclass(frozen=True)
class Listed:
    """An item in one of the lists."""

    row: int
    """A field row's number or, counting down from -1, a labelled row's position."""
    label: str | None = None
    note: str = ""
    probability: float = 1.0
    """Of its label, by a model that has not seen it."""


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


class Items(Protocol):
    title: str
    size: int
    n_labelled: int
    miss_rates: dict[str, float]
    metric: str | None
    """The one that the user has chosen, to which a target refers."""

    @property
    def job(self) -> SheetJob[Any]: ...

    def random_rows(self) -> Iterator[int]:
        """Field rows in a random order, which the seed fixes."""

    def learn(self, answers: Sequence[Entry]) -> Lesson:
        """From these, and from the job's `labelled_keys` as they are now."""

    def item(self, row: int, side: int) -> Item:
        """With any pictures at about this size."""

    def labelled(self, row: int) -> tuple[int, str]:
        """A labelled row's lasting key, and its class."""

    def named(self, text: str) -> str:
        """The class that a typed text stands for, if the job has its own short forms."""

    def finish(self, target: float | None) -> Summary:
        """Write the outputs of `run` or `map`."""


def suspect(row: int, found: Mapping[str, Any], name: Callable[[Any], str], noun: str) -> Listed:
    """From a line of `suspect_labels`, whose classes are given their `name`."""
    note = f"{'Firmly' if found['firm'] else 'More'} like “{name(found['likelier'])}” ({found['its_probability']:.0%})"
    return Listed(row, name(found["label"]), note + f". A labelled {noun}" * (row < 0), found["probability"])
