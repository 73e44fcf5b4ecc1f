"""Options that several commands share, so that each has one spelling and one description."""

from typing import Annotated

import typer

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
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same results.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Decide a Parquet field on the workers of this Dask scheduler."
    ),
]
