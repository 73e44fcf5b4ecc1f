"""A command loads only the libraries that its work needs, as they take most of a small job's time."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app

SCRIPT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from fieldwise.cli import main
main()
"""
NO_PANDAS = f"""
import sys
class Uninstalled:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Uninstalled)
{SCRIPT}"""
NEVER = {"matplotlib", "sklearn.cluster", "sklearn.ensemble"}
TO_LEARN = {"sklearn", "joblib", "jinja2", "rich", "scipy.stats"}


def loaded(*arguments, script=SCRIPT):
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Numbers, a category and gaps, in a field that has moved. A first run has cached the kernels."""
    folder, rng = tmp_path_factory.mktemp("startup"), np.random.default_rng(0)
    y = rng.integers(3, size=1400)
    rows = pd.DataFrame(rng.normal(size=(1400, 4)) + 2 * y[:, None], columns=list("abcd")).round(3)
    rows = rows.mask(rng.random(rows.shape) < 0.02).assign(colour=rng.choice(["red", "green", "blue"], 1400))
    rows[:200].assign(kind=y[:200]).to_csv(folder / "labelled.csv", index=False)
    rows[200:].assign(a=rows.a + 1).to_csv(folder / "field.csv", index=False)
    assert CliRunner().invoke(app, list(map(str, run(folder, "first")))).exit_code == 0
    return folder


def run(folder, out):
    return "run", folder / "labelled.csv", folder / "field.csv", "--label", "kind", "--out", folder / out


def test_run_loads_what_learning_needs(folder):
    modules = loaded(*run(folder, "second"))
    assert "sklearn.tree" in modules
    assert not modules & NEVER


def test_predict_loads_nothing_that_only_learning_needs(folder):
    modules = loaded("predict", folder / "first/model.fieldwise", folder / "field.csv", "--out", folder / "again.csv")
    assert not modules & (NEVER | TO_LEARN)
    assert (folder / "again.csv").read_bytes() == (folder / "first/decisions.csv").read_bytes()


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_loads_no_numpy(arguments):
    assert "numpy" not in loaded(*arguments)


def test_help_lists_the_papers_commands_last_and_apart():
    main, papers = CliRunner().invoke(app, ["--help"]).output.split("Commands:")[1].split("From the papers:")
    assert [line.split()[0] for line in papers.strip().splitlines()] == ["decipher", "equalize", "morse", "study"]
    assert " run " in main and "morse" not in main


def test_nanoseconds_are_read_without_pandas(folder):
    rows, stamp = pa.csv.read_csv(folder / "labelled.csv"), pa.timestamp("ns", "UTC")
    times = {
        "at": pa.array([7] * 200, stamp),
        "visit": pa.array([{"at": 7}] * 200, pa.struct([("at", stamp)])),
        "waits": pa.array([[7]] * 200, pa.list_(pa.duration("ns"))),
        "steps": pa.array([[("a", 7)]] * 200, pa.map_(pa.string(), stamp)),
        "clock": pa.array([[7]] * 200, pa.list_(pa.time64("ns"))),
    }
    pa.parquet.write_table(pa.table(rows.to_pydict() | times), file := folder / "times.parquet")
    assert "pandas" not in loaded("run", file, file, "--label", "kind", "--out", folder / "times", script=NO_PANDAS)
    assert len(pd.read_csv(folder / "times/decisions.csv")) == 200


def test_run_can_start_reading_before_scikit_learn_has_loaded():
    script = "import sys, fieldwise.jobs.run; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
