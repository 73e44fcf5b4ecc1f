"""What the meta-model is told on a task, with the truth that it is not told."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np

from fieldwise.meta import model
from fieldwise.meta.evidence import Evidence

ROWS = 400
SCENES = "pixels", "points", "polygons"
UNSEEN, NOT_SCORED = -1, -2


@dataclass
class Example:
    caller: str
    kind: str
    names: tuple[str, ...]
    table: np.ndarray
    """Candidates by classes by the features of these names."""
    proba: np.ndarray
    truth: np.ndarray
    """For a random sample of the rows. A class that the model does not know is `UNSEEN`."""
    decided: np.ndarray | None = None
    """The decisions to forecast, if they are not the likeliest classes."""
    data: str = ""
    everywhere: np.ndarray | None = None
    """The probabilities of a sample of all rows, if those that are scored are not typical."""

    @classmethod
    def of(cls, caller: str, kind: str, evidence: Evidence, truth: np.ndarray, decided=None) -> "Example":
        """`truth` is for the first rows of the evidence."""
        rows, names = (
            np.random.default_rng(0).permutation(np.flatnonzero(truth != NOT_SCORED)),
            tuple(evidence.features),
        )
        rows, table = rows[:ROWS], evidence.table(names).astype(np.float16)
        proba, truth = evidence.proba[:, rows].astype(np.float16), truth[rows].astype(np.int16)
        everywhere = evidence.proba[:, :ROWS].astype(np.float16) if kind in SCENES else None
        return cls(caller, kind, names, table, proba, truth, None if decided is None else decided[rows], "", everywhere)

    @property
    def evidence(self) -> Evidence:
        features = dict(zip(self.names, self.table.transpose(2, 0, 1), strict=True))
        return Evidence(self.proba.astype(np.float32), features)

    @property
    def labels(self) -> float:
        return float(np.exp(self.table[0, 0, self.names.index("labels")]))

    @property
    def is_a_sample(self) -> bool:
        """Whether the labelled rows fell as they came, and were not so many of each class."""
        return bool(self.table[0, 0, self.names.index("nearly equal counts")] <= 1.01 / self.table.shape[1])

    @cached_property
    def shares_given(self) -> bool:
        return self.evidence.shares_given


class Recorder:
    """Stands in for the meta-model and keeps what it is told, so that training sees just what the callers supply."""

    def __init__(self, inner: model.MetaModel) -> None:
        self._inner, self._told = inner, []

    def weigh(self, evidence: Evidence) -> model.Weighing:
        self._told.append(evidence)
        return self._inner.weigh(evidence)

    def accuracy(self, evidence: Evidence, *result: np.ndarray) -> np.ndarray:
        if not any(evidence is each for each in self._told):
            self._told.append(evidence)
        return self._inner.accuracy(evidence, *result)

    def taken(self) -> list[Evidence]:
        """All since the last call."""
        told, self._told = self._told, []
        return told


@contextmanager
def recording() -> Iterator[Recorder]:
    recorder = Recorder(model.shipped())
    with patch.object(model, "shipped", lambda: recorder):
        yield recorder


def save(examples: list[Example], path: Path) -> None:
    path.write_bytes(pickle.dumps(examples))


def load(folders: Iterable[Path]) -> list[Example]:
    paths = sorted(path for folder in folders for path in folder.glob("*.examples"))
    return [example for path in paths for example in pickle.loads(path.read_bytes())]
