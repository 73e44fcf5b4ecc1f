"""Do the main job on real data that scikit-learn ships."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.atomic import replacing
from fieldwise.cli.options import Job
from fieldwise.errors import InputError

LABELS_PER_DIGIT = 3


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the input files and the results.")] = Path(
        "fieldwise-demo"
    ),
) -> None:
    """Try it on handwritten digits, with three labels a digit.

    The data are Alpaydin and Kaynak's optical digits, as scikit-learn ships them. Nothing is downloaded.
    """
    from fieldwise.cli.job import run_job

    labelled, field = _write_digits(out)
    print(f"$ fieldwise run {labelled} {field} --label digit --id image --out {out}\n", flush=True)
    print(run_job(Job(labelled, field, "digit", out, id="image")))


def _write_digits(out: Path) -> tuple[Path, Path]:
    """A few images of each digit drawn by lot, and all the others. The field's labels only score the run."""
    import numpy as np
    from sklearn.datasets import load_digits

    from fieldwise.tables import csv_text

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
