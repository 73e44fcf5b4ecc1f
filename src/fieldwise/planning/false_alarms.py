"""Two ways to cap the false alarms for one class. `quiet` holds the shares of the other classes, and zero for it."""

from bisect import bisect_left

import numpy as np
from scipy.special import expit, logsumexp

from fieldwise.core.arrays import Array
from fieldwise.forecasting.threshold import false_alarm_threshold, rows_for_threshold
from fieldwise.planning.answers import Estimate
from fieldwise.planning.futures import Futures
from fieldwise.planning.pilot import Pilot
from fieldwise.theory.ensemble import apportion


def rates_by_future(futures: Futures, counts: Array, alarm: int, quiet: Array) -> tuple[Array, Array]:
    """The detection and false-alarm rates after training on `counts`."""
    missed = futures.missed(counts)
    return 1 - missed[:, alarm].sum(axis=1), (missed * (futures.rivals == alarm)).sum(axis=2) @ quiet


def richest_mix(
    futures: Futures, alarm: int, quiet: Array, total: int, cap: float, confidence: float
) -> tuple[int | None, Estimate | None]:
    """The most labels of the alarm class that keep to the cap in enough of the futures, and what they detect."""

    def rates(alarms: int) -> tuple[Array, Array]:
        counts = np.maximum(np.where(quiet, (total - alarms) * quiet, alarms), 1)
        return rates_by_future(futures, counts, alarm, quiet)

    choices = range(1, total - len(quiet) + 2)
    alarms = bisect_left(choices, True, key=lambda alarms: np.quantile(rates(alarms)[1], confidence) > cap)
    return (alarms, Estimate.over(rates(alarms)[0])) if alarms else (None, None)


def pilot_threshold(
    pilot: Pilot, alarm: int, quiet: Array, cap: float, confidence: float
) -> tuple[float | None, Estimate | None]:
    """A threshold on the pilot model's probability, and what it detects.

    It rests on as many independent held-out rows of the other classes as can be had in the field's proportions.
    """
    odds = pilot.log_proba[:, alarm] - logsumexp(np.delete(pilot.log_proba, alarm, axis=1), axis=1)
    available = np.bincount(pilot.codes, minlength=len(quiet)) / pilot.redundancy
    taken = apportion(int((available[quiet > 0] / quiet[quiet > 0]).min() + 1e-6), quiet)
    if taken.sum() < rows_for_threshold(cap, confidence):
        return None, None
    scores = np.concatenate([odds[pilot.codes == k][:n] for k, n in enumerate(taken)])
    cut, own = false_alarm_threshold(scores, cap, confidence), odds[pilot.codes == alarm]
    # The scores are those of the folds' models and not of the final one, so each counts for half a row.
    return float(expit(cut)), Estimate.of_share((own > cut).sum() / max(len(own), 1), pilot.independent[alarm] / 2)
