"""Label the pixels of a `map`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fieldwise.answers import Entry
from fieldwise.answers.audits import allowing_for_doubt
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.label.items import Item, Picture
from fieldwise.jobs.label.job import Lesson, Listed, suspect
from fieldwise.jobs.map.codes import names_by_code
from fieldwise.jobs.map.job import SceneJob, audit_of
from fieldwise.jobs.map.learning import learn, taught
from fieldwise.jobs.summary import Summary
from fieldwise.report.wording import number
from fieldwise.spatial.areas import sampled_forecast
from fieldwise.spatial.model import SceneModel, Survey
from fieldwise.spatial.sampling import bands_at

_CHIPS = {"Close": 12, "Around": 60}  # radii in pixels
_MOST_DRAWS = 2_000_000


class SceneItems:
    metric: str | None = None

    def __init__(self, job: SceneJob) -> None:
        self.job, self._learned_from = job, job.labelled_keys
        with job.folder.listener.progress("Learning from the labelled pixels"):
            self._model, self._survey = learn(job.scene, job.field, job.labels, job.options.seed, [])
        self._labelled = np.flatnonzero(~np.isnan(self._model.features.at(job.scene, job.labels.pixels)[:, 0]))
        self.n_labelled = len(self._labelled)
        self.title, self.size, self.miss_rates = str(job.field.files), job.field.grid.size, dict[str, float]()

    def random_rows(self) -> Iterator[int]:
        field, rng = self.job.field, np.random.default_rng([self.job.options.seed, self.size, 1])
        pixels = rng.choice(field.grid.size, min(field.grid.size, _MOST_DRAWS), replace=False)
        return (int(pixel) for pixel in pixels if not np.isnan(bands_at(field, pixel[None])).all())

    def learn(self, answers: Sequence[Entry]) -> Lesson:
        job = self.job
        if (labelled_keys := job.labelled_keys) is not self._learned_from:
            job.labels = job.labels.with_classes([label for _, label in labelled_keys])
            self._model, self._survey = learn(job.scene, job.field, job.labels, job.options.seed, [])
            self._learned_from = labelled_keys
        return _SceneLesson(job, self._model, self._survey, list(answers))

    def item(self, row: int, side: int) -> Item:
        """A field pixel's number is its row, and a labelled one's position counts down from -1."""
        scene, pixel = (self.job.field, row) if row >= 0 else (self.job.scene, self.labelled(row)[0])
        down, across = divmod(pixel, scene.shape[1])
        usual = self._survey.sample.values if scene is self.job.field else None
        chips = {caption: scene.chip(down, across, radius) for caption, radius in _CHIPS.items()}
        pictures = [
            Picture.of_pixels(name, scene.picture(chip, usual), 1 / chip.shape[1]) for name, chip in chips.items()
        ]
        ((x, y),), bands = scene.grid.centres(np.array([pixel])), bands_at(scene, np.array([pixel]))[0].tolist()
        cells: dict[str, str | None] = {"x": f"{x:.10g}", "y": f"{y:.10g}"} if scene.grid.is_placed else {}
        cells |= {
            name: None if np.isnan(value) else number(value) for name, value in zip(scene.names, bands, strict=True)
        }
        return Item(f"Row {down:,}, column {across:,}", {}, pictures, cells)

    def labelled(self, row: int) -> tuple[int, str]:
        return self.job.labelled_keys[self._labelled[-1 - row]]

    def named(self, text: str) -> str:
        return replace(self.job.sheets, names=self.job.sheets.names | names_by_code(self.job.ledger)).named(text)

    def finish(self, target: float | None) -> Summary:
        """The labels are read afresh, as they may have been corrected meanwhile."""
        job, options = self.job, replace(self.job.options, answers=(), rename=None)
        with job.ledger.transaction():
            mapped = SceneJob(options, job.scene, job.field, job.folder, job.ledger, takes_typed=True).run()
        return Summary(str(mapped))


class _SceneLesson(Lesson):
    def __init__(self, job: SceneJob, model: SceneModel, survey: Survey, answers: list[Entry]) -> None:
        self._job, self._survey, self._answers = job, survey, answers
        self._legend = job.legend(answers)
        self._model, self._mapper, self._forecast = taught(model, survey, job.labels, answers, self._legend, [])

    def questions(self, n: int, passed: Collection[int]) -> list[int]:
        return self._model.questions(self._survey, n, np.array(list(passed), np.int64)).tolist()

    def forecast(self) -> Forecast:
        audit = audit_of(self._answers, self._legend)
        said = self._mapper.classes_at(self._job.field, audit.pixels)
        return allowing_for_doubt(sampled_forecast(self._forecast, audit, said, self._job.options.seed), self._answers)

    def suspects(self) -> list[Listed]:
        """Audit points never teach, so they are not among these."""
        asked = np.array([entry.row for entry in self._answers if not entry.probability], np.int64)
        asked, names = asked[~np.isnan(self._model.features.at(self._job.field, asked)[:, 0])], self._legend.names
        found = []
        for each in self._model.classifier.suspect_labels().to_pylist():
            row = int(asked[each["row"]]) if each["source"] == "answer" else -1 - each["row"]
            found.append(suspect(row, each, names.__getitem__, "pixel"))
        return found

    def rejected(self) -> list[Listed]:
        reasons = self._model.classifier.decide(self._survey.table)["reason"].to_pylist()
        pairs = zip(self._survey.pixels.tolist(), reasons, strict=False)
        return [Listed(pixel, None, "Unlike any labelled pixel") for pixel, reason in pairs if reason]
