"""Break a substitution cipher."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Seed

_FEW_LETTERS = 50


class Spaces(StrEnum):
    auto = "auto"
    kept = "kept"
    removed = "removed"
    enciphered = "enciphered"


def command(
    file: Annotated[Path, typer.Argument(help="The ciphertext, or - for standard input.")],
    corpus: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Text in the message's language, in place of English. May be repeated."),
    ] = None,
    spaces: Annotated[
        Spaces, typer.Option(case_sensitive=False, help="What became of the spaces between words.")
    ] = Spaces.auto,
    key: Annotated[bool, typer.Option("--key", help="Also show the key, on standard error.")] = False,
    seed: Seed = 0,
) -> None:
    """Break a substitution cipher, and print the plain text."""
    from fieldwise.signals import Language, decipher
    from fieldwise.tables.text import read_text

    ciphertext = read_text(file)
    language = Language.learn("\n".join(map(read_text, corpus))) if corpus else None
    found = decipher(ciphertext, language, spaces=spaces.value, random_state=seed)
    print(found.text.rstrip("\n"))
    if key:
        print(*(f"{symbol}={letter}" for symbol, letter in sorted(found.key.items())), file=sys.stderr)
    if (n_letters := sum(map(str.isalpha, found.text))) < _FEW_LETTERS:
        print(f"With only {n_letters} letters, other readings may fit as well as this one.", file=sys.stderr)
    elif not found.readable:
        expected = "the corpus" if corpus else "English"
        print(f"This does not read like {expected}. It may be another language or kind of cipher.", file=sys.stderr)
