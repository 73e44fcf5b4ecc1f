"""Check any model in the field, from its scores."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Costs, Id, Label, MaxError, Prior, Seed, Unlabelled, by_class
from fieldwise.cli.outputs import refuse_other_content, refuse_overwrite
from fieldwise.errors import InputError


def command(
    held_out: Annotated[
        Path, typer.Argument(metavar="HELD_OUT", help="Scores and labels of rows that the model was not trained on.")
    ],
    field: Annotated[Path, typer.Argument(metavar="FIELD", help="The same model's scores in the field.")],
    label: Label,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="[CLASS=]COL", help="A score column, if the names do not tell. May be repeated."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="Where the model cuts a single score, if not at 0.5 or logit 0.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file for the corrected decisions.")] = None,
    id: Id = None,
    unlabelled: Unlabelled = None,
    prior: Prior = None,
    costs: Costs = None,
    max_error: MaxError = None,
    audit: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of FIELD with labels on rows that were drawn by lot.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    seed: Seed = 0,
) -> None:
    """Forecast any model's accuracy from its scores, and correct its decisions.

    Scores are probabilities or logits in columns named after the classes, such as p_cat and p_dog, or one column for
    two classes. No features are needed.
    """
    if max_error is not None and not 0 < max_error < 1:
        raise InputError("--max-error must lie between 0 and 1, as 0.05 does for 5%.")
    if out is not None:
        refuse_overwrite(out, [held_out, field, costs])
        refuse_other_content(out)
    priors = by_class("--prior", prior)

    from fieldwise.cli.checking import ScoreFiles
    from fieldwise.field.scores import check
    from fieldwise.tables.costs import read_cost_table

    files = ScoreFiles.read(held_out, field, label, score or [], id, unlabelled)
    checked = check(
        files.scores(files.held_out),
        files.labels,
        files.scores(files.field),
        classes=files.classes,
        threshold=threshold,
        priors=priors,
        costs=costs and read_cost_table(costs, sorted(set(files.labels))),
        max_error=max_error,
        audit=None if audit is None else files.audit_labels(audit),
        random_state=seed,
    )
    if out is not None:
        files.write(out, checked)
    print(files.json(checked, audit) if json else files.text(checked, audit, out))
