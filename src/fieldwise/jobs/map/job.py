"""A scene and its labels in; a map, its areas, a report and points to label out."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from fieldwise.answers import Entry, Ledger, Place
from fieldwise.answers.audits import allowing_for_doubt
from fieldwise.answers.entries import rows_of
from fieldwise.answers.relabelling import has_relabelled, relabelled
from fieldwise.core.arrays import Array
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import reach
from fieldwise.jobs.folder import KEPT, MODEL, REPORT, SUMMARY, Folder, OtherJobError, digest
from fieldwise.jobs.map.answers import Sheets
from fieldwise.jobs.map.codes import adopt_codes, keep_codes, names_by_code, with_kept_codes
from fieldwise.jobs.map.learning import learn, taught
from fieldwise.jobs.map.names import AREAS, CONFIDENCE, MAP, NAMES, POINTS
from fieldwise.jobs.map.outcome import Mapped
from fieldwise.jobs.map.saving import save_model
from fieldwise.jobs.map.windows import decide_scene, with_answers
from fieldwise.jobs.options import MapOptions
from fieldwise.jobs.pipeline import Round, SheetJob, Stage, own_folder, run_round
from fieldwise.jobs.recorded import recorded
from fieldwise.jobs.summary import forecast_json
from fieldwise.rasters.labels import read_labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.maps import AUXILIARY, stored_map
from fieldwise.rasters.scene import Scene, SceneFiles
from fieldwise.report.map_page import write_map_report
from fieldwise.spatial.areas import Areas, Audit, draw_pixels
from fieldwise.tables import write_csv
from fieldwise.tables.names import name_key

OUTPUTS = (MAP, NAMES, CONFIDENCE, CONFIDENCE + AUXILIARY, AREAS, SUMMARY, REPORT, MODEL, POINTS, KEPT)


def make_map(options: MapOptions, listener: Listener) -> Mapped:
    with open_scene(options, listener) as job:
        return job.run()


@contextmanager
def open_scene(options: MapOptions, listener: Listener, *, takes_typed: bool = False) -> Iterator["SceneJob"]:
    with _scenes(options) as (scene, field):
        inputs = [*scene.data_files, *field.data_files, options.labels]
        with own_folder(options.out, OUTPUTS, inputs, options.answers, listener) as (folder, ledger):
            yield SceneJob(options, scene, field, folder, ledger, takes_typed=takes_typed)


class SceneJob(SheetJob[Mapped]):
    """Its folder is free, or holds an earlier map of this scene. The labels may have been edited since."""

    options: MapOptions
    sheet = POINTS

    def __init__(
        self, options: MapOptions, scene: Scene, field: Scene, folder: Folder, ledger: Ledger, *, takes_typed: bool
    ) -> None:
        self.options, self.scene, self.field, self.folder, self.ledger = options, scene, field, folder, ledger
        how = options.label, options.layer, options.unlabelled, options.follow_links, options.seed
        labels = read_labels(options.labels, scene.grid, *how)
        pixels, classes = labels.pixels.tolist(), [labels.legend.names[code] for code in labels.codes]
        notes: list[str] = []
        if has_relabelled(ledger):
            classes, notes = relabelled(ledger, pixels, classes)
            labels = labels.with_classes(classes)
        self.labels, self.classes = labels, labels.legend.names
        self.labelled_keys = list(zip(pixels, classes, strict=True))
        self.takes_typed, self.frame, self.notes = takes_typed, _tag(field), [*labels.notes, *notes]
        if ledger.edition is None:
            adopt_codes(ledger, folder.path / SUMMARY)
            ledger.move_to(self.frame, {}, self.describe)
        legend = with_kept_codes(labels.legend, ledger)
        names = dict(zip(legend.codes, legend.names, strict=True)) | names_by_code(ledger)
        self.sheets = Sheets(field.grid, self.frame, names, labels.column, options.unlabelled, options.follow_links)
        self.column, self._open = self.sheets.column, ExitStack()
        name = f"{self.frame} {name_key(self.column)}"
        if ledger.edition != self.frame or (folder.present and folder.record.get("job") != name):
            is_ours = folder.record or not folder.present
            what = "a job on other files or another label column" if is_ours else f"someone else's {folder.present[0]}"
            raise OtherJobError(f"{folder.path} already holds {what}. Choose another --out.")
        self.files = {path: self.sheets.read(path, self.notes) for path in self.answer_paths}
        folder.remember(job=name, **recorded(options))

    def run(self) -> Mapped:
        """The map's temporary files last until its outputs have moved in."""
        with self._open:
            return run_round(self)

    def learn(self) -> "_SceneRound":
        return _SceneRound(self, self._open)

    def legend(self, answers: Sequence[Entry]) -> Legend:
        """The labels' classes, and then those that only answers have."""
        new = sorted({str(entry.label) for entry in answers} - set(self.labels.legend.names))
        return with_kept_codes(self.labels.legend.adding(new), self.ledger)

    def describe(self, rows: Sequence[int]) -> list[Place]:
        return list(map(Place, rows))

    def name_of(self, row: int) -> str:
        return "the pixel at row {}, column {}".format(*divmod(row, self.field.shape[1]))

    def kept_columns(self, answers: Sequence[Entry]) -> dict[str, Array]:
        return self.sheets.kept_columns(answers)


