"""Put the page together."""

import os

import numpy as np

from fieldwise.forecasting.policy import DISPUTED
from fieldwise.report import answer, classes, pictures, steps
from fieldwise.report.columns import TellingColumns, by_chance
from fieldwise.report.examples import class_examples
from fieldwise.report.findings import Findings
from fieldwise.report.guesses import GuessReport
from fieldwise.report.monitoring.history import History
from fieldwise.report.templating import write_page


def write_report(path: str | os.PathLike[str], findings: Findings) -> None:
    """Write the report as one HTML file that runs no script and needs no network."""
    model, forecast, columns = findings.model, findings.forecast, findings.model.diagnosis_.columns
    write_page(
        path,
        "report.html",
        findings=findings,
        forecast=forecast,
        diagnosis=findings.diagnosis,
        notes=findings.notes,
        used=model.columns_.names,
        items=model.columns_.item_noun,
        left_out={**findings.notes.left_out, **model.columns_.left_out},
        with_gaps=[(column.name, column) for column in columns if column.labelled_gaps or column.field_gaps],
        unknown=[(column.name, column.unknown) for column in columns if column.unknown],
        chance_change=by_chance(findings),
        telling=TellingColumns.of(findings),
        caps=[(cap, classes.price(cap, findings)) for cap in model.caps_],
        disputed=findings.reject_shares.get(DISPUTED),
        alert=classes.alert(findings),
        baseline=forecast.shares[answer.one_answer(forecast, 1 - np.eye(len(model.classes_)), model.caps_)[0]],
        explanations=answer.explanations(findings.diagnosis),
        headline=answer.headline(findings),
        lead=answer.lead(findings),
        verdicts=answer.verdicts(findings),
        cautions=list(answer.cautions(findings)),
        steps=steps.steps(findings),
        targets=steps.listed_targets(findings),
        shown=pictures.shown_classes(forecast).tolist(),
        matrix=pictures.shaded_confusion(forecast),
        mix_ups=pictures.mix_ups(forecast),
        curve=pictures.RejectCurve.of(forecast),
        guesses=GuessReport.of(findings),
        examples=class_examples(findings),
        history=History(findings.batches, model.metric_, forecast.positive),
        metrics=sorted(forecast.metrics.items(), key=lambda pair: pair[0] != model.metric_),
        curves=findings.curves,
        map_box=f"0 0 {pictures.MAP_WIDTH} {pictures.MAP_HEIGHT}",
        map=pictures.RowMap.of(findings),
    )
