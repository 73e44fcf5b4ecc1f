"""From a run's labelled rows, its field and its answers to a model. The labelling page takes the same steps."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fieldwise.answers import Ledger
from fieldwise.answers.classes import GIVEN
from fieldwise.core.inputs.options import read_costs, read_priors
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.encoder_choice import EncoderHints
from fieldwise.guesses.training import NAMES_CANNOT_START, read_guessed
from fieldwise.jobs.folder import Folder
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.rows.field import FieldFile, read_ahead
from fieldwise.jobs.rows.fingerprints import row_hashes
from fieldwise.jobs.rows.repeats import Repeats
from fieldwise.jobs.table.cold_start import ColdField, thinned
from fieldwise.jobs.table.earlier import Earlier
from fieldwise.jobs.table.guided import Guided, without_need_of_labels
from fieldwise.jobs.table.known import KnownField, as_corrected
from fieldwise.jobs.training import model_settings, read_training
from fieldwise.tables import LabelledTable, Table
from fieldwise.tables.class_list import read_class_list
from fieldwise.tables.labelled import respell
from fieldwise.tables.names import counting_order
from fieldwise.tables.reading import read_chunks
from fieldwise.tables.spool import Spool

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier

_BY_CLASS = ("priors", "costs", "max_miss", "max_false_alarms")


@dataclass(frozen=True)
class Fitted:
    """Labelled rows, and a model of them."""

    labelled: LabelledTable
    model: "FieldClassifier"
    postponed: Mapping[str, Any]
    """The options that also name a class which no labelled row has. They apply once the answers have been taught."""

    @classmethod
    def of(
        cls,
        labelled: LabelledTable,
        options: RunOptions,
        hints: EncoderHints,
        descriptions: Mapping[str, str],
        guided: Guided | None = None,
    ) -> "Fitted":
        from fieldwise.field.classifier import FieldClassifier  # a large field is being read while scikit-learn loads

        groups = labelled.groups(options.groups) if options.groups and labelled.table.find(options.groups) else None
        rows, labels, numbers = labelled.features, labelled.labels, labelled.table.rows
        if guided:
            rows, blanks = pa.concat_tables([rows, guided.unlabelled]), np.zeros(len(guided.unlabelled), np.int64)
            labels, numbers = np.r_[labels, np.full(len(blanks), None)], np.r_[numbers, blanks]
            groups = None if groups is None else np.r_[groups, blanks]
        start = {"guesses": guided and guided.guesses, "descriptions": descriptions or None, "encoder": hints}
        classes = sorted(set(labelled.labels))
        if any(getattr(options, name) for name in _BY_CLASS):
            plain = FieldClassifier(kinds=labelled.kinds, unlabelled=None, **start)  # type: ignore[arg-type]
            guessed = read_guessed(rows, labels, None, None, plain.get_params())
            classes = guessed[0].classes.tolist() if guessed else classes
        caps = {"max_miss": options.max_miss, "max_false_alarms": options.max_false_alarms}
        aim = {"metric": options.metric, "positive": options.positive}
        settings: dict[str, Any] = model_settings(options, labelled, classes) | caps | aim | start
        first = {name: _among(settings[name], classes) for name in _BY_CLASS if settings[name]}
        model = FieldClassifier(**settings).set_params(**{name: named or None for name, named in first.items()})
        model.fit(rows, labels, groups=groups, row_numbers=numbers)
        return cls(labelled, model, {name: settings[name] for name in first if first[name] != settings[name]})

    def adapted(self, known: KnownField, groups: str | None) -> "Fitted":
        inputs = known.sample.inputs
        return replace(self, model=copy(self.model).adapt(inputs, groups if groups in inputs.column_names else None))

    def taught(self, known: KnownField) -> "FieldClassifier":
        model = copy(self.model)
        if known.answers:
            model.teach(known.answered.features, list(known.labels.values()), audit=known.inclusion_probabilities)
        read_costs(self.postponed.get("costs"), model.classes_)
        read_priors(self.postponed.get("priors"), model.classes_)
        return model.set_params(**self.postponed)


@dataclass(frozen=True)
class Learner:
    options: RunOptions
    field: FieldFile
    start: Fitted | ColdField
    earlier: Earlier
    descriptions: Mapping[str, str]
    """The classes of `--classes`, each with its description or ""."""
    guided: Guided | None = None

    @classmethod
    def read(cls, options: RunOptions, folder: Folder, ledger: Ledger, spool: Spool | None) -> "Learner":
        options = without_need_of_labels(options)
        listed = read_class_list(options.classes, options.encoding) if options.classes else {}
        listed = ledger.under_todays_names(listed)
        with folder.listener.progress("Reading the field's columns"):
            guided = Guided.read(options, listed)
            cold = ColdField.read(options) if options.cold and not guided else None
        if cold:
            return cls(options, cold.field, cold, Earlier(), listed)
        earlier, source = Earlier.read(options, folder), options.field or options.labelled
        with folder.listener.progress("Learning from the labelled rows"):
            labelled = guided.labelled if guided else read_training(options, ignored_may_be_absent=True)
            labelled = as_corrected(labelled, ledger)
            spool = spool and read_ahead(spool, source, labelled, options)
            columns = earlier.model and earlier.model.columns_
            hints = EncoderHints(options.encoder, _field_items(options, labelled), columns)
            model = (fitted := Fitted.of(labelled, options, hints, listed, guided)).model
            earlier = earlier.carried_to(model, ledger.renamed | dict(options.rename or ledger.facts.get(GIVEN, {})))
        field = FieldFile.of(source, model.columns_, options, Repeats.of(model), model.classes_)
        field = replace(field, label=labelled.label, shared=not (options.field or options.cold), spool=spool)
        names = respell(list(listed), model.classes_.tolist())
        options = replace(options, cold=False)  # it has a model from the start, which answers teach
        return cls(options, field, fitted, earlier, dict(zip(names, listed.values(), strict=True)), guided)

    def frozen(self, known: KnownField) -> Fitted:
        """It depends on the answers only in a job that began with no labels."""
        if isinstance(self.start, Fitted):
            return self.start
        if self.descriptions and not known.answers:
            raise InputError(NAMES_CANNOT_START)
        hints = EncoderHints(self.options.encoder, {}, self.field.columns)
        return Fitted.of(self.start.labelled(known), self.options, hints, self.descriptions)

    @property
    def table(self) -> Table | None:
        """That of the labelled rows."""
        return self.start.labelled.table if isinstance(self.start, Fitted) else None

    @property
    def classes(self) -> list[str]:
        """Those that are known without any answer."""
        own = self.start.model.classes_.tolist() if isinstance(self.start, Fitted) else []
        return sorted({*own, *self.earlier.classes, *self.descriptions}, key=counting_order)

    @property
    def labelled_keys(self) -> list[tuple[int, str]]:
        if not isinstance(self.start, Fitted):
            return []
        labelled = self.start.labelled
        return list(zip(row_hashes(labelled.features).tolist(), labelled.labels.tolist(), strict=True))


def _field_items(options: RunOptions, labelled: LabelledTable) -> dict[str, Column]:
    """A sample of the field's texts and images, for which the encoders are chosen too."""
    if not (names := [name for name, kind in labelled.kinds.items() if kind in ("text", "image")]):
        return {}
    source, expect = options.field or options.labelled, labelled.features.column_names
    table = thinned(read_chunks(source, expect=expect, label=labelled.label, encoding=options.encoding))
    return {name: table.column(name) for name in names if table.find(name)}


def _among(named: Mapping[Any, float], classes: list[str]) -> dict[Any, float]:
    """The part of a mapping by class, or by pair of classes, that names only these."""

    def is_known(key: Any) -> bool:
        return set(respell(key if isinstance(key, tuple) else [key], classes)) <= set(classes)

    return {key: value for key, value in named.items() if is_known(key)}