class _SceneRound(Round[Mapped]):
    def __init__(self, job: SceneJob, files: ExitStack) -> None:
        self._job, self._files, self._answers = job, files, job.ledger.answers
        self._legend, labels = job.legend(self._answers), job.labels
        keep_codes(job.ledger, self._legend.names, self._legend.codes)
        with job.folder.listener.progress("Learning from the labelled pixels"):
            model, self._survey = learn(job.scene, job.field, labels, job.options.seed, job.notes)
            self._model, self._mapper, self._forecast = taught(
                model, self._survey, labels, self._answers, self._legend, job.notes, job.options.level
            )

    def decide(self, stage: Stage) -> None:
        """An answered pixel gets its answer. An audit still scores the class that the model gave it."""
        job, legend, answers = self._job, self._legend, self._answers
        windows = decide_scene(self._mapper, job.field, job.options.scheduler, job.folder.listener)
        said: dict[int, int] = {}
        labels = legend.positions(entry.label for entry in answers)
        windows = with_answers(windows, rows_of(answers), labels, job.field.shape[1], said)
        self._stored = stored = self._files.enter_context(stored_map(job.field.grid, legend, windows))
        audit = audit_of(answers, legend)
        decided = np.array([said[pixel] for pixel in audit.pixels.tolist()], np.intp)
        areas = Areas.estimate(stored, self._forecast, audit, job.options.seed, decided)
        self._areas = replace(areas, forecast=allowing_for_doubt(areas.forecast, answers))
        if (fact := f"forecast of {job.frame}") not in job.ledger.facts:
            job.ledger.note(fact, {"classes": legend.names} | forecast_json(self._areas.forecast))
        stored.copy_to(stage, MAP, CONFIDENCE)
        paths = job.folder.path / MAP, job.folder.path / CONFIDENCE
        self._files.push(lambda failure, *_: None if failure else stored.remove_stale_sidecars(*paths))

    def draw_audit(self, round: int, answered: Array) -> list[Entry]:
        options = self._job.options
        rng = np.random.default_rng([options.seed, round])
        drawn, probabilities = draw_pixels(self._stored, len(self._legend.names), options.audit, rng, answered)
        return [
            Entry(pixel, None, each, round) for pixel, each in zip(drawn.tolist(), probabilities.tolist(), strict=True)
        ]

    def ask(self, passed: Array) -> list[int]:
        return self._model.questions(self._survey, self._job.options.ask, passed).tolist()

    def report(self, questions: list[Entry], stage: Stage) -> Mapped:
        job, field = self._job, self._job.field
        found = job.labels, self._legend, self._model, self._areas, self._answers, questions, job.notes
        target = float(job.folder.record.get("target") or 0) or None
        mapped, picture = Mapped(job.options, field.files, field.grid, *found, target), field.picture(field.overview())
        with job.folder.listener.progress("Writing the areas and the report"):
            write_csv(stage(AREAS), mapped.areas)
            save_model(stage(MODEL), self._model, self._legend)
            write_map_report(stage(REPORT), mapped.findings, picture, *self._stored.overview(picture.shape[:2]))
            stage(SUMMARY).write_text(mapped.json() + "\n", encoding="utf-8")
            job.sheets.write_points(stage(POINTS), questions)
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


def audit_of(answers: list[Entry], legend: Legend) -> Audit:
    drawn = [entry for entry in answers if entry.probability]
    probabilities, rounds = np.array([entry.probability for entry in drawn]), np.array([entry.round for entry in drawn])
    return Audit(rows_of(drawn), legend.positions(entry.label for entry in drawn), probabilities, rounds)
