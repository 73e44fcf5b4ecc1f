"""The command that opens the labelling page."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli import options as shared
from fieldwise.cli.terminal import Terminal
from fieldwise.jobs.label_options import LabelOptions

_OF_SERVER = ("port", "browser", "host", "certificate", "key", "proxy")
_AS_IN_RUN = "As in `run`."
_Rates = Annotated[list[str] | None, typer.Option(metavar="CLASS=RATE", help=_AS_IN_RUN)]
_Count = Annotated[int | None, typer.Option(metavar="N", min=0, help=_AS_IN_RUN)]
_Switch = Annotated[bool | None, typer.Option(help=_AS_IN_RUN, show_default=False)]


def label(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|FIELD", help="The folder of a `run` or `map`, or a field with no labels.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="With FIELD, the folder for the results.")] = None,
    target_accuracy: Annotated[
        float | None,
        typer.Option(
            "--target", "--target-accuracy", metavar="A", help="Say when this accuracy, or --metric, is proved."
        ),
    ] = None,
    classes: shared.Classes = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A filled-in sheet to take in first. May be repeated.")
    ] = None,
    rename: shared.Rename = None,
    team: Annotated[
        list[str] | None, typer.Option(metavar="NAME,NAME", help="Give each a link, which lasts until it is revoked.")
    ] = None,
    revoke: Annotated[
        list[str] | None, typer.Option(metavar="NAME,NAME", help="End their links. Their answers stay.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="H", help="Listen here, not on loopback. Needs --certificate or --proxy.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve TLS with this PEM file.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key, if that is apart.")] = None,
    proxy: Annotated[str | None, typer.Option(metavar="URL", help="The address of a TLS proxy in front.")] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default the team's last, or any that is free.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, besides printing its address.")] = True,
    follow_links: shared.FollowLinks = False,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="With FIELD, the name for the column of classes: label.")
    ] = None,
    guess: shared.Guess = None,
    id: shared.Id = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**32 - 1, help="With FIELD, the seed: 0.")
    ] = None,
    ignore: shared.Ignore = None,
    show: shared.Show = None,
    category: shared.Category = None,
    use: shared.Use = None,
    text: shared.Text = None,
    encoder: shared.Encoder = None,
    encoding: shared.Encoding = None,
    groups: shared.Groups = None,
    unlabelled: shared.Unlabelled = None,
    metric: shared.Metric = None,
    positive: shared.Positive = None,
    priors: shared.Priors = None,
    costs: shared.Costs = None,
    reject_cost: shared.RejectCost = None,
    max_error: shared.MaxError = None,
    max_miss: _Rates = None,
    max_false_alarms: _Rates = None,
    target_miss: _Rates = None,
    ask: _Count = None,
    audit: _Count = None,
    explain: _Switch = None,
    probabilities: _Switch = None,
    examples: _Switch = None,
) -> None:
    """Label in the browser, alone or as a team, while the model learns.

    One key answers, and every answer is on disk at once. The page shows the accuracy as it grows, and says when you
    can stop. Finish writes what `run` or `map` writes. The options from --ignore on are those of `run`, and the
    folder remembers them.
    """
    reading = {name: value for name, value in shared.given(locals()).items() if name not in _OF_SERVER}
    own = {name: reading.pop(name) for name in reading.keys() & LabelOptions.__annotations__}
    own["team"], own["revoke"] = _names(team), _names(revoke)
    options = LabelOptions(**own, reading=reading)
    from fieldwise.jobs.label import labelling
    from fieldwise.jobs.label.team import Team
    from fieldwise.web import serve
    from fieldwise.web.site import Site

    site = Site(host, certificate, key, proxy)
    with site.listen(port or Team.read(out or source).port) as listening, labelling(options, Terminal()) as loop:
        behind = f"Point the proxy at port {listening.getsockname()[1]}." if proxy else ""
        serve(loop, site, listening, lambda links: _announce(links, behind), browser)
    again = f"To go on, or to finish: fieldwise label {shlex.quote(loop.folder)}"
    print(f"\n{loop.summary}" if loop.summary else f"\nThe answers are kept ({loop.n_answers:,}). {again}")


def _names(given: list[str] | None) -> list[str]:
    return [" ".join(name.split()) for each in given or () for name in each.split(",") if name.strip()]


def _announce(links: Mapping[str, str], behind: str) -> None:
    (_, own), *others = links.items()
    width = max(map(len, links))
    lines = [f"Label at {own}", *(f"  {name:<{width}}  {link}" for name, link in others)]
    lines += ["The first link is yours. Send each person their own."] * bool(others)
    print(*filter(None, [*lines, behind, "Press Ctrl+C to pause. Every answer is kept."]), sep="\n", flush=True)
