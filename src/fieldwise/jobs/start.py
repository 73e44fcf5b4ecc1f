"""What a run starts from, and its steps from there to a model. The labelling page takes the same steps."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.encoder_choice import EncoderHints
from fieldwise.field.classifier import FieldClassifier
from fieldwise.field.repeats import Repeats
from fieldwise.jobs.cold_start import ColdField, thinned
from fieldwise.jobs.earlier import Earlier
from fieldwise.jobs.field import FieldFile, read_ahead
from fieldwise.jobs.folder import Folder
from fieldwise.jobs.labelling import KnownField, audit_chances, read_field
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.training import model_settings, read_training
from fieldwise.tables import LabelledTable, Table
from fieldwise.tables.names import counting_order, name_key
from fieldwise.tables.reading import read_chunks
from fieldwise.tables.spool import Spool


@dataclass(frozen=True)
class Start:
    earlier: Earlier
    field: FieldFile
    known: KnownField
    hidden: list[str]
    """The columns that stay off the sheet."""
    classes: list[str]
    """Those that are known without any answer."""
    frozen: Callable[[KnownField], tuple[LabelledTable, FieldClassifier]]
    """The labelled rows and their model. They depend on the answers only in a job that began with no labels."""


def read_start(options: RunOptions, folder: Folder, spool: Spool | None = None) -> Start:
    if options.cold:
        return _without_labels(options, folder)
    earlier = Earlier.read(options, folder)
    with folder.listener.progress("Learning from the labelled rows"):
        labelled = read_training(options, ignored_may_be_absent=True)
        spool = spool and read_ahead(spool, options.field or options.labelled, labelled, options)
        model = _fitted(options, labelled, _field_items(options, labelled), getattr(earlier.model, "columns_", None))
        if earlier.model is not None:
            model.remember(earlier.model)
    field = FieldFile.of(options.field or options.labelled, model.columns_, options, Repeats.of(model), model.classes_)
    field = replace(field, label=labelled.label, shared=options.field is None, spool=spool)
    classes = [*earlier.classes, *model.classes_.tolist()]
    known = read_field(field, options.answers, folder, classes, options.seed)
    hidden = _hidden_columns(options, labelled.table, known.sample.table)
    return Start(
        earlier, field, known, hidden, sorted(set(classes), key=counting_order), lambda known: (labelled, model)
    )


def adapted(model: FieldClassifier, known: KnownField, options: RunOptions) -> FieldClassifier:
    inputs = known.sample.inputs
    return copy(model).adapt(inputs, options.groups if options.groups in inputs.column_names else None)


def taught(model: FieldClassifier, known: KnownField) -> FieldClassifier:
    if not known.answers:
        return model
    return copy(model).teach(known.answered.features, list(known.labels.values()), audit=audit_chances(known))


def _without_labels(options: RunOptions, folder: Folder) -> Start:
    with folder.listener.progress("Reading the field's columns"):
        cold = ColdField.read(options)
    known = read_field(cold.field, options.answers, folder, [], options.seed)

    def frozen(known: KnownField) -> tuple[LabelledTable, FieldClassifier]:
        labelled = cold.labelled(known)
        return labelled, _fitted(options, labelled, {}, cold.field.columns)

    hidden = _hidden_columns(options, known.sample.table, known.sample.table)
    return Start(Earlier(), cold.field, known, hidden, [], frozen)


def _field_items(options: RunOptions, labelled: LabelledTable) -> dict[str, Column]:
    """A sample of the field's texts and images, for which the encoders are chosen too."""
    if not (names := [name for name, kind in labelled.kinds.items() if kind in ("text", "image")]):
        return {}
    source, expect = options.field or options.labelled, labelled.features.column_names
    table = thinned(read_chunks(source, expect=expect, label=labelled.label, encoding=options.encoding))
    return {name: table.column(name) for name in names if table.find(name)}


def _fitted(
    options: RunOptions, labelled: LabelledTable, field: dict[str, Column], earlier: Columns | None
) -> FieldClassifier:
    groups = labelled.groups(options.groups) if options.groups and labelled.table.find(options.groups) else None
    settings = model_settings(options, labelled)
    settings["encoder"] = EncoderHints(options.encoder, field, earlier)
    model = FieldClassifier(**settings, max_miss=options.max_miss, max_false_alarms=options.max_false_alarms)
    return model.fit(labelled.features, labelled.labels, groups=groups, row_numbers=labelled.table.rows)


def _hidden_columns(options: RunOptions, labelled: Table, field: Table) -> list[str]:
    """A name that fits no column is refused, as a slip would give a column away."""
    for name in filter(None, [*options.ignore, options.groups]):
        if not field.find(name):
            labelled.require(name)
    shown = {name_key(field.require(name)) for name in options.show}
    return [name for name in (*options.ignore, options.groups) if name and name_key(name) not in shown]
