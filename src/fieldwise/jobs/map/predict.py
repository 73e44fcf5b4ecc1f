"""Apply a saved model to a scene."""

from collections.abc import Sequence
from pathlib import Path

from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import RECORD, writing_files
from fieldwise.jobs.map import CONFIDENCE, MAP
from fieldwise.jobs.map.saving import load_model
from fieldwise.jobs.map.windows import decide_scene
from fieldwise.rasters.maps import is_ours, stored_map
from fieldwise.rasters.scene import SceneFiles
from fieldwise.spatial.model import Survey
from fieldwise.spatial.sampling import Sample


def predict(
    model_file: Path, paths: Sequence[Path], out: Path, listener: Listener, follow_links: bool, scheduler: str | None
) -> tuple[Path, Path]:
    """Write the map to `out`, and its confidence beside it."""
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"The map is written as a GeoTIFF, so {out.name} would be misnamed. End it in .tif.")
    if out.name in (MAP, CONFIDENCE) and (out.parent / RECORD).exists():
        raise InputError(f"{out} belongs to the job in that folder. Choose another --out.")
    (model, legend), confidence = load_model(model_file), out.with_stem(f"{out.stem}_confidence")
    if other := next((file for file in (out, confidence) if file.is_file() and not is_ours(file)), None):
        raise InputError(f"{other} holds something other than a map of ours. Choose another --out, or remove it.")
    outputs = [out, out.with_name(f"{out.name}.aux.xml"), confidence]
    with SceneFiles.find(paths, follow_links).open() as opened:
        scene = opened.matching(model.features.bands, f"the model {model_file.name}")
        with writing_files(outputs, [model_file, *scene.data_files], listener) as scratch:
            mapper = model.mapper(Survey(scene, Sample.draw(scene, model.seed), model.features, model.seed))
            with stored_map(scene.grid, legend, decide_scene(mapper, scene, scheduler, listener)) as stored:
                stored.copy_to(*scratch)
    return out, confidence
