"""What the page says of single classes: one that is hardly found, one that misses its target, and the caps."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.field.advice import read_targets, rows_to_assure
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.forecasting.policy import DISPUTED
from fieldwise.report.findings import Findings
from fieldwise.report.wording import counted, listed, percent, quoted

_ALMOST_NEVER = 0.15  # decisions for each row of the class
_LEAST_ROWS = 5  # that the class is sure to have
_MANY, _NEARLY_ALL = 0.1, 0.98


@dataclass(frozen=True)
class Alert:
    """What a reader must hear before the accuracy."""

    headline: str
    detail: str
    is_cap: bool = False
    """Whether it only repeats the account of a cap."""
    is_good: bool = False


def alert(findings: Findings) -> Alert | None:
    return next(_alerts(findings), None)


def cap_option(name: Any, rate: float) -> str:
    return f"--max-miss {shlex.quote(f'{name}={rate:g}')}"


def _alerts(findings: Findings) -> Iterator[Alert]:
    forecast, capped = findings.forecast, {cap.name for cap in findings.model.caps_}
    names, decided = forecast.classes.tolist(), forecast.confusion.sum(axis=0)
    for code, limit in read_targets(None, findings.target_miss_rates, forecast.classes).items():
        if (missed := 1 - forecast.recall[code]) > limit and names[code] not in capped:
            yield Alert(
                f"About {percent(missed)} of {quoted(names[code])} is likely to be missed",
                f"Your target is {100 * limit:.4g}%. To hold it, run again with {cap_option(names[code], limit)}.",
            )
    # A class that is never decided may simply be gone, unless its share seems to have held up.
    held_up = forecast.shares >= findings.diagnosis.labelled_shares / 2
    least = np.maximum(forecast.share_intervals[:, 0], held_up * forecast.shares / 2)
    present = least * forecast.rows >= _LEAST_ROWS
    lost = np.flatnonzero(present & (decided < _ALMOST_NEVER * forecast.shares))
    if len(lost) and not any(cap.changed for cap in findings.model.caps_):
        first, *others = lost[np.argsort(-forecast.shares[lost], kind="stable")]
        rows = round(decided[first] * forecast.rows)
        given = f"only {counted(rows, 'row')} {'was' if rows == 1 else 'were'}" if rows else "no row was"
        also = f" The same goes for {listed(forecast.classes[others])}." if others else ""
        yield Alert(
            f"{quoted(names[first])} is {'almost ' * bool(rows)}never decided",
            f"About {percent(forecast.shares[first])} of the field may be of that class, but {given} given "
            f"it.{also} To find it at the price of false alarms, run again with {cap_option(names[first], 0.1)}.",
        )
    yield from _for_caps(findings)


def _for_caps(findings: Findings) -> Iterator[Alert]:
    """A cap that acts is what the user asked for, so it comes before the accuracy."""
    forecast, caps = findings.forecast, findings.model.caps_
    decided, disputed = forecast.confusion.sum(axis=0), findings.reject_shares.get(DISPUTED, 0.0)
    if disputed > _MANY:
        detail = f"They disagree on about {percent(disputed)} of the rows, which are marked as rejected."
        yield Alert("Your caps hold together only with a person's help", detail)
    if decided.max() > _NEARLY_ALL and any(cap.changed > _MANY for cap in caps):
        yield Alert(
            f"To keep to your cap, nearly every row is decided as {quoted(forecast.classes[decided.argmax()])}",
            "Such decisions tell you next to nothing. Loosen the cap, or label more rows.",
        )
    for cap in sorted(caps, key=lambda cap: cap.assured):
        claim = cap.claim.replace(f"“{cap.name}”", quoted(cap.name))
        if cap.assured:
            yield Alert(f"With {LEVEL:.0%} confidence, {claim}", _cost(cap), is_cap=True, is_good=True)
        else:
            yield Alert(f"It is not assured that {claim}", f"An audit can assure it. {_cost(cap)}", is_cap=True)


def _cost(cap: Cap) -> str:
    if not cap.changed:
        return "The cap changes no decision."
    lost = round(100 * cap.accuracy_lost)
    accuracy = f"about {counted(lost, 'point')} of accuracy" if lost > 0 else "next to no accuracy"
    return f"The cap changes about {percent(cap.changed)} of the decisions, and costs {accuracy}."


def price(cap: Cap, findings: Findings) -> str:
    """What the cap changes, and what that costs. The errors on the other side can be put down only to a lone cap."""
    if not cap.changed:
        return "The usual decisions already keep to it, so it changes none."
    forecast, name = findings.forecast, quoted(cap.name)
    code = forecast.classes.tolist().index(cap.name)
    other = f"About {percent(_false_alarms(forecast, code))} of the other rows are now taken for {name}."
    if cap.kind != "miss":
        other = f"About {percent(1 - np.nan_to_num(forecast.recall[code]))} of {name} is now missed."
    without = f"Without the cap, that rate would be about {percent(cap.uncapped)}."
    return " ".join([without, _cost(cap), *[other] * (len(findings.model.caps_) == 1)])


def audit_step(cap: Cap, findings: Findings) -> tuple[str, str]:
    wanted, on_sheet = rows_to_assure(cap, findings.forecast), findings.audit_asked
    how = f"That takes about {counted(wanted, 'row')} drawn at random."
    if on_sheet >= wanted:
        how = f"The {counted(on_sheet, 'audit row')} in to_label.csv should be enough."
    elif on_sheet:
        how += f" There are {on_sheet:,} in to_label.csv; for all at once, run again with --audit {wanted}."
    return f"Audit, to assure that {cap.claim}.", how


def _false_alarms(forecast: Forecast, code: int) -> float:
    others = np.delete(forecast.confusion, code, axis=0)
    return float(others[:, code].sum() / max(others.sum(), 1e-12))
