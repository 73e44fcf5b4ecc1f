"""What a command says when it ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Summary:
    text: str
    accuracy: float | None
    """The forecast that a scheduler's limit applies to, if one was made."""

    def __str__(self) -> str:
        return self.text
