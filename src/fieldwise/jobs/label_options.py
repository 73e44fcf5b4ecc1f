"""The options of the labelling page. They lie outside its package, so that `--help` need not load that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fieldwise.jobs.options import check_rate


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    source: Path
    """The folder of a job or, with `out`, a field that has no labels."""
    out: Path | None = None
    answers: Sequence[Path] = ()
    rename: Mapping[str, str] | None = None
    target_accuracy: float | None = None
    follow_links: bool = False
    team: Sequence[str] = ()
    """The names of those who are to have a link, besides any who have one."""
    revoke: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Some of the `RunOptions`, for such a field or in place of a job's own."""

    def __post_init__(self) -> None:
        check_rate("target_accuracy", self.target_accuracy)
