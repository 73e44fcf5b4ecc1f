"""Classifiers that keep learning in the field, and tell you how well they are doing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.adaptation.diagnosis import Diagnosis as Diagnosis
    from fieldwise.checking.check import Checked as Checked
    from fieldwise.checking.check import check as check
    from fieldwise.core.splitting import LabelledKFold as LabelledKFold
    from fieldwise.errors import InputError as InputError
    from fieldwise.exporting.exported import Exported as Exported
    from fieldwise.field.classifier import FieldClassifier as FieldClassifier
    from fieldwise.field.classifier import load as load
    from fieldwise.field.tracker import Tracker as Tracker
    from fieldwise.forecasting.forecast import Forecast as Forecast
    from fieldwise.jobs.export import export as export
    from fieldwise.jobs.export import onnx_inputs as onnx_inputs
    from fieldwise.jobs.map import map_scene as map_scene
    from fieldwise.jobs.map import predict_scene as predict_scene
    from fieldwise.planning import Plan as Plan
    from fieldwise.planning import plan as plan

__version__ = "0.3.0"

# Loaded on first use, so that the command line starts without NumPy or scikit-learn.
_HOMES = {
    "Checked": "checking.check",
    "Diagnosis": "adaptation.diagnosis",
    "Exported": "exporting.exported",
    "FieldClassifier": "field.classifier",
    "Forecast": "forecasting.forecast",
    "InputError": "errors",
    "LabelledKFold": "core.splitting",
    "Plan": "planning",
    "Tracker": "field.tracker",
    "check": "checking.check",
    "export": "jobs.export",
    "load": "field.classifier",
    "map_scene": "jobs.map",
    "onnx_inputs": "jobs.export",
    "plan": "planning",
    "predict_scene": "jobs.map",
}
_PACKAGES = ("classifiers", "estimation", "planning", "signals", "theory")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fieldwise.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"fieldwise.{name}")
    raise AttributeError(f"module 'fieldwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
