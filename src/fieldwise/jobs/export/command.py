"""Export a saved model, with more rows from a file."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.field.classifier import FieldClassifier, load
from fieldwise.jobs import Listener
from fieldwise.jobs.export.writing import FORECAST, check_target, figures_of, write_mlflow, write_onnx
from fieldwise.jobs.folder import MODEL, RECORD, REPORT, SUMMARY
from fieldwise.jobs.rows.field import FieldFile, FieldRows, strange_notes, survey_field
from fieldwise.jobs.summary import json_text
from fieldwise.tables.labelled import may_be_class, respell


def export_file(
    model: Path,
    out: Path,
    listener: Listener,
    *,
    format: str,
    min_count: int,
    field: Path | None = None,
    audit: str | None = None,
    groups: str | None = None,
    encoder: Any = None,
    encoding: str | None = None,
) -> str:
    """The command, and what it says."""
    if audit is not None and field is None:
        raise InputError("--audit names a column of --field, so give that file too.")
    check_target(out, format)
    opened, X, labels = load(model, encoder=encoder), None, None
    opened.groups_column_ = groups or opened.groups_column_
    if field is not None:
        source = FieldFile(field, opened.columns_, label=audit, encoding=encoding, groups=opened.groups_column_)
        X, labels = _read_field(source, opened, listener)
    if format == "onnx":
        return f"{write_onnx(opened, out, X, labels, None, min_count)}\nWrote {out}."
    figures, run = figures_of(opened, X, labels, None), model.parent
    if field is None and model.name == MODEL and all((run / name).exists() for name in (RECORD, SUMMARY, REPORT)):
        forecast = json.loads((run / SUMMARY).read_bytes()).get("model_forecast")
        figures = {FORECAST: json_text(forecast), REPORT: (run / REPORT).read_text("utf-8")} if forecast else figures
    write_mlflow(opened, out, figures, [model, field])
    return (
        f"Wrote {out}, with {' and '.join(figures)}.\n"
        "It is the whole model, so it holds the labelled rows, the answers and a sample of the field. "
        f"Guard it as you do the data.\nServe it with: mlflow models serve -m {out} --env-manager local"
    )


def _read_field(source: FieldFile, model: FieldClassifier, listener: Listener) -> tuple[Any, Array | None]:
    """A random sample of the file with all its audit rows, and their labels."""
    with listener.progress("Reading the field"):
        survey = survey_field(source, 0, lambda rows, _: source.labels(rows.table).astype(bool))
    rows, names = FieldRows.union([survey.sample, survey.wanted]), list(map(str, model.classes_))
    for note in strange_notes(source.strange_columns(rows.features)):
        listener.note(note)
    if model.sources_ and source.groups is not None:
        rows.table.require(source.groups)
    if source.label is None:
        return rows.inputs, None
    rows.table.require(source.label)
    labels = source.labels(rows.table)
    known = np.flatnonzero(labels.astype(bool))
    labels[known] = [name if may_be_class(name, names) else None for name in respell(list(labels[known]), names)]
    return rows.inputs, labels
