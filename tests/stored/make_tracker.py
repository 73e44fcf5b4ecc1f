"""Make the stored sample of a tracker's state, and the decisions with which it must carry on.

Run it once for each new version of the format, and keep the earlier samples: every release must open them all.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from make_model import draw

from fieldwise import Tracker, archive


def make(folder):
    rng = np.random.default_rng(0)
    tracker = Tracker(max_error=0.05, transitions="learn").fit(*draw(rng, np.arange(18) % 3, 0))
    stream, truth = draw(rng, np.arange(180) // 4 % 3, np.linspace([0, 0], [2, -1], 180))
    tracker.track(stream[:130])
    tracker.teach(stream[100:103], truth[100:103])
    path = folder / f"tracker-{archive.VERSION}.fieldwise"
    tracker.save(path, note={"offset": 130})

    rows = stream[130:160].to_dict("list")
    decisions = tracker.track(pd.DataFrame(rows), details=True).round(6).to_dict("list")
    path.with_suffix(".json").write_text(json.dumps({"rows": rows, "decisions": decisions}) + "\n", encoding="utf-8")
    print(f"Wrote {path.name}, {path.stat().st_size:,} bytes.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="the folder for the two files")
    make(parser.parse_args().out)
