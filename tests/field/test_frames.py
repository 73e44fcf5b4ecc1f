"""Results come back as the user's library would have built them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fieldwise.core.inputs.frames import table_like


@pytest.mark.parametrize("labels", [["a", "b"], [3, 4], [True, False], [b"a", b"b"], np.array([1, "a"], object)])
def test_a_pandas_result_is_an_ordinary_frame_of_its_own(labels):
    X = pd.DataFrame({"x": [1, 2]}, index=pd.Index([7, 7], name="id"))
    columns = {"decision": np.array(labels), "confidence": np.array([0.5, 1]), "reason": np.array(["", "far"], object)}
    expected = pd.DataFrame({name: cells.tolist() for name, cells in columns.items()}, X.index)
    changed = table_like(X, {name: cells.copy() for name, cells in columns.items()})
    changed.columns.name = changed.index.name = "changed"
    changed.loc[:, "confidence"], changed["more"] = 0.0, 1
    assert X.index.name == "id"
    pd.testing.assert_frame_equal(table_like(X, columns), expected)


@pytest.mark.parametrize("names", [[], [""], ["oats", "", "épeautre 🌾", "oats", "o"]])
def test_an_arrow_result_keeps_every_name(names):
    every_other = np.repeat(np.array(names, str), 2)[::2]
    found = table_like(pa.table({"x": range(len(names))}), {"decision": every_other})
    assert found["decision"].to_pylist() == names and found["decision"].type == pa.string()
