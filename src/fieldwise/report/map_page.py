"""The report on a map."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fieldwise.adaptation.diagnosis import Diagnosis, Step
from fieldwise.core.arrays import Array
from fieldwise.field.advice import Certification
from fieldwise.report import pictures
from fieldwise.report.templating import write_page
from fieldwise.spatial.areas import Areas

_DOUBT, _SURE = (122, 32, 0), (255, 248, 235)


@dataclass(frozen=True)
class MapFindings:
    scene: str
    column: str | None
    colours: Sequence[str]
    codes: Sequence[int]
    areas: Areas
    diagnosis: Diagnosis
    context: Sequence[Step]
    learned: str
    """From what, as the end of a sentence."""
    asked: int
    to_audit: int
    notes: Sequence[str]
    label_command: str = "fieldwise label DIR"
    target: Certification | None = None
    warning: str = ""
    """What a reader must hear before any figure."""
    team: Mapping[str, Any] | None = None


def write_map_report(path: Path, findings: MapFindings, scene: Array, classes: Array, confidence: Array) -> None:
    """The scene and its classes are small pictures in RGBA, and the confidence has their shape."""
    forecast = findings.areas.forecast
    shades = [np.interp(np.nan_to_num(confidence), [0.3, 1], ends) for ends in zip(_DOUBT, _SURE, strict=True)]
    write_page(
        path,
        "map.html",
        findings=findings,
        areas=findings.areas,
        forecast=forecast,
        diagnosis=findings.diagnosis,
        has_hectares=not np.isnan(findings.areas.mapped).all(),
        hectares=hectares,
        mix_ups=pictures.mix_ups(forecast),
        scene=_png(scene),
        classes=_png(classes),
        confidence=_png(np.dstack([*shades, classes[..., 3]]).astype(np.uint8)),
    )


def hectares(area: float) -> str:
    """With fewer decimals as it grows, and never with an exponent.

    >>> [hectares(area) for area in (0, 0.0412, 7.126, 1234567.8)]
    ['0.00', '0.04', '7.13', '1,234,568']
    """
    return f"{area:,.{0 if area >= 100 else 1 if area >= 10 else 2 if area >= 0.01 or area < 5e-5 else 4}f}"


def _png(rgba: Array) -> str:
    Image.fromarray(rgba).save(stream := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()
