"""Apply a saved model to a file."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from fieldwise.cli.options import Id, Scheduler
from fieldwise.cli.outputs import refuse_other_content, refuse_overwrite
from fieldwise.cli.progress import progress


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.fieldwise file.")],
    field: Annotated[Path, typer.Argument(metavar="FIELD", help="The rows to decide, or - for standard input.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write, or - for standard output.")],
    id: Id = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of true classes, to score the decisions by.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Decide rows with a saved model.

    The model does not adapt, so the rows should come from the field that it was adapted to.
    """
    from fieldwise.cli.deciding import decide_field, write_decisions
    from fieldwise.field.classifier import load
    from fieldwise.tables import csv_writer
    from fieldwise.tables.features import gap_notes
    from fieldwise.tables.field import FieldFile

    piped = str(out) == "-"
    if not piped:
        refuse_overwrite(out, [model, field])
        refuse_other_content(out)
    classifier = load(model)
    chunks = decide_field(classifier, FieldFile(field, classifier.columns_, id, label), scheduler)
    with _standard_output() if piped else csv_writer(out) as write, progress("Deciding rows") as advance:
        tally = write_decisions(write, chunks, id, {}, advance)
    lines = [*gap_notes("the field", tally.gaps), str(tally)]
    if tally.accuracy is not None:
        lines.append(f"Accuracy {tally.accuracy:.1%}, by {tally.scored:,} labels in the field file.")
    elif label is not None:
        lines.append(f"Nothing was scored: the field has no labels in a column {label!r}.")
    print(*lines, sep="\n", file=sys.stderr if piped else sys.stdout)


@contextmanager
def _standard_output() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    from fieldwise.tables import csv_text

    chunks = count()
    yield lambda columns: print(csv_text(columns, header=not next(chunks)), end="", flush=True)
