"""Make the stored sample of a model file, and the decisions that it must give.

Run it once for each new version of the format, and keep the earlier samples: every release must open them all.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwise import FieldClassifier, archive

CROPS = np.array(["barley", "oats", "wheat", "rye"])
CENTRES = np.array([[0, 0], [4, 0], [0, 4], [9, 9]])


def draw(rng, codes, drift):
    numbers = (CENTRES[codes] + 0.7 * rng.standard_normal((len(codes), 2)) + drift).round(2)
    soil = rng.choice(["clay", "sand"], len(codes))
    return pd.DataFrame({"height": numbers[:, 0], "weight": numbers[:, 1], "soil": soil}), CROPS[codes]


def make(folder):
    rng, drift = np.random.default_rng(0), np.array([3, -2])
    model = FieldClassifier(costs={("oats", "barley"): 2}, max_error=0.05).fit(*draw(rng, np.arange(18) % 3, 0))
    field, truth = draw(rng, np.r_[3, 3, np.arange(58) % 3], drift)
    model.adapt(field).teach(field[:8], truth[:8])
    path = folder / f"model-{archive.VERSION}.fieldwise"
    model.save(path)

    rows = draw(rng, np.arange(12) % 4, drift)[0].to_dict("list")
    rows["height"][0], rows["soil"][1], rows["weight"][2] = None, "peat", 500.0
    expected = {"rows": rows, "decisions": model.decide(pd.DataFrame(rows)).round(6).to_dict("list")}
    path.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")
    print(f"Wrote {path.name}, {path.stat().st_size:,} bytes. {model.diagnosis_.summary}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="the folder for the two files")
    make(parser.parse_args().out)
