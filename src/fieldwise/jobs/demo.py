"""The main job on real data that scikit-learn ships."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from fieldwise.atomic import replacing
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run
from fieldwise.jobs.table.outcome import Outcome
from fieldwise.tables import csv_text

LABELS_PER_DIGIT = 3


def demo(out: Path, listener: Listener) -> Outcome:
    labelled, field = _write_digits(out)
    listener.output(f"$ fieldwise run {labelled} {field} --label digit --id image --out {out}\n\n")
    return run(RunOptions(labelled=labelled, field=field, label="digit", out=out, id="image"), listener)


def _write_digits(out: Path) -> tuple[Path, Path]:
    """A few images of each digit drawn at random, and all the others. The field's labels only score the run."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    chosen = np.zeros(len(order), bool)
    for digit in digits.target_names:
        chosen[order[digits.target[order] == digit][:LABELS_PER_DIGIT]] = True
    columns = {"image": np.array([f"img{number:04}" for number in range(len(order))]), "digit": digits.target}
    columns |= dict(zip(digits.feature_names, digits.data.T.astype(int), strict=True))
    labelled, field = out / "labelled.csv", out / "field.csv"
    contents = {
        path: csv_text({name: cells[rows] for name, cells in columns.items()}).encode()
        for path, rows in [(labelled, chosen), (field, ~chosen)]
    }
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} is not the demo's own, and would be overwritten. Choose another --out.")
    for path, content in contents.items():
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    return labelled, field
