"""What to do next, and what more labels would buy."""

import math
from collections.abc import Iterator

import numpy as np

from fieldwise.field.advice import BATCH, Certification, certifications, certify_accuracy, read_targets, worth_teaching
from fieldwise.report.answer import THIN
from fieldwise.report.classes import audit_step, cap_option
from fieldwise.report.findings import Findings
from fieldwise.report.wording import counted, label_command, listed

_SHORT = ("doubtful", "refuted")
_FOR_TARGET = {
    "certified": "Target met.",
    "within reach": "Audit, to prove what you asked for.",
    "doubtful": "Target not in reach yet.",
    "refuted": "Target missed.",
}
_ROUND_TARGETS = (0.999, 0.99, 0.98, 0.95, *(twentieths / 20 for twentieths in range(18, 0, -1)))


def next_steps(findings: Findings) -> list[str]:
    """What to do next, in whole sentences, the most pressing first. They do not depend on the folder's name."""
    anywhere = f"`{findings.label_command}`", f"`{label_command('DIR')}`"
    return [f"{title} {detail}".replace(*anywhere) for title, detail in steps(findings)]


def steps(findings: Findings) -> Iterator[tuple[str, str]]:
    """Each step as a short instruction and its reason."""
    yield from _steps(findings)
    if findings.began_on_page:
        command = findings.label_command
        yield f"To run again, use `{command}`, and press Finish.", "It takes any option that this page names."


def _steps(findings: Findings) -> Iterator[tuple[str, str]]:
    """One verdict on teaching runs through them all."""
    forecast, caps = findings.forecast, findings.model.caps_
    if forecast.answered == forecast.rows:
        yield from _for_targets(findings, teach=False)
        yield from _for_suspects(findings)
        yield "Nothing is left to label.", "Each decision is one of your answers."
        return
    teach = _should_teach(findings)
    yield from (audit_step(cap, findings) for cap in caps if not cap.assured)
    if teach:
        yield _labelling(findings)
    if len(thin := forecast.classes[(findings.label_counts <= THIN) & (not findings.model._model.is_guessed)]):
        yield f"Find more examples of {listed(thin)}.", "Five labelled rows a class are enough to start testing it."
    if findings.diagnosis.new_class_shares:
        yield "Look at the rows that are unlike any labelled row.", "An answer may name a class that is new."
    yield from _for_targets(findings, teach)
    if not forecast.audited and all(cap.assured for cap in caps) and not (teach and findings.audit_asked):
        rows = "rows drawn at random"
        on_page = f" Or label in the browser: `{findings.label_command}`." * bool(findings.label_command)
        if findings.audit_asked:
            rows = f"the {counted(findings.audit_asked, 'audit row')} in to_label.csv"
        yield (
            f"To test the figure, label {rows}.",
            f"Some changes show only in labels, and an audit finds them.{on_page}",
        )
    yield from _for_suspects(findings)
    if not teach and not len(thin) and not _falls_short(findings):
        yield "Stop buying labels to improve the model.", _why_stop(findings)


def _for_suspects(findings: Findings) -> Iterator[tuple[str, str]]:
    if doubted := findings.firm_suspects:
        found = f"The other rows firmly contradict {doubted:,} of {counted(findings.label_counts.sum(), 'label')}."
        on_page = f" Correct it under Suspects, in `{findings.label_command}`." * bool(findings.label_command)
        yield (
            "Look over the top of suspect_labels.csv.",
            f"{found} Such a row may be mislabelled, or just unusual.{on_page}",
        )


def _should_teach(findings: Findings) -> bool:
    """The gain takes as long to find as a sheet of questions, so it is asked for only where the verdict hangs on it."""
    others = None if findings.model.metric else findings.target_accuracy, _surprised(findings), _like_labels(findings)

    def at(gain: float) -> bool:
        return worth_teaching(findings.forecast, gain, *others)

    return at(0) or (at(1) and at(findings.gain))


def _for_targets(findings: Findings, teach: bool) -> Iterator[tuple[str, str]]:
    forecast, capped = findings.forecast, {cap.name for cap in findings.model.caps_}
    better = "Labels may close the gap." if teach else "It may take better features, or far more labels."
    remedies = [] if findings.target_accuracy is None else [better]
    for code, limit in read_targets(None, findings.target_miss_rates, forecast.classes).items():
        name = forecast.classes.tolist()[code]
        remedies.append(
            better if name in capped else f"To trade misses for false alarms, use {cap_option(name, limit)}."
        )
    for target, remedy in zip(stated_targets(findings), remedies, strict=True):
        yield _FOR_TARGET[target.outlook], f"{target} {remedy}" if target.outlook in _SHORT else str(target)


def _falls_short(findings: Findings) -> bool:
    return any(target.outlook in _SHORT for target in stated_targets(findings))


def _like_labels(findings: Findings) -> int:
    """The labelled rows, if they are like the field's and enough for each class."""
    steady = findings.diagnosis.moved in ("nothing", "shares")
    return int((findings.codes >= 0).sum()) if steady and np.median(findings.label_counts) >= BATCH else 0


def _surprised(findings: Findings) -> bool:
    return findings.audit_disagrees or bool(findings.model.diagnosis_.new_class_shares)


def _labelling(findings: Findings) -> tuple[str, str]:
    total, forecast = findings.asked + findings.audit_asked, findings.forecast
    title = f"Label {BATCH} field rows."
    if total:
        title = f"Fill in the {counted(total, 'row')} of to_label.csv, then run again with --answers."
    details = ["The rows that the model asks for are those that it would learn the most from."]
    if findings.label_command:
        title, details = (
            f"Label more rows, with `{findings.label_command}`.",
            [f"Or f{title[1:]}"] * bool(total) + details,
        )
    if findings.audit_asked:
        details.append(f"The file's {counted(findings.audit_asked, 'audit row')} will test the figure.")
    if forecast.needs_labels:
        details.append("Go on until the range is narrow enough to act on.")
    elif _surprised(findings):
        details.append("This field holds something that the model did not expect, so labels may well add more.")
    else:
        details.append("Stop when a round adds less than its labels cost you.")
    return title, " ".join(details)


def _why_stop(findings: Findings) -> str:
    if (
        findings.target_accuracy is not None
        and not findings.model.metric
        and findings.forecast.interval[0] >= findings.target_accuracy
    ):
        return "It is very likely to meet your target already."
    return f"Another {BATCH} are unlikely to add a point of accuracy. Audit rows still narrow the range."


def stated_targets(findings: Findings) -> list[Certification]:
    return certifications(
        findings.forecast, findings.target_accuracy, findings.target_miss_rates, findings.model.metric
    )


def listed_targets(findings: Findings) -> list[Certification]:
    """The user's own, and up to three round accuracies that are worth proving, the highest first."""
    forecast, stated = findings.forecast, findings.target_accuracy
    margin = 0.08 * math.sqrt(max(forecast.accuracy * (1 - forecast.accuracy), 0))
    least = 1.0 if any(cap.changed for cap in findings.model.caps_) else forecast.shares.max()
    within = [target for target in _ROUND_TARGETS if least < target < forecast.accuracy - margin][:3]
    accuracies = sorted({*within, *filter(None, [stated])}, reverse=True)
    if findings.model.metric not in (None, "accuracy"):
        return stated_targets(findings)
    misses = certifications(forecast, None, findings.target_miss_rates)
    return [certify_accuracy(forecast, target) for target in accuracies] + misses
