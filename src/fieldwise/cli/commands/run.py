"""Do the main job on files."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Costs, Id, Ignore, Job, Label, MaxError, Prior, Scheduler, Seed, Unlabelled, by_class
from fieldwise.errors import InputError


def command(
    labelled: Annotated[Path, typer.Argument(metavar="LABELLED", help="A CSV, xlsx or Parquet file with labels.")],
    label: Label,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    field: Annotated[
        Path | None,
        typer.Argument(metavar="FIELD", help="The rows to decide. Without it, the rows of LABELLED with no label."),
    ] = None,
    id: Id = None,
    ignore: Ignore = None,
    groups: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Rows that share this value, such as a patient, validate together."),
    ] = None,
    unlabelled: Unlabelled = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A filled-in to_label.csv. May be repeated.")
    ] = None,
    ask: Annotated[int, typer.Option(metavar="N", min=0, help="Rows to choose for labelling.")] = Job.ask,
    audit: Annotated[int, typer.Option(metavar="N", min=0, help="Rows to draw by lot for an audit.")] = Job.audit,
    prior: Prior = None,
    costs: Costs = None,
    reject_cost: Annotated[
        float | None, typer.Option(metavar="C", help="Reject a row whose decision is expected to cost more than this.")
    ] = None,
    max_error: MaxError = None,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="Advise how many labels would certify this accuracy.")
    ] = None,
    target_miss: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=RATE", help="The same for a class's miss rate. May be repeated.")
    ] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> None:
    """Learn from labelled rows, adapt to the field, and decide it.

    Writes decisions.csv, report.html, summary.json, model.fieldwise and to_label.csv into DIR. Fill in to_label.csv
    and run again with --answers to improve and certify the decisions. Shares and rates are fractions, such as 0.05.
    """
    for option, value in [("--max-error", max_error), ("--target-accuracy", target_accuracy)]:
        if value is not None and not 0 < value < 1:
            raise InputError(f"{option} must lie between 0 and 1, as 0.05 does for 5%.")
    if reject_cost is not None and not 0 <= reject_cost < math.inf:
        raise InputError("--reject-cost must be a number that is not negative.")
    job = Job(
        labelled,
        field,
        label,
        out,
        id=id,
        ignore=ignore or (),
        groups=groups,
        unlabelled=unlabelled,
        answers=answers or (),
        ask=ask,
        audit=audit,
        priors=by_class("--prior", prior),
        costs=costs,
        reject_cost=reject_cost,
        max_error=max_error,
        target_accuracy=target_accuracy,
        target_miss=by_class("--target-miss", target_miss),
        scheduler=scheduler,
        seed=seed,
    )
    from fieldwise.cli.job import run_job

    print(run_job(job))
