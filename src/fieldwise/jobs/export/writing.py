"""Put an export in its place, whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fieldwise.atomic import replacing
from fieldwise.errors import InputError
from fieldwise.exporting.exported import Exported
from fieldwise.exporting.teacher import Teacher
from fieldwise.field.classifier import FieldClassifier
from fieldwise.jobs.folder import MODEL, REPORT, refuse_other_content, refuse_overwrite
from fieldwise.jobs.privacy import allowed_permissions
from fieldwise.jobs.summary import forecast_json, json_text

FORECAST = "forecast.json"
_PLAIN_REPORT = "report.txt"
_NEEDS = {"onnx": ("onnx", "onnxruntime"), "mlflow": ("mlflow",)}


def check_target(out: Path, format: str) -> None:
    """Before any long work."""
    if format not in _NEEDS:
        raise InputError(f"{format!r} is no format. The formats are 'onnx' and 'mlflow'.")
    if missing := [module for module in _NEEDS[format] if not find_spec(module)]:
        raise InputError(f"This export needs {missing[0]}. Install it with: pip install 'fieldwise[{format}]'")
    if (out.suffix.lower() == ".onnx") != (format == "onnx"):
        raise InputError(f"{out} would be misnamed. End an ONNX file in .onnx, or give a folder and --format mlflow.")
    if format == "onnx":
        refuse_overwrite(out, [])
        refuse_other_content(out, "an exported model", lambda start: b"fieldwise" in start[:16])
    elif out.exists() and not (out.is_dir() and (_is_export(out) or not any(out.iterdir()))):
        raise InputError(f"{out} holds something other than an exported model. Choose another --out, or remove it.")


def write_onnx(model: FieldClassifier, out: Path, X: Any, audit: Any, groups: Any, min_count: int) -> Exported:
    from fieldwise.exporting.distillation import distilled

    if model.columns_.guesses:
        raise InputError("This model reads guesses in free text, which ONNX cannot. Export it with --format mlflow.")
    content, exported = distilled(Teacher(model), X, audit, groups, min_count)
    if exported.refusal:
        raise InputError(exported.refusal)
    with replacing(out) as scratch:
        scratch.write_bytes(content)
    return exported


def figures_of(model: FieldClassifier, X: Any, audit: Any, groups: Any) -> dict[str, str]:
    """The forecast and a report in plain text, by their files' names."""
    whole, held_out = model._model, model.held_out_accuracy_
    if X is not None:
        forecast = model.forecast(X, audit, groups=groups)
    elif whole.adaptation is not None:
        forecast = whole.forecast(whole.adaptation.field, whole, model._policy, len(whole.adaptation.field))
    else:
        text = f"The model has seen no field. On held-out labelled rows, its accuracy is {held_out:.1%}."
        return {FORECAST: json_text({"accuracy": held_out, "assumes": text}), _PLAIN_REPORT: f"{text}\n"}
    parts = [forecast, *([model.diagnosis_] if whole.adaptation else []), *model.caps_]
    return {FORECAST: json_text(forecast_json(forecast)), _PLAIN_REPORT: "".join(f"{part}\n\n" for part in parts)}


def write_mlflow(model: FieldClassifier, out: Path, figures: dict[str, str], inputs: list[Path | None]) -> None:
    from fieldwise.exporting import mlflow_model

    if model.estimator is not None:
        raise InputError("Only a pickle could hold your own estimator. Export this model as ONNX, which imitates it.")
    if model.columns_.vectors and not model.columns_.item_names:
        raise InputError("MLflow's signature cannot describe a sparse matrix. Fit on the texts, or export as ONNX.")
    with _replacing_folder(out, inputs) as (scratch, folder):
        model.save(scratch / MODEL)
        mlflow_model.save(model, scratch / MODEL, folder)
        for name, text in figures.items():
            (folder / name).write_text(text, encoding="utf-8")


def _is_export(folder: Path) -> bool:
    return (file := folder / "MLmodel").is_file() and b"fieldwise_version" in file.read_bytes()


@contextmanager
def _replacing_folder(out: Path, inputs: list[Path | None]) -> Iterator[tuple[Path, Path]]:
    """Yield a private scratch folder, and the path in it that then takes the place of `out`.

    Files that someone has put beside the earlier export stay.
    """
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{out.name[:50]}.", suffix=".partial", dir=out.parent) as name:
        scratch, new = Path(name), Path(name, "new")
        yield scratch, new
        if out.exists():
            replaced = [*(each.name for each in new.iterdir()), REPORT, _PLAIN_REPORT]
            shutil.copytree(out, new, True, lambda at, _: replaced if Path(at) == out else [], dirs_exist_ok=True)
        new.chmod(new.stat().st_mode & allowed_permissions(inputs, scratch))
        if out.exists():
            out.rename(scratch / "old")
        new.rename(out)
