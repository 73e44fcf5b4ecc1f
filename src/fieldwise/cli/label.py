"""The command that opens the labelling page."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli import options as shared
from fieldwise.cli.terminal import Terminal
from fieldwise.jobs.label_options import LabelOptions


def label(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|FIELD", help="The folder of a `run` or `map`, or a field with no labels.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="With FIELD, the folder for the results.")] = None,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="Say when this accuracy is proved. The page can set it too.")
    ] = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A filled-in sheet to take in first. May be repeated.")
    ] = None,
    rename: shared.Rename = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="By default, any that is free.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, besides printing its address.")] = True,
    follow_links: shared.FollowLinks = False,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="With FIELD, the name for the column of classes: label.")
    ] = None,
    id: shared.Id = None,
    ignore: shared.Ignore = None,
    show: shared.Show = None,
    category: shared.Category = None,
    use: shared.Use = None,
    text: shared.Text = None,
    encoder: shared.Encoder = None,
    encoding: shared.Encoding = None,
    unlabelled: shared.Unlabelled = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**32 - 1, help="With FIELD, the seed: 0.")
    ] = None,
) -> None:
    """Label in the browser, while the model learns.

    One key answers, and every answer is on disk at once. The page shows the accuracy as it grows, and says when you
    can stop. Finish writes what `run` or `map` writes. The options from --label on are for a FIELD, but
    --encoding and --unlabelled also say how to read a sheet.
    """
    reading = {name: value for name, value in shared.given(locals()).items() if name not in ("port", "browser")}
    own = {name: reading.pop(name) for name in reading.keys() & LabelOptions.__annotations__}
    options = LabelOptions(**own, reading=reading)
    from fieldwise.jobs.label import labelling
    from fieldwise.web import listen, serve

    def announce(address: str) -> None:
        print(f"Label at {address}\nPress Ctrl+C to pause. Every answer is kept.", flush=True)

    with listen(port) as listening, labelling(options, Terminal()) as loop:
        serve(loop, listening, announce, browser)
    again = f"To go on, or to finish: fieldwise label {shlex.quote(loop.folder)}"
    print(f"\n{loop.summary}" if loop.summary else f"\nThe answers are kept ({loop.n_answers:,}). {again}")
