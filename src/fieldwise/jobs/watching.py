"""Hold a forecast, or the truth where it is known, against a user's limits, and put both into words."""

from collections.abc import Mapping

from fieldwise.core.text_tables import aligned
from fieldwise.errors import InputError
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import TITLES, Metric, is_worse, shown, title
from fieldwise.jobs.options import Watch


def alarms(watch: Watch, forecast: Forecast, realised: Mapping[str, float] | None = None) -> list[str]:
    """`--min-accuracy` goes by the forecast alone."""
    found = broken_limits(watch.min_metric, forecast.metrics, realised or {}) if watch.min_metric else []
    if watch.min_accuracy is not None and forecast.accuracy < watch.min_accuracy:
        found.append(f"The forecast accuracy, {forecast.accuracy:.2%}, is under --min-accuracy {watch.min_accuracy:g}.")
    return found


def broken_limits(
    limits: Mapping[str, float], metrics: Mapping[str, Metric], realised: Mapping[str, float]
) -> list[str]:
    if "cost" in limits and "cost" not in metrics:
        raise InputError("--min-metric cost=… needs the costs of the errors, and these decisions have none.")
    values, found = {name: metric.value for name, metric in metrics.items()} | dict(realised), []
    for name, limit in limits.items():
        if name in values and is_worse(name, values[name], limit):
            basis, side = "true" if name in realised else "forecast", "over" if name == "cost" else "under"
            found.append(f"The {basis} {TITLES[name]}, {values[name]:.4g}, is {side} --min-metric {name}={limit:g}.")
    return found


def metric_table(
    metrics: Mapping[str, Metric], realised: Mapping[str, float], first: str, level: float, positive: object
) -> list[str]:
    """Lines for the terminal, with the metric that leads at the top."""
    names = sorted({**metrics, **realised}, key=lambda name: (name != first, list(TITLES).index(name)))
    cells = [["", "Forecast", interval_title(level), "True" * bool(realised)]]
    for name in names:
        value, low, high = (shown(name, each) for each in vars(metrics.get(name, Metric.undefined())).values())
        true = shown(name, realised[name]) if name in realised else ""
        cells.append([title(name, positive), value, f"{low} to {high}", true])
    return aligned(cells if metrics else [[row[0], row[-1]] for row in cells])


def forecast_table(forecast: Forecast, realised: Mapping[str, float] | None = None, first: str = "") -> list[str]:
    return metric_table(forecast.metrics, realised or {}, first, forecast.level, forecast.positive)


def forecast_line(forecast: Forecast) -> str:
    return f"Forecast accuracy {forecast.accuracy:.1%} ({interval(forecast)})."


def interval(forecast: Forecast) -> str:
    low, high = forecast.interval
    return f"{interval_title(forecast.level)} {low:.1%} to {high:.1%}"


def interval_title(level: float) -> str:
    return f"{100 * level:.4g}% interval"
