"""The options of the jobs on tables. Whatever can be refused without opening a file is refused here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fieldwise.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Watch:
    """What the jobs that forecast share."""

    level: float = 0.9
    min_accuracy: float | None = None
    min_metric: Mapping[str, float] | None = None
    """The worst that each metric may be. For the cost, that is its most."""

    def __post_init__(self) -> None:
        check_rate("level", self.level)
        if self.min_accuracy is not None and not 0 <= self.min_accuracy <= 1:
            raise InputError("--min-accuracy must lie between 0 and 1, as 0.9 does for 90%.")
        for name, limit in (self.min_metric or {}).items():
            if not (math.isfinite(limit) if name == "cost" else 0 <= limit <= 1):
                raise InputError(f"--min-metric {name} must lie between 0 and 1, as 0.9 does for 90%.")

    @property
    def is_set(self) -> bool:
        return self.min_accuracy is not None or bool(self.min_metric)

    @property
    def limits(self) -> dict[str, float]:
        return ({} if self.min_accuracy is None else {"accuracy": self.min_accuracy}) | dict(self.min_metric or {})


@dataclass(frozen=True, kw_only=True)
class Options(Watch):
    """What the jobs that start from labelled rows share."""

    labelled: Path
    label: str = ""
    id: str | None = None
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    use: Sequence[str] = ()
    text: Sequence[str] = ()
    encoder: Mapping[str, str] | str | None = None
    encoding: str | None = None
    groups: str | None = None
    unlabelled: str | None = None
    priors: Mapping[str, float] | None = None
    costs: Path | None = None
    reject_cost: float | None = None
    max_error: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rate("max_error", self.max_error)
        if self.reject_cost is not None and not 0 <= self.reject_cost < math.inf:
            raise InputError("--reject-cost must be a number that is not negative.")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    out: Path
    field: Path | None = None
    after: Path | None = None
    classes: Path | None = None
    guess: Sequence[str] = ()
    show: Sequence[str] = ()
    examples: bool = True
    answers: Sequence[Path] = ()
    rename: Mapping[str, str] | None = None
    ask: int | None = None
    audit: int | None = None
    target_accuracy: float | None = None
    target_miss: Mapping[str, float] | None = None
    max_miss: Mapping[str, float] | None = None
    max_false_alarms: Mapping[str, float] | None = None
    explain: bool = False
    probabilities: bool = False
    scheduler: str | None = None
    cold: bool = False
    """Whether the job began with no labels. `labelled` is then the field, and only answers bring true labels."""
    metric: str | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric != "cost":
            check_rate("target", self.target_accuracy)
        if self.costs is None and "cost" in (self.metric, *(self.min_metric or ())):
            raise InputError("The metric 'cost' needs the costs of the errors. Give those to --costs.")


@dataclass(frozen=True, kw_only=True)
class MapOptions(Watch):
    scene: Sequence[Path]
    labels: Path
    out: Path
    label: str | None = None
    layer: str | None = None
    unlabelled: str | None = None
    field: Sequence[Path] = ()
    answers: Sequence[Path] = ()
    rename: Mapping[str, str] | None = None
    ask: int = 30
    audit: int = 100
    follow_links: bool = False
    scheduler: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.scene:
            raise InputError("Give the scene's file, or one for each band.")
        if min(self.ask, self.audit, self.seed) < 0:
            raise InputError("ask, audit and seed must not be negative.")


@dataclass(frozen=True, kw_only=True)
class TrackOptions(Options):
    stream: Path
    out: Path
    answers: Path | None = None
    new_rows: bool = False
    echo: bool = False
    ordered: bool = False
    row_priors: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Options):
    field: Path | None = None
    """Without one, the hard labels in `labelled` are audited."""
    out: Path | None = None
    score: Sequence[str] = ()
    decision: str | None = None
    threshold: float | None = None
    audit: str | None = None
    json: bool = False
    metric: str | None = None
    positive: str | None = None
    by: str | None = None
    report: Path | None = None
    rows: int = 100
    table: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.field and not self.label:
            raise InputError("Name the column of the held-out rows' classes with --label.")
        if self.field and (self.table or self.ignore):
            raise InputError("--table and --ignore are for an audit of one file's hard labels.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Watch):
    model: Path
    field: Path
    out: Path
    id: str | None = None
    label: str | None = None
    groups: str | None = None
    encoder: Mapping[str, str] | str | None = None
    encoding: str | None = None
    explain: bool = False
    probabilities: bool = False
    scheduler: str | None = None


@dataclass(frozen=True, kw_only=True)
class OutcomesOptions(Watch):
    folder: Path
    file: Path
    id: str | None = None
    label: str | None = None
    unlabelled: Sequence[str] = ()
    new_class: Sequence[str] = ()
    encoding: str | None = None


def check_rate(name: str, rate: float | None) -> None:
    if rate is not None and not 0 < rate < 1:
        raise InputError(f"--{name.replace('_', '-')} must lie between 0 and 1, as 0.05 does for 5%.")
