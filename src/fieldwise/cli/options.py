"""Options that several commands share, so that each has one spelling and one description."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fieldwise.errors import InputError

Labelled = Annotated[
    Path,
    typer.Argument(
        metavar="LABELLED",
        help="A CSV, Excel, JSON Lines or Parquet file with labels, or images in a subfolder for each class.",
    ),
]
OptionalLabel = Annotated[
    str | None, typer.Option(metavar="COL", help="The column that holds the classes. A folder of images needs none.")
]
Id = Annotated[str | None, typer.Option(metavar="COL", help="A column that names each row in the output. No feature.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COL", help="A column that is no feature. May be repeated.")]
Show = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Show an ignored column to whoever labels. May be repeated.")
]
Category = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column of codes, though they look like numbers. Repeatable.")
]
Use = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A feature, though it looks like an id or a time. Repeatable.")
]
Text = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column of free text to learn from in any case. Repeatable.")
]
Encoder = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="For text or images: a Hugging Face name, a folder, or ngrams. For both, give text=NAME and image=NAME.",
    ),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoding of text files that are not UTF-8, such as cp1251.")
]
Groups = Annotated[
    str | None, typer.Option(metavar="COL", help="Each row's source, such as its site or patient. No feature.")
]
Unlabelled = Annotated[
    str | None, typer.Option(metavar="TEXT", help="A label that means 'no label', such as NA or -1. '' if none does.")
]
Guess = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL",
        help="A column of guesses at the class, by a language model, a rule or a crowd. Repeatable, or 'rule_*'.",
    ),
]
Classes = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The classes, one a line, as `name` or `name: description`.")
]
Rename = Annotated[
    list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a class of the answers, or merge it. Repeatable.")
]
Priors = Annotated[
    list[str] | None, typer.Option("--prior", metavar="CLASS=SHARE", help="A class's known field share. Give all.")
]
Costs = Annotated[Path | None, typer.Option(metavar="FILE", help="A cost matrix: true classes down, decisions across.")]
RejectCost = Annotated[
    float | None, typer.Option(metavar="C", help="Reject a row whose decision is expected to cost more than this.")
]
MaxError = Annotated[
    float | None, typer.Option(metavar="E", help="Reject rows until the rest are forecast to err this often.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Add each row's most telling columns and its nearest labelled rows.")
]
Probabilities = Annotated[bool, typer.Option("--probabilities", help="Add a column of probabilities for each class.")]
MinAccuracy = Annotated[
    float | None, typer.Option(metavar="A", help="Write all outputs, then exit with code 3 if the forecast is under A.")
]
MinMetric = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="The same for any metric, by true labels if there are any. Repeatable."),
]
Metric = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="What to aim at: accuracy, balanced_accuracy, f1, roc_auc, average_precision or cost."
    ),
]
Positive = Annotated[
    str | None, typer.Option(metavar="CLASS", help="Of two classes, the one that F1 is about. By default the rarer.")
]
Level = Annotated[float, typer.Option(metavar="L", help="How often each interval is meant to hold.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same results.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Decide a Parquet field on the workers of this Dask scheduler.")
]
FollowLinks = Annotated[
    bool, typer.Option("--follow-links", help="Let GDAL open any format, and the files and servers that it names.")
]
_BY_CLASS = {"priors": "--prior", "mix": "--mix"} | {
    name: f"--{name.replace('_', '-')}" for name in ("target_miss", "max_miss", "max_false_alarms")
}


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as its job takes them. Those that were not given are left to the job's defaults."""
    values = {name: value for name, value in arguments.items() if value not in (None, [])}
    values |= {"encoder": _encoders(values["encoder"])} if "encoder" in values else {}
    values |= {"rename": _renames(values["rename"])} if "rename" in values else {}
    values |= {"metric": _metric(values["metric"])} if "metric" in values else {}
    if "min_metric" in values:
        limits = _by_class("--min-metric", values["min_metric"], "NAME=NUMBER, such as f1=0.6")
        values["min_metric"] = {_metric(name): limit for name, limit in limits.items()}
    repeated = (name for name in _BY_CLASS if isinstance(values.get(name), list | tuple))
    return values | {name: _by_class(_BY_CLASS[name], values[name]) for name in repeated}


def _encoders(names: list[str]) -> dict[str, str] | str:
    """A lone name, or one for text and one for images."""
    by_kind = dict(name.split("=", 1) for name in names if name.startswith(("text=", "image=")))
    if len(names) > max(len(by_kind), 1):
        raise InputError("Give --encoder once, or as --encoder text=NAME --encoder image=NAME.")
    return by_kind or names[0]


def _metric(name: str) -> str:
    from fieldwise.forecasting.metrics import read_metric

    return read_metric(name, has_costs=True)


def _renames(pairs: list[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        old, _, new = map(str.strip, pair.partition("="))
        if not (old and new):
            raise InputError(f"Write --rename as OLD=NEW, such as cat=feline, not as {pair!r}.")
        if renames.setdefault(old, new) != new:
            raise InputError(f"--rename gives {old!r} two new names, {renames[old]!r} and {new!r}. Give it one.")
    return renames


def _by_class(option: str, pairs: list[str], form: str = "CLASS=NUMBER, such as cat=0.2") -> dict[str, float]:
    """The values of an option that is repeated as CLASS=NUMBER."""
    values: dict[str, float] = {}
    for pair in pairs:
        name, _, number = (part.strip() for part in pair.rpartition("="))
        if name in values:
            raise InputError(f"{option} names {name!r} twice.")
        try:
            values[name] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"Write {option} as {form}, not as {pair!r}.")
    return values
