"""A scene and its labels in; a map, its areas, a report and points to label out."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import reach
from fieldwise.jobs.folder import KEPT, MODEL, REPORT, SUMMARY, Folder, OtherJobError, claim, digest
from fieldwise.jobs.map import AREAS, CONFIDENCE, MAP, NAMES, POINTS, MapOptions
from fieldwise.jobs.map.answers import Sheets, pixels_of
from fieldwise.jobs.map.learning import learn, taught
from fieldwise.jobs.map.outcome import Mapped
from fieldwise.jobs.map.saving import save_model
from fieldwise.jobs.map.windows import decide_scene
from fieldwise.jobs.recorded import recorded
from fieldwise.jobs.sheet import Entry
from fieldwise.rasters.labels import Labels, read_labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.maps import AUXILIARY, StoredMap, stored_map
from fieldwise.rasters.scene import Scene, SceneFiles
from fieldwise.report.map_page import write_map_report
from fieldwise.spatial.areas import Areas, Audit, draw_pixels
from fieldwise.spatial.model import SceneModel, Survey
from fieldwise.tables import write_csv
from fieldwise.tables.names import listed, name_key

OUTPUTS = (MAP, NAMES, CONFIDENCE, CONFIDENCE + AUXILIARY, AREAS, SUMMARY, REPORT, MODEL, POINTS, KEPT)


@dataclass(frozen=True)
class MapJob:
    """The open files of a job, and the folder that it owns."""

    options: MapOptions
    scene: Scene
    field: Scene
    labels: Labels
    sheets: Sheets
    folder: Folder
    digest: str


def make_map(options: MapOptions, listener: Listener) -> Mapped:
    with open_job(options, listener) as job:
        return map_in(job)


@contextmanager
def open_job(options: MapOptions, listener: Listener) -> Iterator[MapJob]:
    with _scenes(options) as (scene, field):
        how = options.label, options.layer, options.unlabelled, options.follow_links, options.seed
        labels = read_labels(options.labels, scene.grid, *how)
        sheets = Sheets(field.grid, _tag(field), labels.legend, labels.column, options.unlabelled, options.follow_links)
        with _own_folder(options, [scene, field], sheets, listener) as (folder, job):
            yield MapJob(options, scene, field, labels, sheets, folder, job)


def map_in(job: MapJob) -> Mapped:
    options, field, labels, listener = job.options, job.field, job.labels, job.folder.listener
    answers, remarks = job.sheets.gather(job.folder, options.answers)
    notes = [*labels.notes, *remarks]
    legend = with_new_classes(labels.legend, answers, notes)
    with listener.progress("Learning from the labelled pixels"):
        model, survey = learn(job.scene, field, labels, options.seed, notes)
        model, mapper, forecast = taught(model, survey, labels, answers, legend, notes)
    with (
        stored_map(field.grid, legend, decide_scene(mapper, field, options.scheduler, listener)) as stored,
        listener.progress("Writing the areas and the report"),
    ):
        areas = Areas.estimate(stored, forecast, audit_of(answers, legend), options.seed)
        points = _choose_points(model, survey, stored, answers, options)
        mapped = Mapped(options, field.files, field.grid, labels, legend, model, areas, answers, points, notes)
        _write(mapped, stored, job)
    return mapped


@contextmanager
def _scenes(options: MapOptions) -> Iterator[tuple[Scene, Scene]]:
    """The labelled scene and the one to map, which may be the same."""
    with ExitStack() as stack:
        scene = field = stack.enter_context(SceneFiles.find(options.scene, options.follow_links, options.labels).open())
        if options.field:
            files = SceneFiles.find(options.field, options.follow_links, options.labels)
            field = stack.enter_context(replace(files, wanted=scene.names).open(str(scene.files)))
        if options.scheduler:
            reach(options.scheduler).close()  # fails before any long work
        yield scene, field


def _tag(scene: Scene) -> str:
    digests = sorted(map(digest, scene.data_files)) or list(map(str, scene.files.paths))
    return "scene-" + hashlib.sha256(" ".join(digests).encode()).hexdigest()[:12]


@contextmanager
def _own_folder(
    options: MapOptions, scenes: list[Scene], sheets: Sheets, listener: Listener
) -> Iterator[tuple[Folder, str]]:
    """A folder that is free or holds an earlier map of this scene. The labels may have been edited since."""
    job, inputs = f"{sheets.tag} {name_key(sheets.column)}", [file for scene in scenes for file in scene.data_files]
    with claim(options.out, OUTPUTS, [*inputs, options.labels], listener) as folder:
        folder.keep_as_private_as(options.answers)
        if (present := folder.present) and folder.record.get("job") != job:
            what = "a job on other files or another label column" if folder.record else f"someone else's {present[0]}"
            raise OtherJobError(f"{folder.path} already holds {what}. Choose another --out.")
        yield folder, job


def with_new_classes(legend: Legend, answers: list[Entry], notes: list[str]) -> Legend:
    if new := [name for name in dict.fromkeys(str(entry.label) for entry in answers) if name not in legend.names]:
        notes.append(f"The answers name a class that no label has: {listed(new)}.")
    return legend.adding(new)


def audit_of(answers: list[Entry], legend: Legend) -> Audit:
    drawn = [entry for entry in answers if entry.chance]
    chances, rounds = np.array([entry.chance for entry in drawn]), np.array([entry.round for entry in drawn])
    return Audit(pixels_of(drawn), legend.positions(entry.label for entry in drawn), chances, rounds)


def _choose_points(
    model: SceneModel, survey: Survey, stored: StoredMap, answers: list[Entry], options: MapOptions
) -> list[Entry]:
    """The next points to label. The audit is drawn first, so that those most worth asking about can be audited too."""
    round, answered = 1 + max((entry.round for entry in answers), default=0), pixels_of(answers)
    rng = np.random.default_rng([options.seed, round])
    drawn, chances = draw_pixels(stored, len(stored.legend.names), options.audit, rng, answered)
    asked = model.questions(survey, options.ask, np.r_[answered, drawn])
    audit = [Entry(pixel, None, chance, round) for pixel, chance in zip(drawn.tolist(), chances.tolist(), strict=True)]
    return [Entry(pixel, round=round) for pixel in asked.tolist()] + audit


def _write(mapped: Mapped, stored: StoredMap, job: MapJob) -> None:
    picture, sheets = job.field.picture(job.field.overview()), job.sheets
    with job.folder.writing(job=job.digest, **recorded(job.options)) as stage:
        stored.copy_to(stage, MAP, CONFIDENCE)
        write_csv(stage(AREAS), mapped.areas)
        save_model(stage(MODEL), mapped.model, mapped.legend)
        write_map_report(stage(REPORT), mapped.findings, picture, *stored.overview(picture.shape[:2]))
        stage(SUMMARY).write_text(mapped.json() + "\n", encoding="utf-8")
        sheets.write_points(stage(POINTS), mapped.to_label)
        if mapped.answers:
            write_csv(stage(KEPT), sheets.kept_columns(mapped.answers))
    stored.remove_stale_sidecars(job.folder.path / MAP, job.folder.path / CONFIDENCE)
