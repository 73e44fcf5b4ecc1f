"""Scenes in, maps out. GDAL is imported only when it is needed, since it is an extra."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fieldwise.jobs import Listener
from fieldwise.jobs.options import MapOptions

if TYPE_CHECKING:
    from fieldwise.jobs.map.outcome import Mapped

File = str | os.PathLike[str]


def map_scene(
    scene: File | Sequence[File],
    labels: File,
    out: File,
    *,
    label: str | None = None,
    layer: str | None = None,
    unlabelled: str | float | None = None,
    field: File | Sequence[File] | None = None,
    answers: File | Sequence[File] | None = None,
    rename: Mapping[str, str] | None = None,
    ask: int = MapOptions.ask,
    audit: int = MapOptions.audit,
    follow_links: bool = False,
    scheduler: str | None = None,
    seed: int = 0,
) -> "Mapped":
    """Learn from a scene's labelled pixels, and write a map and its areas, as `fieldwise map` does.

    Parameters
    ----------
    scene : path or sequence of paths
        A raster, one file a band, their folder, or a glob pattern.
    labels : path
        Polygons or points, or a raster of class codes.
    out : path
        The folder for the results.
    label, layer : str, optional
        The column of `labels` that holds the classes, and its layer, if there is a choice.
    unlabelled : str or number, optional
        The value in `labels` that means no label.
    field : path or sequence of paths, optional
        Another date or place, to adapt to and to map in place of `scene`.
    answers : path or sequence of paths, optional
        Filled-in copies of to_label.gpkg.
    rename : mapping, optional
        New names for classes of the earlier answers, where the labels do not show them.
    ask, audit : int, default 30 and 100
        How many points to choose by active learning, and how many to draw as a stratified random sample.
    follow_links : bool, default False
        Also open formats that can draw on other files or on a server.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then decide the pixels.
    seed : int, default 0
        For every random choice.

    Returns
    -------
    Mapped
        Its `areas`, `forecast` and `diagnosis`. It prints as the command's summary.

    Examples
    --------
    >>> map_scene("scene.tif", "fields.gpkg", "out", label="crop").areas["hectares"]  # doctest: +SKIP
    """
    from fieldwise.jobs.map.job import make_map

    options = MapOptions(
        scene=_paths(scene),
        labels=Path(labels),
        out=Path(out),
        label=label,
        layer=layer,
        unlabelled=None if unlabelled is None else str(unlabelled),
        field=_paths(field),
        answers=_paths(answers),
        rename=rename,
        ask=ask,
        audit=audit,
        follow_links=follow_links,
        scheduler=scheduler,
        seed=seed,
    )
    return make_map(options, Listener())


def predict_scene(
    model: File, scene: File | Sequence[File], out: File, *, follow_links: bool = False, scheduler: str | None = None
) -> tuple[Path, Path]:
    """Map a scene with a saved model, without adapting. It warns, with a forecast, if the scene has shifted.

    Parameters
    ----------
    model : path
        The model.fieldwise that `map_scene` wrote.
    scene : path or sequence of paths
        As for `map_scene`. Bands are matched to the model's by name, or else in order.
    out : path
        The GeoTIFF to write.
    follow_links, scheduler
        As for `map_scene`.

    Returns
    -------
    map, confidence : Path
        `out`, and the raster of confidences beside it.

    Examples
    --------
    >>> classes, confidence = predict_scene("out/model.fieldwise", "next_tile.tif", "next.tif")  # doctest: +SKIP
    """
    from fieldwise.jobs.map.predict import predict

    confidence, found = predict(Path(model), _paths(scene), Path(out), Listener(), follow_links, scheduler)
    if found.text:
        warnings.warn(found.text, stacklevel=2)
    return Path(out), confidence


def _paths(files: File | Sequence[File] | None) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files or ()))
