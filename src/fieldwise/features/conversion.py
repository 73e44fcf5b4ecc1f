"""Carry values over from one model's columns to another's, whose labelled rows may have other categories."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.features.kinds.items import Items


def convert_values(values: Array, old: Columns, new: Columns) -> Array:
    """A column that the `old` ones lack is left empty, and a category that they did not know stays unknown."""
    if not set(old.names) & set(new.names):
        raise InputError("The earlier model has none of these feature columns, so it is from another job.")
    converted = np.full((len(values), new.width), np.nan)
    for name in set(old.names) & set(new.names):
        was, kind, cells = old.kind_of(name), new.kind_of(name), values[:, old.spans[name]]
        if type(was) is not type(kind):
            raise InputError(
                f"The column {name!r} is a {kind.name} now, and was a {was.name} in the earlier model. "
                "Give it the same kind in both."
            )
        if isinstance(kind, Items) and kind.encoder.identity != was.encoder.identity:
            raise InputError(f"The earlier model read {name!r} with another encoder. Use the same one for both.")
        if isinstance(kind, Category):
            codes = np.r_[kind.read(Column(name, np.array(was.categories, object))), UNKNOWN]
            cells = np.where(np.isnan(cells), np.nan, codes[np.nan_to_num(cells).astype(np.intp)])
        converted[:, new.spans[name]] = cells
    return converted
