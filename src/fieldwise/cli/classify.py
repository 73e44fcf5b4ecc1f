"""The commands that learn from a table, or decide one."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli import maps
from fieldwise.cli import options as shared
from fieldwise.cli.terminal import Terminal, finish
from fieldwise.jobs.options import Options, OutcomesOptions, PredictOptions, RunOptions, TrackOptions, Watch


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the input files and the results.")] = Path(
        "fieldwise-demo"
    ),
) -> None:
    """Try it on handwritten digits, with three labels a digit.

    The data are Alpaydin and Kaynak's optical digits, as scikit-learn ships them. Nothing is downloaded.
    """
    from fieldwise.jobs.demo import demo as job

    print(job(out, Terminal()))
    print(f"\nLabel a few digits in your browser, and watch it learn: fieldwise label {shlex.quote(str(out))}")


def run(
    labelled: shared.Labelled,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    field: Annotated[
        Path | None,
        typer.Argument(metavar="FIELD", help="The rows to decide. Without it, the rows of LABELLED with no label."),
    ] = None,
    label: shared.OptionalLabel = None,
    guess: shared.Guess = None,
    classes: shared.Classes = None,
    id: shared.Id = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    use: shared.Use = None,
    text: shared.Text = None,
    encoder: shared.Encoder = None,
    encoding: shared.Encoding = None,
    groups: shared.Groups = None,
    unlabelled: shared.Unlabelled = None,
    show: shared.Show = None,
    examples: Annotated[bool, typer.Option(help="Show some of the field's texts or images in the report.")] = True,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A filled-in to_label.csv. May be repeated.")
    ] = None,
    rename: shared.Rename = None,
    after: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The last batch's folder. Its answers and history carry over.")
    ] = None,
    ask: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Rows to choose for labelling: 30, or as the targets need.")
    ] = None,
    audit: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Audit rows to draw at random: 20, or as the targets need.")
    ] = None,
    metric: shared.Metric = None,
    positive: shared.Positive = None,
    priors: shared.Priors = None,
    costs: shared.Costs = None,
    reject_cost: shared.RejectCost = None,
    max_error: shared.MaxError = None,
    max_miss: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=RATE", help="Move the threshold so that at most RATE of CLASS is missed."),
    ] = None,
    max_false_alarms: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=RATE", help="The same, so that at most RATE of other rows is taken for CLASS."),
    ] = None,
    explain: shared.Explain = False,
    probabilities: shared.Probabilities = False,
    target_accuracy: Annotated[
        float | None,
        typer.Option(
            "--target",
            "--target-accuracy",
            metavar="A",
            help="Advise how many labels would certify this accuracy, or --metric.",
        ),
    ] = None,
    target_miss: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=RATE", help="The same for a miss rate. It changes no decision.")
    ] = None,
    min_accuracy: shared.MinAccuracy = None,
    min_metric: shared.MinMetric = None,
    level: shared.Level = Watch.level,
    scheduler: shared.Scheduler = None,
    seed: shared.Seed = 0,
) -> None:
    """Learn from labelled rows, adapt to the field, and decide it.

    Writes decisions.csv, report.html, summary.json, model.fieldwise and to_label.csv into DIR. Fill in to_label.csv
    and run again with --answers to improve and certify the decisions. Shares and rates are fractions, such as 0.05.
    With --guess, or with --classes for texts, one file with no labels is enough.
    """
    options = RunOptions(**shared.given(locals()))
    from fieldwise.jobs.run import run as job
    from fieldwise.jobs.summary import Summary

    outcome = job(options, Terminal())
    finish(Summary(str(outcome), outcome.alarms))


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.fieldwise or tracker.fieldwise file.")],
    field: Annotated[Path, typer.Argument(metavar="FIELD", help="The rows to decide, or - for standard input.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write, or - for standard output.")],
    id: shared.Id = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of true classes, to score the decisions by.")
    ] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of sources, if not the one that the model knows.")
    ] = None,
    encoding: shared.Encoding = None,
    explain: shared.Explain = False,
    probabilities: shared.Probabilities = False,
    min_accuracy: shared.MinAccuracy = None,
    min_metric: shared.MinMetric = None,
    level: shared.Level = Watch.level,
    scheduler: shared.Scheduler = None,
    encoder: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A copy of the model's pretrained encoder, to use offline.")
    ] = None,
    follow_links: shared.FollowLinks = False,
) -> None:
    """Decide rows with a saved model, or map a scene.

    The model does not adapt, so the rows should come from the field that it was adapted to. If not, it says so.
    With a model from `map`, FIELD is a raster or a folder of bands, and FILE is a GeoTIFF.
    """
    arguments = shared.given(locals())
    if maps.predicted(**arguments):
        return
    arguments.pop("follow_links")
    options = PredictOptions(**arguments)
    from fieldwise.jobs.predict import predict as job

    finish(job(options, Terminal()), to_error=str(out) == "-")


def outcomes(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a `run`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The true classes of some or all of its rows, by id.")],
    id: Annotated[str | None, typer.Option(metavar="COL", help="The column of ids, if it is not the run's.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="The column of classes, if not the run's.")] = None,
    unlabelled: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A label that means no outcome yet. May be repeated.")
    ] = None,
    new_class: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class that the run did not know. May be repeated.")
    ] = None,
    encoding: shared.Encoding = None,
    min_metric: shared.MinMetric = None,
) -> None:
    """Score a run's decisions by true labels that came later.

    The decisions stay as they were issued. FILE may hold a part of the outcomes, and those of other batches too.
    Updates summary.json and history.html in DIR. Every later `run --after` in the same chain learns from them.
    """
    options = OutcomesOptions(**shared.given(locals()))
    from fieldwise.jobs.outcomes.job import take_outcomes

    finish(take_outcomes(options, Terminal()))


def track(
    labelled: shared.Labelled,
    stream: Annotated[Path, typer.Argument(metavar="STREAM", help="The rows in time order, or - for standard input.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the decisions and the tracker's state.")],
    label: shared.OptionalLabel = None,
    id: shared.Id = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    use: shared.Use = None,
    text: shared.Text = None,
    encoder: shared.Encoder = None,
    encoding: shared.Encoding = None,
    unlabelled: shared.Unlabelled = None,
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
    priors: shared.Priors = None,
    costs: shared.Costs = None,
    reject_cost: shared.RejectCost = None,
    max_error: shared.MaxError = None,
    min_accuracy: shared.MinAccuracy = None,
    min_metric: shared.MinMetric = None,
    level: shared.Level = Watch.level,
    seed: shared.Seed = 0,
) -> None:
    """Decide rows as they arrive, and follow their drift.

    Writes decisions.csv, second_look.csv, forecast.csv, forecast.png and tracker.fieldwise into DIR. If it is stopped
    or killed, the same command carries on, and no row is lost or written twice.
    """
    options = TrackOptions(**shared.given(locals()))
    from fieldwise.jobs.track.job import track as job

    finish(job(options, Terminal()), to_error=echo)


def plan(
    labelled: Annotated[Path, typer.Argument(metavar="PILOT", help="A file with some 30 labelled rows a class.")],
    label: shared.OptionalLabel = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write, .png or .svg.")] = Path("plan.png"),
    labels: Annotated[
        int | None, typer.Option(metavar="N", help="The labels there will be in all. By default 10 times the pilot.")
    ] = None,
    mix: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SHARE", help="A class's share of those labels. Give all. By default the priors."),
    ] = None,
    priors: Annotated[
        list[str] | None,
        typer.Option("--prior", metavar="CLASS=SHARE", help="A class's field share. Give all. By default the pilot's."),
    ] = None,
    target_error: Annotated[
        float | None, typer.Option(metavar="E", help="Say how many labels reach this error.")
    ] = None,
    alarm: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that raises an alarm.")] = None,
    max_false_alarms: Annotated[
        float | None, typer.Option(metavar="RATE", help="Say what mix and threshold keep its false alarms under this.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="C", help="How sure that cap must be.")] = 0.9,
    groups: shared.Groups = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    use: shared.Use = None,
    text: shared.Text = None,
    encoder: shared.Encoder = None,
    encoding: shared.Encoding = None,
    unlabelled: shared.Unlabelled = None,
    seed: shared.Seed = 0,
) -> None:
    """Forecast what more labels will buy.

    From a small labelled pilot: the lowest error that the columns allow, the classes that overlap, and what `run`
    will do with more labels in any mix. Shares and rates are fractions, such as 0.05.
    """
    arguments = shared.given(locals())
    options = Options(**{name: arguments.pop(name) for name in arguments.keys() & Options.__annotations__})
    from fieldwise.jobs.plan import plan as job

    print(job(options, listener=Terminal(), **arguments))
