"""Options that several commands share, so that each has one spelling and one description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.errors import InputError

Label = Annotated[str, typer.Option("--label", metavar="COL", help="The column that holds the classes.")]
Id = Annotated[
    str | None, typer.Option("--id", metavar="COL", help="A column that names each row in the output. No feature.")
]
Ignore = Annotated[
    list[str] | None, typer.Option("--ignore", metavar="COL", help="A column that is no feature. May be repeated.")
]
Unlabelled = Annotated[
    str | None,
    typer.Option(
        "--unlabelled", metavar="TEXT", help="A label that means 'no label', such as NA or -1. '' if none does."
    ),
]
Prior = Annotated[
    list[str] | None, typer.Option(metavar="CLASS=SHARE", help="A class's known share of the field. Give all.")
]
Costs = Annotated[Path | None, typer.Option(metavar="FILE", help="A cost matrix: true classes down, decisions across.")]
MaxError = Annotated[
    float | None, typer.Option(metavar="E", help="Reject rows until the rest are forecast to err this often.")
]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same results.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Decide a Parquet field on the workers of this Dask scheduler."
    ),
]


@dataclass(frozen=True)
class Job:
    """The arguments of `fieldwise run`."""

    labelled: Path
    field: Path | None
    label: str
    out: Path
    id: str | None = None
    ignore: Sequence[str] = ()
    groups: str | None = None
    unlabelled: str | None = None
    answers: Sequence[Path] = ()
    ask: int = 30
    audit: int = 20
    priors: Mapping[str, float] | None = None
    costs: Path | None = None
    reject_cost: float | None = None
    max_error: float | None = None
    target_accuracy: float | None = None
    target_miss: Mapping[str, float] | None = None
    scheduler: str | None = None
    seed: int = 0


def by_class(option: str, pairs: list[str] | None) -> dict[str, float] | None:
    """The values of an option that is repeated as CLASS=NUMBER."""
    values: dict[str, float] = {}
    for pair in pairs or []:
        name, _, number = (part.strip() for part in pair.rpartition("="))
        if name in values:
            raise InputError(f"{option} names the class {name!r} twice.")
        try:
            values[name] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"Write {option} as CLASS=NUMBER, such as cat=0.2, not as {pair!r}.")
    return values or None
