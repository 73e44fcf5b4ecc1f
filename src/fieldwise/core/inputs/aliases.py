"""The types of what users give and get. They are structural, so that none needs its library to be installed."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


class _Shaped(Protocol):
    @property
    def shape(self) -> tuple[Any, ...]: ...


class _LazyFrame(Protocol):
    def collect(self) -> Any: ...


class Classifier(Protocol):
    """A scikit-learn classifier or pipeline."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


Label: TypeAlias = str | int | float | np.generic
TableLike: TypeAlias = ArrayLike | Sequence[object] | _Shaped | _LazyFrame
"""An array, a sparse matrix, a list of rows, texts or images, or a pandas, Polars, Arrow or Dask frame."""
LabelsLike: TypeAlias = ArrayLike | Sequence[Label | None]
"""A label, id or group for each row. None, NaN and blank text are missing values."""
GroupsLike: TypeAlias = LabelsLike | str
"""Each row's group, or the name of the column that holds it."""
SharesLike: TypeAlias = Mapping[Any, float] | ArrayLike
"""By class, or in the order of the sorted classes."""
CostsLike: TypeAlias = Mapping[tuple[Any, Any], float] | ArrayLike
"""By (true, decided) pair, or a matrix with true classes as rows."""
PriorsLike: TypeAlias = Mapping[Any, ArrayLike] | ArrayLike
"""Rows by classes: an array in class order, or a frame or mapping with the classes as names."""
PathLike: TypeAlias = str | os.PathLike[str]
EncoderLike: TypeAlias = PathLike | Mapping[str, PathLike]
Frame: TypeAlias = Any
"""A frame of the library that the input came from or, for an array, a NumPy record array."""
