"""The command that needs only a model's scores."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli import options as shared
from fieldwise.cli.terminal import Terminal, finish
from fieldwise.jobs.options import CheckOptions


def check(
    labelled: Annotated[
        Path,
        typer.Argument(
            metavar="HELD_OUT", help="Scores and labels of rows that the model was not trained on, or hard labels."
        ),
    ],
    field: Annotated[Path | None, typer.Argument(metavar="FIELD", help="The same model's scores in the field.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="The column that holds the classes.")] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="[CLASS=]COL", help="A score column, if the names do not tell. May be repeated."),
    ] = None,
    decision: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The model's own decisions, if the names do not tell. '' for none."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="Where the model cuts a single score, if not at 0.5 or logit 0.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV file for the corrected decisions, or for the rows to label."),
    ] = None,
    id: shared.Id = None,
    unlabelled: shared.Unlabelled = None,
    encoding: shared.Encoding = None,
    priors: shared.Priors = None,
    costs: shared.Costs = None,
    max_error: shared.MaxError = None,
    metric: shared.Metric = None,
    positive: shared.Positive = None,
    min_accuracy: shared.MinAccuracy = None,
    min_metric: shared.MinMetric = None,
    level: shared.Level = CheckOptions.level,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Check each month, site or other part of FIELD by itself.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An HTML page for the metrics and curves.")
    ] = None,
    audit: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of FIELD with labels on a random sample of its rows.")
    ] = None,
    rows: Annotated[
        int, typer.Option(metavar="N", min=1, help="With one file: how many rows to draw for an audit.")
    ] = 100,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="With one file: keep this off the rows to label. Repeatable."),
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With one file: write its table, as .md, .tex or .csv.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    seed: shared.Seed = 0,
) -> None:
    """Forecast any model's metrics from its scores, and correct its decisions.

    Scores are probabilities or logits in columns named after the classes, such as p_cat and p_dog, or one column for
    two classes. If the files have the model's own decisions, those are judged, and the score may be their confidence.
    No features are needed.

    With one file and --decision, it audits hard labels: their accuracy and the true class shares. If --audit has no
    labels yet, it writes the rows to label.
    """
    options = CheckOptions(**shared.given(locals()))
    from fieldwise.jobs.check.hard_labels import audit_file
    from fieldwise.jobs.check.job import check_files

    finish((check_files if field else audit_file)(options, Terminal()))
