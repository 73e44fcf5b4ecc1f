"""Write a model for production: distilled into one ONNX file, or whole as an MLflow model."""

from pathlib import Path
from typing import Literal

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import GroupsLike, LabelsLike, PathLike, TableLike
from fieldwise.core.inputs.partitions import row_count
from fieldwise.core.inputs.settings import require_count
from fieldwise.errors import InputError
from fieldwise.exporting.exported import Exported
from fieldwise.exporting.teacher import Teacher
from fieldwise.features.columns import as_table
from fieldwise.field.classifier import FieldClassifier
from fieldwise.jobs.export.writing import check_target, figures_of, write_mlflow, write_onnx


def export(
    model: FieldClassifier,
    path: PathLike,
    X: TableLike | None = None,
    *,
    format: Literal["onnx", "mlflow"] = "onnx",
    audit: LabelsLike | None = None,
    groups: GroupsLike | None = None,
    min_count: int = 10,
) -> Exported | None:
    """Write a model as an ONNX file that holds no row, or as an MLflow model that holds all that `save` writes.

    Parameters
    ----------
    model : a fitted classifier, with its adaptation, costs, caps and rejects.
    path : the file, or for MLflow the folder. An earlier export there is replaced.
    X : rows of the field. ONNX learns from some and is tested on the others, and MLflow's forecast is for them.
        By default, the sample that the model holds.
    format : "onnx" or "mlflow". Each needs the extra of its name.
    audit : a label for each row of a random sample of `X`, and None for the others. They assure the caps anew.
    groups : the sources of the rows of `X`, if no column names them.
    min_count : an ONNX file names only the categories that so many rows have.

    Returns
    -------
    For ONNX, what the file holds and how often it agrees with the model. It prints as a few sentences.

    Raises
    ------
    InputError : if the ONNX file would lose over half a point of accuracy. Nothing is written then.

    Notes
    -----
    A small network learns the model's probabilities on synthetic rows, as in Bucila, Caruana and Niculescu-Mizil
    (2006), Model compression.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> y = np.arange(900) % 2
    >>> X = np.random.default_rng(0).normal(4 * y)[:, None]
    >>> with TemporaryDirectory() as folder:
    ...     exported = export(FieldClassifier().fit(X[:100], y[:100]).adapt(X[100:]), f"{folder}/model.onnx")
    >>> exported.fidelity.agreement > 0.98
    True
    """
    if not isinstance(model, FieldClassifier):
        raise InputError("Only a FieldClassifier can be exported. Open a saved one with fieldwise.load.")
    if X is None and (audit is not None or groups is not None):
        raise InputError("`audit` and `groups` describe the rows of X, so give X too.")
    model._require_fitted()
    require_count("min_count", min_count, 1)
    check_target(path := Path(path), format)
    if format == "onnx":
        return write_onnx(model, path, X, audit, groups, min_count)
    write_mlflow(model, path, figures_of(model, X, audit, groups), [])
    return None


def onnx_inputs(model: FieldClassifier, X: TableLike, groups: GroupsLike | None = None) -> dict[str, Array]:
    """The rows as the model's ONNX file takes them, with its encoder's vectors for texts and images.

    Parameters
    ----------
    model : the classifier that was exported.
    X, groups : as for `predict`.

    Returns
    -------
    An array for each input, as `onnxruntime.InferenceSession.run` takes them.

    Examples
    --------
    >>> onnx_inputs(FieldClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]), [[7]])
    {'x0': array([[7.]])}
    """
    from fieldwise.exporting.inputs import Interface

    teacher = Teacher(model)
    return Interface(teacher).feed(teacher.read(X, groups, np.arange(row_count(as_table(X)))))
