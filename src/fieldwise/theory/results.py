"""What the measures return."""

from dataclasses import dataclass, field

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.text_tables import aligned
from fieldwise.errors import InputError


def jackknife_error(replicates: Array) -> Array:
    """The standard error, from a value computed again with each group of rows left out. An exact value has none."""
    if not len(replicates):
        return np.zeros(replicates.shape[1:])
    return np.sqrt((len(replicates) - 1) * replicates.var(axis=0))


def matrix_text(classes: Array, matrix: Array, errors: Array, corner: str = "true \\ decided") -> str:
    """A table with the classes down and across, and each cell's error where there is any."""
    cells = np.char.mod("%.4f", matrix)
    if errors.any():
        cells = cells + np.char.mod(" +- %.4f", errors)
    names = [str(name) for name in classes]
    rows = [[corner, *names], *([name, *row] for name, row in zip(names, cells.tolist(), strict=True))]
    return "\n".join(aligned(rows))


@dataclass(frozen=True)
class Overlap:
    """The paper's rho. It is zero between classes that never meet, and one throughout if all classes are alike."""

    classes: Array
    rho: Array
    standard_error: Array

    def __str__(self) -> str:
        return matrix_text(self.classes, self.rho, self.standard_error, corner="rho")


@dataclass(frozen=True)
class Performance:
    """How often each class is decided for each true class. With two classes, the first is H0 and the second H1."""

    classes: Array
    priors: Array
    joint: Array
    """P(true, decided), with the true classes as rows."""
    replicates: Array = field(repr=False)
    """The joint matrix again, with each group of samples left out in turn. Empty if nothing was sampled."""

    @property
    def conditional(self) -> Array:
        """P(decided | true). Each row sums to one."""
        return self.joint / np.maximum(self.joint.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)

    @property
    def error(self) -> float:
        """The chance of a wrong decision, when classes come as the priors say."""
        return float(1 - self.priors @ self.conditional.diagonal())

    @property
    def detection(self) -> float:
        """The chance of deciding the second class, when that is true."""
        return self._rate(1, 1)

    @property
    def false_alarm(self) -> float:
        """The chance of deciding the second class, when the first is true."""
        return self._rate(0, 1)

    @property
    def miss(self) -> float:
        """The chance of deciding the first class, when the second is true."""
        return self._rate(1, 0)

    @property
    def correct_h0(self) -> float:
        """The chance of deciding the first class, when that is true."""
        return self._rate(0, 0)

    def standard_error(self, of: str = "conditional") -> Array:
        """The sampling error of the attribute with this name, such as "joint" or "detection". Zero if it is exact."""
        again = [getattr(Performance(self.classes, self.priors, joint, joint[:0]), of) for joint in self.replicates]
        return jackknife_error(np.reshape(again, (-1, *np.shape(getattr(self, of)))))[()]

    def _rate(self, true: int, decided: int) -> float:
        if len(self.classes) != 2:
            raise InputError(f"This rate needs two classes, and there are {len(self.classes)}. Read `conditional`.")
        return float(self.conditional[true, decided])

    def __str__(self) -> str:
        return f"{matrix_text(self.classes, self.conditional, self.standard_error())}\nerror {self.error:.4f}"
