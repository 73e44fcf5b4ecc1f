"""Decide a stream as it arrives."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Costs, Id, Ignore, Label, MaxError, Prior, Seed, Unlabelled, by_class


def command(
    labelled: Annotated[Path, typer.Argument(metavar="LABELLED", help="A CSV, xlsx or Parquet file with labels.")],
    stream: Annotated[Path, typer.Argument(metavar="STREAM", help="The rows in time order, or - for standard input.")],
    label: Label,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the decisions and the tracker's state.")],
    id: Id = None,
    ignore: Ignore = None,
    unlabelled: Unlabelled = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Corrections: a row or id, and its label. Read as it changes.")
    ] = None,
    new_rows: Annotated[
        bool, typer.Option("--new-rows", help="STREAM goes on from where DIR stopped, and does not start again.")
    ] = False,
    echo: Annotated[bool, typer.Option("--echo", help="Also print each decision to standard output.")] = False,
    ordered: Annotated[bool, typer.Option("--ordered", help="Learn which class tends to follow which.")] = False,
    row_priors: Annotated[
        str | None, typer.Option(metavar="PREFIX", help="Each row's own priors are in the columns PREFIX + class.")
    ] = None,
    prior: Prior = None,
    costs: Costs = None,
    reject_cost: Annotated[
        float | None, typer.Option(metavar="C", min=0, help="Reject a row whose decision is expected to cost more.")
    ] = None,
    max_error: MaxError = None,
    seed: Seed = 0,
) -> None:
    """Decide rows as they arrive, and follow their drift.

    Writes decisions.csv, second_look.csv, forecast.csv, forecast.png and tracker.fieldwise into DIR. If it is stopped
    or killed, the same command carries on, and no row is lost or written twice.
    """
    from fieldwise.cli.tracking.job import TrackJob, track

    job = TrackJob(
        labelled=labelled,
        stream=stream,
        label=label,
        out=out,
        id=id,
        ignore=ignore or (),
        unlabelled=unlabelled,
        answers=answers,
        new_rows=new_rows,
        echo=echo,
        ordered=ordered,
        row_priors=row_priors,
        priors=by_class("--prior", prior),
        costs=costs,
        reject_cost=reject_cost,
        max_error=max_error,
        seed=seed,
    )
    typer.echo(track(job), err=echo)
