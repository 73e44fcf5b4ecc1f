"""Apply a saved model to a file."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from fieldwise.field.classifier import load
from fieldwise.field.repeats import Repeats
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import decide_field
from fieldwise.jobs.decisions import decisions_file, write_decisions
from fieldwise.jobs.field import FieldFile, strange_notes
from fieldwise.tables import csv_text, csv_writer
from fieldwise.tables.features import gap_notes
from fieldwise.tables.image_folders import FILE, is_image_folder


def predict(
    model: Path,
    field: Path,
    out: Path,
    listener: Listener,
    id: str | None = None,
    label: str | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
    encoder: Any = None,
) -> str:
    """Write the decisions to `out`, or to the listener if that is `-`. Return a summary."""
    written, id = count(), id or (FILE if is_image_folder(field) else None)

    def send(columns: Mapping[str, Any]) -> None:
        listener.output(csv_text(columns, header=not next(written)))

    with ExitStack() as stack:
        scratch = None if str(out) == "-" else stack.enter_context(decisions_file(out, [model, field], listener))
        classifier = load(model, encoder=encoder)
        repeats = Repeats.of(classifier) if label else None
        source = FieldFile(field, classifier.columns_, id, label, encoding=encoding, repeats=repeats)
        write = stack.enter_context(csv_writer(scratch)) if scratch else send
        with listener.progress("Deciding rows") as advance:
            tally = write_decisions(write, decide_field(classifier, source, scheduler), id, {}, advance)
    unscored = [f"Nothing was scored: the field has no labels in a column {label!r}."] if label else []
    notes = [*strange_notes(tally.strange_columns), *gap_notes("the field", tally.gaps)]
    return "\n".join([*notes, str(tally), *(tally.scores("the field file") or unscored)])
