"""Plan the labelling from a pilot file."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Ignore, Label, Seed, Unlabelled, by_class
from fieldwise.cli.outputs import refuse_overwrite
from fieldwise.errors import InputError

_SIGNATURE = "Made by fieldwise plan"


def command(
    pilot: Annotated[Path, typer.Argument(metavar="PILOT", help="A file with some 30 labelled rows a class.")],
    label: Label,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write, .png or .svg.")] = Path("plan.png"),
    labels: Annotated[
        int | None, typer.Option(metavar="N", help="The labels there will be in all. By default 10 times the pilot.")
    ] = None,
    mix: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SHARE", help="A class's share of those labels. Give all. By default the priors."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SHARE", help="A class's share of the field. Give all. By default the pilot's."),
    ] = None,
    target_error: Annotated[
        float | None, typer.Option(metavar="E", help="Say how many labels reach this error.")
    ] = None,
    alarm: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that raises an alarm.")] = None,
    max_false_alarms: Annotated[
        float | None, typer.Option(metavar="RATE", help="Say what mix and threshold keep its false alarms under this.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="C", help="How sure that cap must be.")] = 0.9,
    groups: Annotated[
        str | None, typer.Option(metavar="COL", help="Rows that share this value, such as a patient, are alike.")
    ] = None,
    ignore: Ignore = None,
    unlabelled: Unlabelled = None,
    seed: Seed = 0,
) -> None:
    """Forecast what more labels will buy.

    From a small labelled pilot: the lowest error that the columns allow, the classes that overlap, and what `run`
    will do with more labels in any mix. Shares and rates are fractions, such as 0.05.
    """
    _check_picture(out, pilot)
    if (alarm is None) != (max_false_alarms is None):
        raise InputError("Give --alarm and --max-false-alarms together.")
    shares, priors = by_class("--mix", mix), by_class("--prior", prior)

    from fieldwise.atomic import replacing
    from fieldwise.planning import plan
    from fieldwise.report.plan_picture import plan_figure
    from fieldwise.tables import read_labelled

    roles = {} if groups is None else {groups: "the groups"}
    table = read_labelled(pilot, label, ignore=ignore or (), roles=roles, unlabelled=unlabelled)
    result = plan(
        table.features,
        table.labels,
        labels=labels,
        mix=shares,
        priors=priors,
        target_error=target_error,
        alarm=alarm,
        max_false_alarms=max_false_alarms,
        confidence=confidence,
        groups=None if groups is None else table.groups(groups),
        unlabelled=None,
        random_state=seed,
    )
    left_out = table.left_out | result.model.columns_.left_out
    notes = [*table.notes, *(f"Left out {name!r}: {reason}." for name, reason in left_out.items())]
    if table.unlabelled_rows:
        notes.append(f"Rows with no label ({table.unlabelled_rows:,}) play no part.")
    print(result, *([""] if notes else []), *notes, sep="\n")
    with replacing(out) as scratch:
        plan_figure(result).savefig(scratch, format=out.suffix[1:].lower(), dpi=100, metadata={"Creator": _SIGNATURE})
    print(f"\nWrote {out}")


def _check_picture(out: Path, pilot: Path) -> None:
    """Only the picture of an earlier plan may be replaced."""
    if out.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--out names the picture, so it must end in .png or .svg, as in {out / 'plan.png'}.")
    refuse_overwrite(out, [pilot])
    if out.exists() and out.stat().st_size:
        with out.open("rb") as picture:
            if _SIGNATURE.encode() not in picture.read(4096):
                raise InputError(f"{out} holds something other than a plan. Choose another --out, or remove it.")
