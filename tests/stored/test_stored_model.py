"""Model files that earlier releases wrote still open, and still give their decisions."""

import json
from pathlib import Path

import pandas as pd
import pytest

import fieldwise
from fieldwise import archive


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_the_stored_sample_decides_as_it_did_and_learns_on(version):
    path = Path(__file__).with_name(f"model-{version}.fieldwise")
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    model, rows = fieldwise.load(path), pd.DataFrame(expected["rows"])
    pd.testing.assert_frame_equal(model.decide(rows), pd.DataFrame(expected["decisions"]), atol=1e-3)
    assert model.classes_.tolist() == ["barley", "oats", "rye", "wheat"]
    assert model.diagnosis_.moved in ("population", "classes")
    assert 0 < model.teach(rows[3:4], ["rye"]).adapt(rows).forecast(rows).accuracy < 1
