"""Tracker states that earlier releases wrote still open, and carry on with the same decisions."""

import json
from pathlib import Path

import pandas as pd
import pytest

from fieldwise import Tracker, archive


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_the_stored_sample_carries_on_as_it_did(version):
    path = Path(__file__).with_name(f"tracker-{version}.fieldwise")
    expected, tracker = json.loads(path.with_suffix(".json").read_text(encoding="utf-8")), Tracker.load(path)
    assert (tracker.rows_, tracker.note_) == (130, {"offset": 130})
    decided = tracker.track(pd.DataFrame(expected["rows"]), details=True)
    pd.testing.assert_frame_equal(decided, pd.DataFrame(expected["decisions"]), atol=1e-3)
    assert tracker.history_.row.tolist() == [50, 100, 150]
