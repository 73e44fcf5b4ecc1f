"""The commands on scenes."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fieldwise.cli import options as shared
from fieldwise.cli.terminal import Terminal, finish
from fieldwise.errors import InputError
from fieldwise.jobs.map.names import MODEL_KIND
from fieldwise.jobs.options import MapOptions, Watch


def map(
    scene: Annotated[
        list[Path], typer.Argument(metavar="SCENE...", help="A raster, one file a band, or their folder.")
    ],
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="Polygons or points, or a raster of class codes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of LABELS that holds the classes.")
    ] = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="The layer of LABELS, if it has several.")] = None,
    unlabelled: shared.Unlabelled = None,
    field: Annotated[
        list[Path] | None,
        typer.Option(metavar="SCENE2", help="Another date or place to map. Repeat it for band files."),
    ] = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A filled-in to_label.gpkg. May be repeated.")
    ] = None,
    rename: shared.Rename = None,
    ask: Annotated[int, typer.Option(metavar="N", min=0, help="Points to choose for labelling.")] = MapOptions.ask,
    audit: Annotated[int, typer.Option(metavar="N", min=0, help="Audit points to draw at random.")] = MapOptions.audit,
    min_accuracy: shared.MinAccuracy = None,
    min_metric: shared.MinMetric = None,
    level: shared.Level = MapOptions.level,
    follow_links: shared.FollowLinks = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Map on the workers of this Dask scheduler.")
    ] = None,
    seed: shared.Seed = 0,
) -> None:
    """Map a scene from a few labelled polygons or points.

    Writes map.tif, confidence.tif, areas.csv, report.html, summary.json, model.fieldwise and to_label.gpkg into DIR.
    Fill in to_label.gpkg and run again with --answers to improve the map, and to measure its accuracy and areas.
    """
    options = MapOptions(**shared.given(locals()))
    from fieldwise.jobs.map.job import make_map
    from fieldwise.jobs.summary import Summary
    from fieldwise.jobs.watching import alarms

    mapped = make_map(options, Terminal())
    finish(Summary(str(mapped), alarms(options, mapped.forecast)))


def predicted(
    model: Path, field: Path, out: Path, follow_links: bool, scheduler: str | None = None, **others: Any
) -> bool:
    """Map the scene, if the model is one from `map`."""
    from fieldwise.storage.archive import kind_of

    if kind_of(model) != MODEL_KIND:
        return False
    watch = Watch(**{name: others.pop(name) for name in others.keys() & Watch.__annotations__})
    if given := next((name for name, value in others.items() if value), None):
        raise InputError(f"--{given.replace('_', '-')} is for tables, and {model} maps scenes. Leave it out.")
    from fieldwise.jobs.map.predict import predict
    from fieldwise.jobs.summary import Summary

    confidence, found = predict(model, [field], out, Terminal(), follow_links, scheduler, watch)
    finish(Summary(f"Map         {out}\nConfidence  {confidence}\n{found}".strip(), found.alarms))
    return True
