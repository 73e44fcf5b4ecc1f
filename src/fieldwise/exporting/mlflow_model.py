"""The whole model as an MLflow model. Its loader is this module, so nothing is pickled."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType
from packaging.requirements import Requirement

from fieldwise import __version__
from fieldwise.errors import InputError
from fieldwise.features.encoders.pretrained import Pretrained
from fieldwise.features.kinds.image import Image, picture_of
from fieldwise.features.kinds.text import Text
from fieldwise.field.predictor import Predictor

_CLASS_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_ZERO_PADDED = re.compile(r"0\d")


def save(model: Predictor, file: Path, folder: Path) -> None:
    """Write the MLflow model for a model and its saved `file`.

    It carries this very fieldwise as its code. No package index has a release that is sure to be the same.
    """
    outputs = {"decision": _CLASS_TYPES.get(model.classes_.dtype.kind, "string"), "confidence": "double"}
    outputs |= {"rejected": "boolean", "reason": "string"}
    specs = [ColSpec(kind, name) for name, kind in outputs.items()]
    specs += [ColSpec("double", f"p_{name}", required=False) for name in model.classes_]
    parameters = ParamSchema([ParamSpec("probabilities", "boolean", False)])
    with warnings.catch_warnings():  # an example would be a real row, on show in every registry
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(file),
            code_paths=[str(Path(__file__).parents[1])],
            signature=ModelSignature(_inputs(model), Schema(specs), parameters),
            pip_requirements=_requirements(model),
            metadata={"fieldwise_version": __version__},
        )


@dataclass(frozen=True)
class Served:
    model: Predictor

    def predict(self, rows: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The table of `decide`, and with the parameter `probabilities` a column for each class."""
        try:
            self._refuse_paths(rows)
            table = self.model.decide(rows)
            if params and params["probabilities"]:
                table[[f"p_{name}" for name in self.model.classes_]] = self.model.predict_proba(rows)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return table

    def _refuse_paths(self, rows: pd.DataFrame) -> None:
        """A request must not have the server read its own files."""
        columns = self.model.columns_
        for name in (name for name in columns.item_names if isinstance(columns.kind_of(name), Image)):
            cells = rows[name] if columns.library else rows.iloc[:, columns.given.index(name)]
            if not all(isinstance(picture_of(cell), bytes | None) for cell in cells):
                raise InputError(f"The column {name!r} must hold the images' own bytes, and not their paths.")


def _load_pyfunc(path: str) -> Served:
    """MLflow looks for a function of this name."""
    return Served(Predictor.load(path))


def _inputs(model: Predictor) -> Schema:
    """Most columns are of any type, since MLflow would refuse whole numbers as doubles, and categories as strings."""
    columns, types = model.columns_, dict[str, Any]()
    for name, kind in zip(columns.names, columns.kinds, strict=True):
        is_text = isinstance(kind, Text) or any(_ZERO_PADDED.match(str(each)) for each in kind.categories or ())
        types[name] = "binary" if isinstance(kind, Image) else "string" if is_text else AnyType()
    if columns.library is None:
        return Schema([ColSpec(types.get(name, AnyType())) for name in columns.given])
    if model.sources_ and model.groups_column_ is not None:
        types.setdefault(model.groups_column_, AnyType())
    return Schema([ColSpec(kind, name) for name, kind in types.items()])


def _requirements(model: Predictor) -> list[str]:
    """What fieldwise and the model's encoders depend on, at the versions that are installed."""
    encoders = [model.columns_.kind_of(name).encoder for name in model.columns_.item_names]
    extras = {"", *(encoder.needs[0] for encoder in encoders if isinstance(encoder, Pretrained))}
    names = {"mlflow", "pandas"} | {
        each.name
        for each in map(Requirement, metadata.requires("fieldwise") or [])
        if each.name != "fieldwise" and any(not each.marker or each.marker.evaluate({"extra": x}) for x in extras)
    }
    try:
        return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]
    except metadata.PackageNotFoundError as error:
        wanted = ",".join(sorted({"mlflow", *extras} - {""}))
        raise InputError(f"{error.name} is needed too. Install it with: pip install 'fieldwise[{wanted}]'") from error
