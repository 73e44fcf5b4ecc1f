"""Put the page together."""

import os
from functools import cache

import jinja2
import numpy as np

from fieldwise import __version__
from fieldwise.atomic import replacing
from fieldwise.forecasting.policy import DISPUTED
from fieldwise.report import answer, classes, pictures, steps, wording
from fieldwise.report.batches import BatchChart
from fieldwise.report.columns import TellingColumns, chance_change
from fieldwise.report.examples import class_examples
from fieldwise.report.findings import Findings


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
        chance_change=chance_change(findings),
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
        examples=class_examples(findings),
        chart=BatchChart.of(findings.batches),
        map=pictures.RowMap.of(findings),
    )


def write_page(path: str | os.PathLike[str], template: str, **values: object) -> None:
    page = _environment().get_template(template).render(values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fieldwise.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than one rendering gains from it
    )
    words = (wording.counted, wording.listed, wording.number, wording.percent, wording.short, wording.span)
    environment.filters |= {word.__name__: word for word in words} | {"at": lambda share: f"{100 * share:.1f}%"}
    environment.globals |= {"version": __version__, "map_box": f"0 0 {pictures.MAP_WIDTH} {pictures.MAP_HEIGHT}"}
    return environment
