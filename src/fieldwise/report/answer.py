"""The top of the page: how good the decisions are, and what to be wary of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.diagnosis import LIKELY, SURE, Diagnosis
from fieldwise.core.arrays import Array
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import shown, title
from fieldwise.report.classes import alert
from fieldwise.report.columns import by_chance
from fieldwise.report.findings import Findings
from fieldwise.report.wording import counted, listed, number, percent, quoted, span

THIN = 2  # labels in a class
_ABOUT_AS_WELL, _DOMINANT = 0.03, 0.8

_MOVED = {
    "nothing": "Nothing that shows",
    "shares": "The mix of classes",
    "population": "The kind of rows",
    "classes": "The classes themselves",
}
_EXPLANATIONS = {
    "nothing": "Nothing changed",
    "shares": "Only the mix of classes changed",
    "population": "The rows are of another kind, but the same rule holds",
    "classes": "The same class now gives other values",
}


@dataclass(frozen=True)
class Finding:
    """A question that the reader has, a short answer and the reason for it."""

    question: str
    answer: str
    reason: str
    tone: Literal["good", "wary", "bad", "plain"] = "plain"


def headline(findings: Findings) -> str:
    if first := alert(findings):
        return first.headline
    if findings.model.metric_ != "accuracy" and not _is_answered(findings.forecast):
        return metric_line(findings)
    return found[0].rstrip(".") if (found := beside_the_commonest(findings)) else _accuracy_line(findings.forecast)


def metric_line(findings: Findings) -> str:
    forecast, name = findings.forecast, findings.model.metric_
    value, low, high = (shown(name, each) for each in vars(forecast.metrics[name]).values())
    return f"{title(name, forecast.positive)} is about {value}{' a row' * (name == 'cost')} ({low} to {high})"


def beside_the_commonest(findings: Findings) -> list[str]:
    """Where the accuracy means little: that, and how the rarest class fares."""
    forecast, shares = findings.forecast, findings.forecast.shares
    commonest, rare = shares.argmax(), np.where(shares * forecast.rows >= 1, shares, 2).argmin()
    if findings.model.metric_ != "accuracy" or _is_answered(forecast) or rare == commonest:
        return []
    if forecast.accuracy > shares[commonest] + _ABOUT_AS_WELL or (
        forecast.needs_labels and shares[commonest] < _DOMINANT
    ):
        return []
    name, precision = quoted(forecast.classes[rare]), forecast.precision[rare]
    right = f", and {percent(precision)} of those decisions are right ({span(forecast.precision_intervals[rare])})"
    return [
        f"Always answering {quoted(forecast.classes[commonest])} would be about as accurate.",
        f"That would be right {percent(shares[commonest])} of the time, so go by recall and precision: about "
        f"{percent(forecast.recall[rare])} of {name} is found ({span(forecast.recall_intervals[rare])})"
        f"{right * bool(np.isfinite(precision))}.",
    ]


def _is_answered(forecast: Forecast) -> bool:
    return forecast.answered == forecast.rows


def _accuracy_line(forecast: Forecast) -> str:
    if forecast.needs_labels:
        return "More labels are needed to say how good these decisions are"
    if forecast.answered == forecast.rows:
        return "Every row has been answered"
    if forecast.audited == forecast.rows:
        return f"{percent(forecast.accuracy)} of the decisions are right"
    return f"About {percent(min(forecast.accuracy, 0.999))} of the decisions are likely to be right"


def lead(findings: Findings) -> list[str]:
    """The sentences under the headline."""
    forecast, truth, first = findings.forecast, findings.true_accuracy, alert(findings)
    low, high = forecast.interval
    sentences = [first.detail] if first else []
    sentences += (commonest := beside_the_commonest(findings))[0 if first else 1 :]
    if (other := findings.model.metric_ != "accuracy" and not _is_answered(forecast)) and first:
        sentences.append(f"{metric_line(findings)}.")
    if (first or other or commonest) and not forecast.needs_labels:
        sentences.append(f"{_accuracy_line(forecast)}.")
    if forecast.needs_labels:
        them = "all the decisions" if first or other or commonest else "them"
        sentences += [
            f"Anything from {span(forecast.interval)} of {them} may be right, which is too wide a range to act on.",
            f"The best guess is {percent(forecast.accuracy)}.",
        ]
    elif max(forecast.audited, forecast.answered) < forecast.rows:
        sentences.append(f"The true figure is probably {span(forecast.interval)}.")
    if own := findings.model_forecast:
        sentences.append(
            f"The {counted(forecast.answered, 'answered row')} {'counts' if forecast.answered == 1 else 'count'} as "
            f"right. The model's own accuracy, on rows without an answer, is about {percent(own.accuracy)}."
        )
    if truth is not None:
        # A figure that rounds to an end of the range is not called outside it.
        inside = low <= truth <= high or percent(truth) in (percent(low), percent(high))
        where = "inside" if inside else "below" if truth < low else "above"
        sentences.append(f"By the field's own labels, {percent(truth)} are right: {where} that range.")
    return sentences


def verdicts(findings: Findings) -> list[Finding]:
    model = findings.model
    return [beats_one_answer(findings.forecast, model.costs_, model.caps_), _changed(findings), _set_aside(findings)]


def _changed(findings: Findings) -> Finding:
    diagnosis, question = findings.diagnosis, "What changed in the field?"
    answer, steady = _MOVED[diagnosis.moved], diagnosis.moved in ("nothing", "shares")
    if not len(findings.labels):
        return Finding(question, "Nothing to compare with", diagnosis.summary)
    if findings.sampled_rows < ENOUGH_ROWS and steady:
        return Finding(question, "Too few rows to tell", f"Under {ENOUGH_ROWS} rows show only a large change.")
    if not (steady or findings.model.columns_.item_noun) and diagnosis.columns[0].change < by_chance(findings):
        reason = "Taken together, the columns seem to differ from the labelled rows, but no single one clearly does."
        return Finding(question, "Perhaps something slight", reason)
    if diagnosis.sureness < LIKELY:
        answer = "Perhaps the mix of classes" if steady else "Something, but it is unclear what"
    elif diagnosis.sureness < SURE and diagnosis.moved != "nothing":
        answer = f"Probably {answer.lower()}"
    return Finding(question, answer, diagnosis.summary)


def explanations(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """Each explanation and how well it fits, the best first. The weights are too rough to show as percentages."""

    def fit(weight: float) -> str:
        return "Likely" if weight >= LIKELY else "Possible" if weight > 1 - SURE else "Unlikely"

    ranked = sorted(diagnosis.explanations.items(), key=lambda pair: -pair[1])
    return [(_EXPLANATIONS[name], fit(weight)) for name, weight in ranked]


def one_answer(forecast: Forecast, costs: Array, caps: Sequence[Cap] = ()) -> tuple[int, Array]:
    """The cheapest single answer among those that keep to the caps, if any does, and the mask of those."""
    names = forecast.classes.tolist()
    keeps = np.all(
        [np.ones(len(names), bool), *(cap.covers(len(names), names.index(cap.name)) for cap in caps)], axis=0
    )
    keeps |= ~keeps.any()
    return int(np.where(keeps, forecast.shares @ costs, np.inf).argmin()), keeps


def has_own_costs(costs: Array) -> bool:
    return not np.array_equal(costs, 1 - np.eye(len(costs)))


def beats_one_answer(forecast: Forecast, costs: Array, caps: Sequence[Cap] = ()) -> Finding:
    """Compare with the best single answer: by cost if the user gave costs, since decisions then forgo accuracy."""
    always, (best, keeps) = forecast.shares @ costs, one_answer(forecast, costs, caps)
    saying = f"Always answering {quoted(forecast.classes[best])}"
    saying += "" if keeps.all() else ", which would also keep to your cap,"
    if has_own_costs(costs):
        low, high = forecast.cost_interval
        reason = (
            f"{saying} would cost about {number(round(always[best], 3))} a row. These decisions cost about "
            f"{number(round(forecast.cost, 3))} ({number(round(low, 3))} to {number(round(high, 3))})."
        )
    else:
        reason = f"{saying} would be right about {percent(forecast.shares[best])} of the time."
    question = "Better than always giving the same answer?"
    if forecast.cost_interval[1] < _least_costs(forecast.share_intervals, costs)[keeps].min():
        return Finding(question, "Yes", reason, "good")
    if forecast.cost >= always[best] - 0.005 * np.ptp(costs):
        return Finding(question, "Probably not", reason, "bad")
    clear = forecast.cost_interval[1] < always[best]
    return Finding(question, "Probably" if clear else "Too close to tell", reason, "plain" if clear else "wary")


def _least_costs(share_intervals: Array, costs: Array) -> Array:
    """The least that each single answer can cost: what share is free to move goes to its cheapest classes first."""
    low, room = share_intervals[:, 0], np.diff(share_intervals)[:, 0]
    order = costs.argsort(axis=0)
    given = np.diff(np.minimum(room[order].cumsum(axis=0), max(1 - low.sum(), 0)), axis=0, prepend=0)
    return low @ costs + (given * np.take_along_axis(costs, order, axis=0)).sum(axis=0)


def _set_aside(findings: Findings) -> Finding:
    question, reasons = "How many need a person's look?", findings.reject_shares
    if not reasons:
        return Finding(question, "None were set aside", "No row stands out as unfamiliar, or is over an error limit.")
    total = sum(reasons.values())
    about = "" if findings.sampled_rows == findings.forecast.rows else "About "
    answer = f"{about}{counted(total * findings.forecast.rows, 'row')} ({percent(total)})"
    why = "; ".join(reason if len(reasons) == 1 else f"{reason}, {percent(share)}" for reason, share in reasons.items())
    return Finding(question, answer, f"Marked as rejected in decisions.csv: {why}.")


def cautions(findings: Findings) -> Iterator[str]:
    """What weakens the answer."""
    diagnosis, forecast, unaudited = findings.diagnosis, findings.forecast, findings.unaudited
    if len(thin := forecast.classes[findings.label_counts <= THIN]) and not findings.model._model.is_guessed:
        yield (
            f"{listed(thin)} {'has' if len(thin) == 1 else 'have'} only one or two labelled rows. That is too few both "
            "to learn a class and to test what was learned, so the figures are less sure than they could be."
        )
    if shares := diagnosis.new_class_shares:
        groups = "a group" if len(shares) == 1 else f"{len(shares)} groups"
        yield (
            f"There may be a new class: {percent(sum(shares))} of the field rows form {groups} unlike anything "
            "labelled. They may also be a known class in a new form. Until some are labelled, they get a known class."
        )
    if unaudited and findings.audit_disagrees:
        yield (
            f"Without the audit the forecast would be {span(unaudited.interval)}. The audit contradicts that, so "
            "something has changed that does not show in the rows themselves. Trust the audit."
        )
    novel = [column.name for column in diagnosis.columns if column.unknown >= 0.05]
    if empty := [name for name in diagnosis.dropped if name not in novel]:
        yield f"The field hardly has values for {listed(empty)}, so the model was rebuilt without."
    for dropped, outcome in (True, "So the model was rebuilt without."), (False, "It counts as unknown."):
        if names := [name for name in novel if (name in diagnosis.dropped) == dropped]:
            yield f"In {listed(names)}, many field rows have a category that no labelled row has. {outcome}"
