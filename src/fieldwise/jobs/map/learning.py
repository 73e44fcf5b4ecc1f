"""From open scenes, their labels and the answers to a model. What a user should know is added to `notes`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fieldwise.answers import Entry
from fieldwise.answers.entries import rows_of
from fieldwise.errors import InputError
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.rasters.labels import Labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.scene import Scene
from fieldwise.spatial.dates import match_dates
from fieldwise.spatial.evidence import LabelledPixels
from fieldwise.spatial.features import Features
from fieldwise.spatial.model import Mapper, SceneModel, Survey
from fieldwise.spatial.sampling import Sample, bands_at
from fieldwise.spatial.spectra import Spectra
from fieldwise.tables.names import listed


def learn(scene: Scene, field: Scene, labels: Labels, seed: int, notes: list[str]) -> tuple[SceneModel, Survey]:
    """The model that the labels teach, adapted to a sample of the field, and that sample."""
    sample = sample_of(scene, seed)
    field_sample = sample if field is scene else sample_of(field, seed)
    features = Features.learn(scene.names, sample, field_sample)
    values = features.at(scene, labels.pixels)
    seen = ~np.isnan(values[:, 0])
    names = [labels.legend.names[code] for code in np.unique(labels.codes[seen])]
    if len(names) < 2:
        found = f"Only {names[0]!r} is" if names else "Nothing is"
        raise InputError(f"{found} labelled where {scene.files} has data. Label two classes or more.")
    if absent := [name for name in labels.legend.names if name not in names]:
        notes.append(f"No pixel with data is labelled {listed(absent)}.")
    notes += _on_bands(scene, field, features, field_sample)
    labelled = LabelledPixels(labels.pixels[seen], values[seen], labels.codes[seen], labels.groups[seen])
    model = SceneModel.fit(scene, features, labelled, seed)
    if field is not scene:
        model = _for_field(model, scene, field, field_sample)
    survey = Survey(field, field_sample, model.features, seed)
    return model.adapted(survey, labelled if field is scene else None), survey


def taught(
    model: SceneModel,
    survey: Survey,
    labels: Labels,
    answers: list[Entry],
    legend: Legend,
    notes: list[str],
    level: float = LEVEL,
) -> tuple[SceneModel, Mapper, Forecast]:
    """Audit points never teach, so that they stay a fair test of the map."""
    asked = [entry for entry in answers if not entry.probability]
    values, codes = model.features.at(survey.scene, rows_of(asked)), legend.positions(entry.label for entry in asked)
    if not (seen := ~np.isnan(values[:, 0])).all():
        notes.append(f"Answers on pixels that have no data were not used ({(~seen).sum():,}).")
    model = model.taught(values[seen], codes[seen]) if seen.any() else model
    return model.calibrated(survey, np.array(legend.names), labels.n_groups + len(asked), level)


def sample_of(scene: Scene, seed: int) -> Sample:
    if not len((sample := Sample.draw(scene, seed)).numbers):
        raise InputError(f"{scene.files} has no pixel with data. Check its no-data value.")
    return sample


def _on_bands(scene: Scene, field: Scene, features: Features, sample: Sample) -> Iterator[str]:
    if idle := [name for band, name in enumerate(scene.names) if band not in features.used]:
        yield f"Bands that are empty or never vary were left out: {listed(idle)}."
    if share := sample.share_incomplete(features.used):
        yield f"About {max(share, 0.001):.1%} of the pixels lack some band, which was estimated from their others."
    yield from dict.fromkeys([*scene.notes, *field.notes])


def _for_field(model: SceneModel, scene: Scene, field: Scene, sample: Sample) -> SceneModel:
    """The model that reads another scene, which may be another date of the same ground."""
    used, under = model.features.used, scene.grid.same_ground(field.grid, sample.pixels())
    before = bands_at(scene, under[under >= 0])[:, used]
    after = sample.values[:, sample.numbers >= 0][used].T[under >= 0]
    whole = ~np.isnan(before + after).any(axis=1)
    gains, offsets, steps = match_dates(before[whole], after[whole].astype(np.float64))
    features = replace(model.features, mapped=Spectra.learn(sample.values[used]), gains=gains, offsets=offsets)
    return replace(model, features=features, steps=model.steps + steps)
