"""The main job: labelled rows and field rows in; decisions, a forecast, a report and rows to label out."""

import numpy as np

from fieldwise.cli import folder as files
from fieldwise.cli.cluster import check_cluster
from fieldwise.cli.deciding import decide_field, decide_rows, mark, write_decisions
from fieldwise.cli.labelling import KnownField, choose_rows, forecasts, read_field
from fieldwise.cli.options import Job
from fieldwise.cli.outcome import Outcome
from fieldwise.cli.progress import progress
from fieldwise.errors import InputError
from fieldwise.field.advice import read_targets
from fieldwise.field.classifier import FieldClassifier
from fieldwise.report import write_report
from fieldwise.tables import LabelledTable, csv_writer, read_labelled, write_csv
from fieldwise.tables.answers import sheet_columns
from fieldwise.tables.costs import read_cost_table
from fieldwise.tables.field import FieldFile
from fieldwise.tables.names import name_key


def run_job(job: Job) -> Outcome:
    folder = _claim_folder(job)
    with progress("Learning from the labelled rows"):
        labelled = read_labelled(
            job.labelled, job.label, ignore=job.ignore, roles=_roles(job), unlabelled=job.unlabelled
        )
        model = _fit(job, labelled)
    field = FieldFile(job.field or job.labelled, model.columns_, job.id, labelled.label, job.unlabelled, not job.field)
    known = read_field(field, job.answers, folder, model.classes_.tolist(), job.seed)
    with progress("Adapting to the field"):
        frozen_accuracy = _accuracy(model, field, known)
        model.adapt(known.sample.features)
        if known.answers:
            model.teach(known.answered.features, list(known.labels.values()))
        read_targets(job.target_accuracy, job.target_miss or {}, model.classes_)
        forecast, unaudited = forecasts(model, known)
        to_label = choose_rows(model, known, job.ask, job.audit)
        on_sample = decide_rows(model, field, known.sample)
    with folder.writing() as stage:
        with csv_writer(stage(files.DECISIONS)) as write, progress("Deciding rows", known.size) as advance:
            whole = len(known.sample) == known.size and not job.scheduler
            chunks = [on_sample] if whole else decide_field(model, field, job.scheduler)
            tally = write_decisions(write, chunks, job.id, known.labels, advance)
        outcome = Outcome(job, model, labelled, known, on_sample, forecast, unaudited, to_label, tally, frozen_accuracy)
        with progress("Writing the report"):
            model.save(stage(files.MODEL))
            write_report(stage(files.REPORT), outcome.findings)
            stage(files.SUMMARY).write_text(outcome.json(), encoding="utf-8")
            write_csv(stage(files.TO_LABEL), sheet_columns(to_label, known.sample, field))
            if known.answers:  # staged last, so that it moves in before the sheet that it came from is replaced
                write_csv(stage(files.KEPT), sheet_columns(known.answers, known.answered, field))
    return outcome


def _claim_folder(job: Job) -> files.RunFolder:
    """Refuse at once whatever can be refused without reading a table."""
    inputs = [job.labelled, *([job.field] if job.field else [])]
    for path in inputs:
        if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
            raise InputError(f"`run` reads its files twice, so {path} cannot be a pipe. Save it to a file first.")
    if name_key(job.label) in map(name_key, [*_roles(job), *job.ignore]):
        raise InputError(f"The label column {job.label!r} cannot also be given to --id, --groups or --ignore.")
    if job.scheduler:
        check_cluster(inputs[-1], job.scheduler)
    return files.RunFolder.claim(job.out, inputs, name_key(job.label))


def _roles(job: Job) -> dict[str, str]:
    return {name: role for name, role in [(job.id, "the id"), (job.groups, "the row groups")] if name}


def _fit(job: Job, labelled: LabelledTable) -> FieldClassifier:
    model = FieldClassifier(
        priors=job.priors,
        costs=job.costs and read_cost_table(job.costs, sorted(set(labelled.labels))),
        reject_cost=job.reject_cost,
        max_error=job.max_error,
        unlabelled=None,
        random_state=job.seed,
    )
    return model.fit(labelled.features, labelled.labels, groups=labelled.groups(job.groups) if job.groups else None)


def _accuracy(model: FieldClassifier, field: FieldFile, known: KnownField) -> float | None:
    """The model's accuracy as it stands, on the sample's unanswered rows, if the field came with labels."""
    labels = field.labels(known.sample.table)
    labels[np.isin(known.sample.table.rows, known.answered.table.rows)] = None
    if not labels.astype(bool).any():
        return None
    marks = mark(model.predict(known.sample.features), labels, model.classes_)
    return None if np.isnan(marks).all() else float(np.nanmean(marks))
