"""Repeat the papers' experiments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.errors import InputError


class Format(StrEnum):
    png = "png"
    svg = "svg"


def command(
    name: Annotated[str | None, typer.Argument(help="A study, or 'all'. Leave it out to list the studies.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the figures and tables.")] = Path("studies"),
    format: Annotated[Format, typer.Option(case_sensitive=False, help="The figures' format.")] = Format.png,
    quick: Annotated[bool, typer.Option("--quick", help="Use small samples in place of the papers' sizes.")] = False,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An option of the study. May be repeated.")
    ] = None,
) -> None:
    """Repeat an experiment from the papers.

    Writes its figure, and a table of published against computed values.
    """
    from fieldwise import studies

    if name is None:
        width = max(map(len, studies.study_names()))
        for each in studies.study_names():
            print(f"{each:<{width}}  {studies.describe(each)}")
        return
    typed = dict(map(_split, option or []))
    name = name.strip().lower().replace("_", "-")
    chosen = {each: studies.read_options(each, typed) for each in (studies.study_names() if name == "all" else [name])}
    if unused := typed.keys() - {key for options in chosen.values() for key in options}:
        raise InputError(f"No option of the study {name!r} is called {min(unused)!r}.")
    out.mkdir(parents=True, exist_ok=True)
    for each, options in chosen.items():
        try:
            study = studies.run_study(each, quick, **options)
        except studies.Unavailable as error:
            if name != "all":
                raise
            print(f"Skipped {each}. {error}\n")
            continue
        picture = out / f"{each}.{format}"
        study.save(picture)
        print(f"{each}: {studies.describe(each)}\n\n{study}\n\nWrote {picture} and {picture.with_suffix('.csv')}\n")


def _split(option: str) -> tuple[str, str]:
    key, equals, value = option.partition("=")
    if not equals:
        raise InputError(f"Write the option {option!r} as NAME=VALUE.")
    return key.strip().replace("-", "_"), value
