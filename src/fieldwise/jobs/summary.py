"""What a command says when it ends: its metrics, and the alarms that a scheduler waits for."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Summary:
    text: str
    alarms: Sequence[str] = ()
    """A sentence for each limit that is broken."""

    def __str__(self) -> str:
        return self.text
