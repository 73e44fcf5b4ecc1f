"""What a map job found, for the report, for areas.csv and summary.json, and for the terminal."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from fieldwise import __version__
from fieldwise.adaptation.diagnosis import Diagnosis
from fieldwise.answers import Entry
from fieldwise.answers.consensus import team_summary
from fieldwise.core.arrays import Array
from fieldwise.core.text_tables import aligned
from fieldwise.field.advice import Certification, certify_accuracy
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.folder import REPORT
from fieldwise.jobs.map.names import AREAS, MAP, POINTS
from fieldwise.jobs.options import MapOptions
from fieldwise.jobs.summary import forecast_json, json_text
from fieldwise.jobs.watching import interval
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.labels import Labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.scene import SceneFiles
from fieldwise.report.map_page import MapFindings, hectares
from fieldwise.report.wording import flagged_lines, label_command, percent, short
from fieldwise.spatial.areas import Areas
from fieldwise.spatial.dates import MATCH
from fieldwise.spatial.model import SceneModel


@dataclass(frozen=True, repr=False)
class Mapped:
    """A finished map: its `areas`, the `forecast` of its errors, and the `diagnosis`."""

    options: MapOptions
    files: SceneFiles
    grid: Grid
    labels: Labels
    legend: Legend
    model: SceneModel
    estimates: Areas
    answers: list[Entry]
    to_label: list[Entry]
    remarks: list[str]
    target_accuracy: float | None = None

    @property
    def forecast(self) -> Forecast:
        """By area, and from the audit if there is one."""
        return self.estimates.forecast

    @cached_property
    def diagnosis(self) -> Diagnosis:
        known = self.model.classifier.classes_
        return self.model.classifier.diagnosis_.with_shares(
            self.forecast.shares[known], self.forecast.share_intervals[known]
        )

    @property
    def areas(self) -> dict[str, Array]:
        """The columns of areas.csv."""
        areas, forecast = self.estimates, self.forecast
        figures = {"mapped_hectares": areas.mapped}
        for name, best, intervals in [
            ("hectares", areas.estimated, areas.intervals),
            ("share", forecast.shares, forecast.share_intervals),
            ("users_accuracy", forecast.precision, forecast.precision_intervals),
            ("producers_accuracy", forecast.recall, forecast.recall_intervals),
        ]:
            low, high = np.where(np.isnan(best), np.nan, intervals.T)
            figures |= {name: best, f"{name}_low": low, f"{name}_high": high}
        return {
            "class": np.array(self.legend.names),
            "code": np.array(self.legend.codes),
            "pixels": areas.pixels,
            **{name: np.array([float(f"{cell:.7g}") for cell in cells]) for name, cells in figures.items()},
            "audited": areas.audited,
            "basis": np.full(len(areas.pixels), "audit" if forecast.audited else "forecast"),
        }

    @property
    def notes(self) -> list[str]:
        areas, notes = self.estimates, list(self.remarks)
        if blank := self.grid.size - self.forecast.rows:
            notes.append(f"Pixels without data are left blank, and out of the areas ({blank:,}).")
        if np.isnan(areas.mapped).all():
            notes.append("The scene is not rectified to a coordinate system, so areas are shares, and not hectares.")
        if self.forecast.audited and (missed := int(((areas.audited == 0) & (areas.pixels > 0)).sum())):
            notes.append(f"The audit has no point in {missed} of the mapped classes, where the forecast stands in.")
        return notes

    @cached_property
    def findings(self) -> MapFindings:
        return MapFindings(
            scene=str(self.files),
            column=self.labels.column,
            colours=self.legend.colours,
            codes=self.legend.codes,
            areas=self.estimates,
            diagnosis=self.diagnosis,
            context=self.model.steps,
            learned=self._learned,
            asked=len(self.to_label) - self._to_audit,
            to_audit=self._to_audit,
            notes=self.notes,
            label_command=label_command(self.options.out),
            target=self._target,
            warning=self._warning,
            team=team_summary(entry.votes for entry in self.answers),
        )

    def json(self) -> str:
        summary = {
            "version": __version__,
            "scene": {"files": [str(path.absolute()) for path in self.files.paths], "shape": self.grid.shape},
            "label": self.labels.column,
            "classes": self.legend.names,
            "pixels": {
                "labelled": len(self.labels.pixels),
                "mapped": self.forecast.rows,
                "answered": len(self.answers),
            },
            "context": list(map(asdict, self.model.steps)),
            "diagnosis": {"summary": self.diagnosis.summary} | asdict(self.diagnosis),
            "forecast": forecast_json(self.forecast),
            "areas": self.areas,
            "target": self._target and {"accuracy": self.target_accuracy} | asdict(self._target),
            "team": self.findings.team,
            "notes": self.notes,
        }
        return json_text(summary)

    def __repr__(self) -> str:
        forecast, out = self.forecast, self.options.out
        basis = f"from {forecast.audited} audit points" if forecast.audited else "without an audit"
        lines = [
            f"Learned {len(self.model.classifier.classes_)} classes from {self._learned}.",
            *self.notes,
            *map(str, self.model.steps),
            self.diagnosis.summary,
            "",
            *self._table(),
            "",
            f"Map         {out / MAP}",
            f"Areas       {out / AREAS}",
            f"Report      {out / REPORT}",
            f"Label next  {out / POINTS} ({len(self.to_label) - self._to_audit} asked, {self._to_audit} audit)",
            "",
            f"Accuracy {forecast.accuracy:.1%} ({interval(forecast)}, {basis})",
            *map(str, filter(None, [self._target, self._warning])),
            *flagged_lines(self.findings.team),
        ]
        if not forecast.audited:
            lines.append(f"For areas that you can publish, label the points in {POINTS}, and pass --answers.")
            lines.append(f"Or label them in the browser: {label_command(out)}")
        return "\n".join(lines)

    def _table(self) -> list[str]:
        areas, forecast = self.estimates, self.forecast
        unit, word, figures = "ha", hectares, (areas.mapped, areas.estimated, *areas.intervals.T)
        if np.isnan(areas.mapped).all():
            unit, word = "share", percent  # type: ignore[assignment]
            figures = areas.pixels / forecast.rows, forecast.shares, *forecast.share_intervals.T
        rows = zip(map(short, self.legend.names), *(map(word, each) for each in figures), strict=True)
        return aligned([["class", f"mapped {unit}", f"estimated {unit}", "from", "to"], *map(list, rows)])

    @property
    def _target(self) -> Certification | None:
        return None if self.target_accuracy is None else certify_accuracy(self.forecast, self.target_accuracy)

    @property
    def _warning(self) -> str:
        if not any(step.name == MATCH and not step.kept for step in self.model.steps):
            return ""
        return "Look for clouds: this scene hardly looks like the labelled one, and the map is wrong under any."

    @property
    def _learned(self) -> str:
        taught = sum(not entry.probability for entry in self.answers)
        groups, bands = self.labels.n_groups, len(self.model.features.used)
        labelled = f"{len(self.labels.pixels):,} pixels of {groups:,} polygons or points"
        return f"{labelled}{f' and {taught:,} answers' * bool(taught)}, in {bands} band{'s' * (bands != 1)}"

    @property
    def _to_audit(self) -> int:
        return sum(entry.probability is not None for entry in self.to_label)
