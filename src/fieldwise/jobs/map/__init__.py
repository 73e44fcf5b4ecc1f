"""Scenes in, maps out. GDAL is imported only when it is needed, since it is an extra."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldwise.errors import InputError
from fieldwise.jobs import Listener

if TYPE_CHECKING:
    from fieldwise.jobs.map.outcome import Mapped

MAP, NAMES, CONFIDENCE, AREAS, POINTS = "map.tif", "map.tif.aux.xml", "confidence.tif", "areas.csv", "to_label.gpkg"
MODEL_KIND = "scene-model"
File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    scene: Sequence[Path]
    labels: Path
    out: Path
    label: str | None = None
    layer: str | None = None
    unlabelled: str | None = None
    field: Sequence[Path] = ()
    answers: Sequence[Path] = ()
    ask: int = 30
    audit: int = 100
    follow_links: bool = False
    scheduler: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.scene:
            raise InputError("Give the scene's file, or one for each band.")
        if min(self.ask, self.audit, self.seed) < 0:
            raise InputError("ask, audit and seed must not be negative.")


def map_scene(
    scene: File | Sequence[File],
    labels: File,
    out: File,
    *,
    field: File | Sequence[File] | None = None,
    answers: File | Sequence[File] | None = None,
    **options: Any,
) -> "Mapped":
    """Learn from a scene's labelled pixels, and write a map of it, or of the `field`, into the folder `out`.

    It does what `fieldwise map` does. The other options are `label`, `layer`, `unlabelled`, `ask`, `audit`,
    `follow_links`, `scheduler` and `seed`.
    """
    from fieldwise.jobs.map.job import make_map

    options |= {"scene": _paths(scene), "field": _paths(field), "answers": _paths(answers)}
    options["unlabelled"] = None if options.get("unlabelled") is None else str(options["unlabelled"])
    return make_map(MapOptions(labels=Path(labels), out=Path(out), **options), Listener())


def predict_scene(
    model: File, scene: File | Sequence[File], out: File, *, follow_links: bool = False, scheduler: str | None = None
) -> tuple[Path, Path]:
    """Map a scene with the model that `map_scene` saved. Return the map's path, and that of its confidence."""
    from fieldwise.jobs.map.predict import predict

    return predict(Path(model), _paths(scene), Path(out), Listener(), follow_links, scheduler)


def _paths(files: File | Sequence[File] | None) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files or ()))
