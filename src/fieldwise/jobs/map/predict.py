"""Apply a saved model to a scene, and say if the scene is not from its field."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import RECORD, claim
from fieldwise.jobs.map.learning import sample_of
from fieldwise.jobs.map.names import CONFIDENCE, MAP
from fieldwise.jobs.map.saving import load_model
from fieldwise.jobs.map.windows import decide_scene
from fieldwise.jobs.options import Watch
from fieldwise.jobs.summary import Summary
from fieldwise.jobs.watching import alarms, forecast_line
from fieldwise.rasters.maps import AUXILIARY, is_ours, stored_map
from fieldwise.rasters.scene import SceneFiles
from fieldwise.spatial.model import Survey

_SHIFTED = (
    "Warning: this scene is not from the model's field. Its pixels differ from those that the model knows, so the "
    "confidences may be too high. Check the bands' order and scale, or adapt to it with `fieldwise map --field`."
)


def predict(
    model_file: Path,
    paths: Sequence[Path],
    out: Path,
    listener: Listener,
    follow_links: bool,
    scheduler: str | None,
    watch: Watch | None = None,
) -> tuple[Path, Summary]:
    """Write the map to `out`. Return the path of its confidence, and what a user should know."""
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"The map is written as a GeoTIFF, so {out.name} would be misnamed. End it in .tif.")
    if out.name in (MAP, CONFIDENCE) and (out.parent / RECORD).exists():
        raise InputError(f"{out} belongs to the job in that folder. Choose another --out.")
    (model, legend), confidence = load_model(model_file), out.with_stem(f"{out.stem}_confidence")
    if other := next((file for file in (out, confidence) if file.is_file() and not is_ours(file)), None):
        raise InputError(f"{other} holds something other than a map of ours. Choose another --out, or remove it.")
    names = out.name, str(confidence.absolute())
    outputs = [name + suffix for name in names for suffix in ("", AUXILIARY)]
    files = replace(SceneFiles.find(paths, follow_links), wanted=model.features.bands)
    with (
        files.open(f"the model {model_file.name}") as scene,
        claim(out.parent, outputs, [model_file, *scene.data_files], listener, f".{out.name}.json") as folder,
    ):
        survey = Survey(scene, sample_of(scene, model.seed), model.features, model.seed)
        with listener.progress("Comparing the scene with the model's field"):
            is_own, lines, raised = model.classifier.is_own_field(survey.table), list(scene.notes), list[str]()
            if (watch := watch or Watch()).is_set or not is_own:
                if is_own:
                    forecast = model.forecast(survey, np.array(legend.names), watch.level)
                else:
                    forecast = model.classifier.forecast(survey.table, level=watch.level)
                lines += [*[_SHIFTED] * (not is_own), forecast_line(forecast)]
                raised = alarms(watch, forecast)
        with stored_map(scene.grid, legend, decide_scene(model.mapper(survey), scene, scheduler, listener)) as stored:
            with folder.writing() as stage:
                stored.copy_to(stage, *names)
            stored.remove_stale_sidecars(out, confidence)
    return confidence, Summary("\n".join(lines), raised)
