"""What the page says of each source of the field."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceFinding:
    name: str
    rows: int
    accuracy: float
    interval: tuple[float, float]
    audited: int
    rejected: float
    """The share of its rows that are set aside."""
    moved: str | None
    """The diagnosis, if it has a model of its own."""
    in_trouble: bool
    """Whether it is forecast to do clearly worse than the other sources together."""
    true_accuracy: float | None
