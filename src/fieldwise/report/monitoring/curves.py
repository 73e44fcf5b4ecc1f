"""For two classes: the ROC, precision-recall and lift curves, a reliability diagram, and other thresholds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fieldwise.core.arrays import Array
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.forecasting.metrics import Metric, Ranked, of_decisions
from fieldwise.forecasting.scored import Scored
from fieldwise.report.monitoring.charts import Axis

_ACROSS = np.r_[0, 0.0025, 0.005, np.linspace(0.01, 1, 100)]
_FLAGGED = np.array([0.25, 0.5, 1, 1.5, 2, 4])  # times the positive class's share
_DRAWS, _ROWS_A_BIN = 100, 30


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    up: str
    axis: Axis
    chance: str
    forecast: str
    band: str
    true: str
    """These four are SVG points."""


@dataclass(frozen=True)
class Threshold:
    score: float
    flagged: float
    recall: float
    precision: float
    metrics: dict[str, float]


@dataclass(frozen=True)
class Curves:
    positive: object
    code: int
    costs: Array
    forecast: Ranked | None
    true: Ranked | None
    held_out: Ranked | None = None
    """It stands in for the truth in the reliability diagram."""
    level: float = LEVEL
    plausible: Ranked | None = None
    """The draws that the bands span."""

    @classmethod
    def of(
        cls, positive: object, code: int | None, forecast: Ranked | None, scored: Scored | None, costs: Array
    ) -> "Curves | None":
        if code is None:
            return None
        true = None
        if scored and scored.is_representative and len(set(scored.truth == code)) == 2:
            true = scored.ranked(code)
        return cls(positive, code, costs, forecast, true) if forecast or true else None

    @classmethod
    def foreseen(cls, forecast: Forecast, scored: Scored | None, codes: Array, held_out: Array) -> "Curves | None":
        """`held_out` has the scores of labelled rows, whose classes are `codes`."""
        if (code := forecast.draws.positive) is None:
            return None
        curves = cls.of(forecast.positive, code, forecast.typically_ranked[0], scored, forecast.draws.costs)
        return curves and replace(
            curves,
            held_out=Ranked.of(held_out[:, code], codes == code),
            level=forecast.level,
            plausible=forecast.ranked[0],
        )

    @cached_property
    def share(self) -> float:
        return float(self._best.positives.sum() / (self._best.positives + self._best.negatives).sum())

    @property
    def charts(self) -> list[Chart]:
        titles = (
            ("ROC curve", "False alarms, of the other rows", "Found, of the class", (0, 1)),
            ("Precision and recall", "Found, of the class", "Right, of the rows flagged", (self.share, self.share)),
            ("Lift", "Flagged, of all rows", "Times as many found as by chance", (1, 1)),
        )
        drawn, typical, true = (
            None if each is None else _curves(each) for each in (self.plausible, self.forecast, self.true)
        )
        charts = []
        for number, (name, across, up, chance) in enumerate(titles):
            bands = np.full((3, len(_ACROSS)), np.nan)
            if drawn is not None and typical is not None and len(drawn) and len(typical):
                bands = np.quantile(drawn[:, number], [(1 - self.level) / 2, 0.5, (1 + self.level) / 2], axis=0)
                bands[1] = np.median(typical[:, number], axis=0)
            real = bands[0] * np.nan if true is None else true[0, number]
            axis = Axis.spanning([0, 1, *bands[1], *real]) if name == "Lift" else Axis([0, 0.25, 0.5, 0.75, 1])
            band = axis.points(np.r_[_ACROSS, _ACROSS[::-1]], np.r_[bands[0], bands[2, ::-1]])
            lines = axis.points((0, 1), chance), axis.points(_ACROSS, bands[1]), band, axis.points(_ACROSS, real)
            charts.append(Chart(name, across, up, axis, *lines))
        return charts

    @cached_property
    def reliability(self) -> list[tuple[float, Metric]]:
        """For rows of like scores: their mean score, and the share that are of the class, with Wilson's interval."""
        if (ranked := self.true or self.held_out) is None:
            return []
        rows = ranked.positives + ranked.negatives
        # Bins are even in the mean of two ranks: among the rows, and among the positive rows that the scores expect.
        ranks = (_ranks(rows) + _ranks(rows * ranked.scores)) / 2
        bins = np.unique((ranks * np.clip(rows.sum() // _ROWS_A_BIN, 2, 10)).astype(np.intp), return_inverse=True)[1]
        n, found, scores = (np.bincount(bins, each) for each in (rows, ranked.positives, rows * ranked.scores))
        z = ndtri((1 + self.level) / 2)
        centre, half = (found + z**2 / 2) / (n + z**2), z * np.sqrt(found * (n - found) / n + z**2 / 4) / (n + z**2)
        return list(zip((scores / n).tolist(), map(Metric, found / n, centre - half, centre + half), strict=True))

    @cached_property
    def reliability_axis(self) -> Axis:
        return Axis.spanning([0, *(min(max(score, rate.high), 1) for score, rate in self.reliability)])

    @property
    def thresholds(self) -> list[Threshold]:
        best, thresholds = self._best, []
        found, wrong = best.positives.cumsum(), best.negatives.cumsum()
        flagged = (found + wrong) / (found[-1] + wrong[-1])
        wanted = _FLAGGED * self.share / (1 + (_FLAGGED - 1) * self.share)
        for at in np.unique(np.abs(flagged[:, None] - wanted).argmin(axis=0)):
            confusion = np.array([[wrong[-1] - wrong[at], wrong[at]], [found[-1] - found[at], found[at]]])
            metrics = of_decisions(confusion if self.code else confusion[::-1, ::-1], self.costs, self.code)
            rates = flagged[at], found[at] / max(found[-1], 1e-12), found[at] / max(found[at] + wrong[at], 1e-12)
            figures = {name: float(each) for name, each in metrics.items()}
            thresholds.append(Threshold(float(best.scores[at]), *rates, figures))
        return thresholds

    @cached_property
    def _best(self) -> Ranked:
        """The truth, or else the median of the forecast's draws."""
        if self.true:
            return self.true
        assert self.forecast is not None
        positives, negatives = (np.median(each, axis=0) for each in (self.forecast.positives, self.forecast.negatives))
        return replace(self.forecast, positives=positives, negatives=negatives)


def _ranks(counts: Array) -> Array:
    """The share of all that come before each count's middle."""
    return (counts.cumsum() - counts / 2) / (counts.sum() + 1e-12)


def _curves(ranked: Ranked) -> Array:
    """Draws by the three curves by `_ACROSS`."""
    sides = (np.atleast_2d(each) for each in (ranked.positives, ranked.negatives))
    curves = []
    for positives, negatives in zip(*(each[:: max(len(each) // _DRAWS, 1)] for each in sides), strict=True):
        found, wrong = np.r_[0, positives.cumsum()], np.r_[0, negatives.cumsum()]
        if found[-1] > 1e-9 and wrong[-1] > 1e-9:
            recall, rows, some = found / found[-1], found + wrong, np.maximum(_ACROSS, 0.01)
            roc = np.interp(_ACROSS, wrong / wrong[-1], recall)
            precision = some * found[-1] / np.interp(some, recall, rows)
            lift = np.interp(some, rows / rows[-1], recall) / some
            curves.append([roc, precision, lift])
    return np.array(curves)
