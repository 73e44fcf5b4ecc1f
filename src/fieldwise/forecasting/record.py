"""A forecast that learns from how the earlier ones turned out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fieldwise.core.arrays import normalise
from fieldwise.forecasting.forecast import Forecast, intervals_of
from fieldwise.forecasting.metrics import Metric

_OWN_WEIGHT, _DECAY = 3.0, 0.8  # the forecast's own spread counts as so many batches, and each older one for less
_NARROWEST, _WIDEST = 0.5, 4.0
_CLEAR_MISS = 1.25  # times as far from the best guess as the interval's end

Record = Sequence[tuple[Mapping[str, Metric], Mapping[str, float]]]
"""Each earlier forecast and the realised metrics, from the first."""


def with_record(forecast: Forecast, record: Record, *, is_unmoved: bool) -> Forecast:
    """Pool the forecast's variance with the squares of the earlier errors, as under an inverse chi-squared prior.

    It narrows only for a field that has not moved, and widens only once a forecast has clearly missed. Its best guess
    stays, since the model has learned from the same outcomes.
    """
    if not record:
        return forecast
    deviations, weights = 2 * ndtri((1 + forecast.level) / 2), _DECAY ** np.arange(len(record))[::-1]
    spreads = {
        name: (each.high - each.low) / deviations for name, each in forecast.metrics.items() if each.high > each.low
    }
    squares = [
        [((true[name] - said[name].value) / spreads[name]) ** 2 for name in spreads.keys() & said.keys() & true.keys()]
        for said, true in record
    ]
    pooled = [np.nanmax([0, *each]) if each else 1.0 for each in squares]
    factor = np.sqrt((_OWN_WEIGHT + weights @ pooled) / (_OWN_WEIGHT + weights.sum()))
    luck = np.sqrt(forecast.accuracy * (1 - forecast.accuracy) / forecast.rows) / spreads.get("accuracy", 1e-9)
    has_missed = any(_is_missed(said[name], true[name]) for said, true in record for name in said.keys() & true.keys())
    factor = np.clip(factor, min(max(_NARROWEST, luck), 1) if is_unmoved else 1, _WIDEST if has_missed else 1)
    if factor == 1:
        return forecast
    draws, best = forecast.draws, forecast.confusion
    scaled = (best + factor * (draws.confusions - best)).clip(0)
    confusions = normalise(scaled.swapaxes(1, 2)).swapaxes(1, 2) * best.sum(axis=0)
    ranking = draws.ranking and replace(draws.ranking, spread=factor * draws.ranking.spread)
    draws = replace(draws, confusions=confusions, ranking=ranking)
    why = f" Its intervals are {'wider' if factor > 1 else 'narrower'} for how the earlier forecasts turned out."
    return replace(forecast, **intervals_of(best, draws, forecast.level), draws=draws, assumes=forecast.assumes + why)


def _is_missed(said: Metric, true: float) -> bool:
    return not _CLEAR_MISS * (said.low - said.value) <= true - said.value <= _CLEAR_MISS * (said.high - said.value)
