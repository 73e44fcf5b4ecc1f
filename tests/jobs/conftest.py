"""`run` in a folder of its own, with no terminal."""

import shutil
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from fieldwise.jobs import Listener
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run


class Bench(Listener):
    """Makes tables, runs the job on them, and keeps its notes."""

    def __init__(self, path):
        self.path, self.notes, self.rng, self.made = path, [], np.random.default_rng(0), 0

    def note(self, line):
        self.notes.append(line)

    def rows(self, n, columns=3):
        codes, self.made = self.rng.permutation(np.arange(n) % 2), self.made + n
        frame = pd.DataFrame((self.rng.normal(size=(n, columns)) + 3 * codes[:, None]).round(3)).add_prefix("x")
        return frame.assign(id=[f"r{i}" for i in range(self.made - n, self.made)], y=np.array(["a", "b"])[codes])

    def save(self, frame, name, **options):
        frame.to_csv(self.path / name, index=False, **options)
        return self.path / name

    def read(self, name):
        return pd.read_csv(self.path / name)

    def run(self, field=None, answers=None, out="out", **options):
        if field is not None:
            self.save(field, "field.csv")
        files = {"labelled": self.path / "labelled.csv", "field": self.path / "field.csv", "out": self.path / out}
        sheets = [] if answers is None else [self.save(answers, "answers.csv")]
        return run(RunOptions(label="y", answers=sheets, **files | options), self)

    def filled(self, field, out="out"):
        sheet = self.read(f"{out}/to_label.csv")
        return sheet.assign(y=field["y"].to_numpy()[sheet["row"] - 1])


@pytest.fixture(autouse=True)
def _quick(shared_fits):
    """Most of these tests learn from the same few rows."""


@pytest.fixture
def bench(plain_bench, monkeypatch):
    """It draws no report, which is slow."""
    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))
    return plain_bench


@pytest.fixture
def plain_bench(tmp_path):
    bench = Bench(tmp_path)
    bench.save(bench.rows(40), "labelled.csv")
    return bench


@pytest.fixture(scope="session")
def _prepared():
    return {}


@pytest.fixture
def once(bench, _prepared, tmp_path_factory):
    """Takes a step that many tests begin with. After the first time, it restores the bench as that step left it."""

    def take(step):
        if step not in _prepared:
            result, folder = step(bench), shutil.copytree(bench.path, tmp_path_factory.mktemp("step") / "bench")
            _prepared[step] = folder, deepcopy((bench.notes, bench.rng, bench.made, result))
        folder, state = _prepared[step]
        shutil.rmtree(bench.path)
        shutil.copytree(folder, bench.path)
        bench.notes, bench.rng, bench.made, result = deepcopy(state)
        return result

    return take
