"""The geometry of the page's pictures. The templates draw them."""

import math
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.cells import as_cells
from fieldwise.core.inputs.labels import class_codes
from fieldwise.features.columns import as_table
from fieldwise.forecasting.forecast import Forecast
from fieldwise.report.findings import Findings
from fieldwise.tables.names import counting_order

MOST_CLASSES = 60
COLOURS = 10
MAP_WIDTH, MAP_HEIGHT = 500, 400
_MOST_LABELLED, _MOST_FIELD = 300, 900


def shown_classes(forecast: Forecast) -> Array:
    """All classes or, if they are too many to read, those that matter most in the field."""
    return _foremost(forecast, MOST_CLASSES)


def _foremost(forecast: Forecast, most: int) -> Array:
    """The commonest classes, in the order of their names: "grade 9" comes before "grade 10"."""
    commonest = np.argsort(-forecast.shares - forecast.confusion.sum(axis=0), kind="stable")[:most]
    return np.array(sorted(commonest, key=lambda i: counting_order(forecast.classes[i])))


def shaded_confusion(forecast: Forecast) -> list[list[tuple[int, float]]]:
    """For each pair of shown classes, the number of rows and a shade from 0 to 1 that keeps small numbers visible."""
    shown = shown_classes(forecast)
    rows = np.round(forecast.rows * forecast.confusion[np.ix_(shown, shown)]).astype(int)
    shades = 0.06 + 0.94 * np.sqrt(rows / max(rows.max(), 1))
    return [list(zip(*line, strict=True)) for line in zip(rows.tolist(), shades.tolist(), strict=True)]


def mix_ups(forecast: Forecast, most: int = 5) -> list[tuple[Any, Any, float]]:
    """The commonest errors: the true class, the decision, and how many rows."""
    errors = forecast.rows * (forecast.confusion - np.diag(np.diag(forecast.confusion)))
    cells = zip(*np.unravel_index(np.argsort(-errors, axis=None)[:most], errors.shape), strict=True)
    return [(forecast.classes[i], forecast.classes[j], errors[i, j]) for i, j in cells if errors[i, j] >= 0.5]


def ticks(highest: float) -> Array:
    """Round marks from zero that reach `highest` in at most five steps.

    >>> ticks(0.17)
    array([0.  , 0.05, 0.1 , 0.15, 0.2 ])
    """
    step = next(step for step in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if 5 * step >= highest)
    return step * np.arange(max(math.ceil(highest / step), 1) + 1)


@dataclass(frozen=True)
class RejectCurve:
    line: str
    """SVG points in a square of 100."""
    ticks: Array
    examples: list[tuple[float, float]]
    """A few reject rates, each with the error among the rest."""

    @classmethod
    def of(cls, forecast: Forecast) -> "RejectCurve":
        rates, errors = forecast.reject_rates, forecast.accepted_errors
        marks = ticks(errors.max())
        line = " ".join(f"{100 * x:.1f},{100 - 100 * y / marks[-1]:.1f}" for x, y in zip(rates, errors, strict=True))
        return cls(line, marks, [(rate, float(np.interp(rate, rates, errors))) for rate in (0, 0.1, 0.25, 0.5)])


@dataclass(frozen=True)
class RowMap:
    """Labelled and field rows on one flat map. Each text is an SVG path of dots."""

    arrived: str
    labelled_by_colour: list[str]
    field_by_colour: list[str]
    """The field after correction, by its decisions. The last colour is for all classes that have none of their own."""
    coloured: Array
    corrected: bool

    @classmethod
    def of(cls, findings: Findings) -> "RowMap":
        model, rng = findings.model, np.random.default_rng(0)
        labelled_rows = rng.permutation(np.flatnonzero(findings.codes >= 0))[:_MOST_LABELLED]
        field_rows = rng.permutation(len(findings.field))[:_MOST_FIELD]
        codes = findings.codes[labelled_rows]
        decided = class_codes(as_cells(findings.decisions["decision"])[field_rows], model.classes_)
        field = _take(findings.field, field_rows)
        arrived, seen = model.embed(field, corrected=False), model.embed(field)
        labelled = model.embed(_take(findings.labelled, labelled_rows), corrected=False) if len(codes) else arrived[:0]

        axes = _telling_axes(np.vstack([labelled, arrived]), np.r_[codes, len(model.classes_) + decided])
        flat = _fitted([labelled @ axes, arrived @ axes, seen @ axes])
        coloured = _foremost(findings.forecast, COLOURS)
        colours = np.full(len(model.classes_), len(coloured))
        colours[coloured] = np.arange(len(coloured))
        return cls(
            _dots(flat[1]),
            [_dots(flat[0][colours[codes] == colour]) for colour in range(len(coloured) + 1)],
            [_dots(flat[2][colours[decided] == colour]) for colour in range(len(coloured) + 1)],
            model.classes_[coloured],
            not np.allclose(arrived, seen),
        )


def _take(X: Any, rows: Array) -> Any:
    return nw.to_native(as_table(X)[rows], pass_through=True)


def _telling_axes(points: Array, groups: Array) -> Array:
    """The two directions that best part the groups' centres. The rows' own spread settles what those leave open."""
    from sklearn.utils.extmath import randomized_svd

    if points.shape[1] == 1:
        return np.array([[1.0, 0.0]])
    centred = points - np.median(points, axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.maximum(lengths / (3 * np.median(lengths) + 1e-9), 1)  # or one wild row would claim an axis
    centred -= centred.mean(axis=0)
    members = one_hot(np.unique(groups, return_inverse=True)[1], len(np.unique(groups))).T
    centres = np.sqrt(members.sum(axis=1, keepdims=True)) * (normalise(members) @ centred)
    return randomized_svd(np.vstack([centres, 0.2 * centred]), 2, n_iter=2, random_state=0)[2].T


def _fitted(clouds: list[Array]) -> list[Array]:
    """The clouds on one scale that fills the map. Stray rows are drawn at its edge."""
    low = np.min([np.quantile(cloud, 0.01, axis=0) for cloud in clouds if len(cloud)], axis=0)
    high = np.max([np.quantile(cloud, 0.99, axis=0) for cloud in clouds if len(cloud)], axis=0)
    centre, extent = (low + high) / 2, np.maximum(high - low, 1e-9)
    return [
        (0.5 + np.clip(0.84 * (cloud - centre) / extent, -0.48, 0.48)) * [MAP_WIDTH, MAP_HEIGHT] for cloud in clouds
    ]


def _dots(points: Array) -> str:
    return "".join(f"M{x} {y}h.1" for x, y in points.round().astype(int).tolist())
