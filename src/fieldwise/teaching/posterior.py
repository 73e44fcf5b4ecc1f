"""The Gaussian processes given the answers, from which questions are chosen. One more answer costs little."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot, widened
from fieldwise.core.keys import positions_among
from fieldwise.core.labels import class_codes
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.kernel import BROAD_NOISE, KernelRows
from fieldwise.teaching.process import Centres, ResidualProcess
from fieldwise.teaching.sample import FieldSample

_WEIGHTS = 0.5, 0.4  # of the local and the broad process. The rule has the rest


@dataclass(frozen=True)
class _Answered:
    """The different answered rows, in the order in which they came, and the centres among them."""

    keys: Array
    rows: KernelRows
    of_answer: Array
    """Each answer's position among the rows."""
    centres: Centres

    @classmethod
    def of(cls, sample: FieldSample, answers: Answers, earlier: "_Answered | None") -> "_Answered":
        """Rows that are among the `earlier` ones are not described again."""
        keys, first = np.unique(answers.keys, return_index=True)
        new = ~np.isin(keys, earlier.keys) if earlier else slice(None)
        keys, rows = keys[new], sample.describe(answers.values[first[new]])
        if earlier:
            still = np.isin(earlier.keys, answers.keys)
            keys, rows = np.r_[earlier.keys[still], keys], earlier.rows[still].followed_by(rows)
        of_answer = positions_among(answers.keys, keys)
        return cls(keys, rows, of_answer, Centres.among(answers.keys, rows.directions[of_answer]).sorted_by(of_answer))

    @cached_property
    def at_centres(self) -> KernelRows:
        return self.rows[self.of_answer[self.centres.rows]]

    def alike_at_first(self, other: "_Answered") -> int:
        """How many of the first centres are the same rows in both, with as many answers."""
        n = min(len(self.centres.rows), len(other.centres.rows))
        mine, theirs = (each.keys[each.of_answer[each.centres.rows[:n]]] for each in (self, other))
        alike = (mine == theirs) & (self.centres.counts[:n] == other.centres.counts[:n])
        return int(np.logical_and.accumulate(alike).sum())


def _processes(sample: FieldSample, answers: Answers) -> tuple[_Answered, ResidualProcess, ResidualProcess]:
    """They depend on which rows were answered, and not on the labels. The sample keeps the last ones to start from."""
    earlier, local, broad = vars(sample).get("_last_processes", (None, None, None))
    answered = _Answered.of(sample, answers, earlier)
    rows, kept = answered.at_centres, answered.alike_at_first(earlier) if earlier else 0
    local = ResidualProcess(answered.centres, sample.kernels.local(rows, rows[kept:]), sample.noise, local)
    broad = ResidualProcess(answered.centres, sample.kernels.broad(rows, rows[kept:]), BROAD_NOISE, broad)
    vars(sample)["_last_processes"] = answered, local, broad
    return answered, local, broad


@dataclass(frozen=True)
class Posterior:
    """What is believed of some rows, and what is still unknown."""

    errors: Array
    """Each row's chance of a wrong decision."""
    covariance: Array
    """In the local process."""
    directions: Array
    answered: Array
    """The directions of these rows, and those of the answers' centres."""

    @classmethod
    def of(cls, sample: FieldSample, answers: Answers, classes: Array, values: Array) -> "Posterior":
        (answered, local, broad), rows = _processes(sample, answers), sample.describe(values)
        labelled, centres = class_codes(sample.frozen.training.classes, classes), answered.at_centres
        truth = one_hot(class_codes(answers.labels, classes), len(classes))
        residuals = truth - widened(answered.rows.proba[answered.of_answer], labelled, len(classes))
        with_centres, prior = np.split(sample.kernels.local(centres.followed_by(rows), rows), [len(centres.proba)])
        changes = (
            with_centres.T @ local.coefficients(residuals).astype(np.float32),
            sample.kernels.broad(rows, centres) @ broad.coefficients(residuals).astype(np.float32),
        )
        proba = widened(rows.proba, labelled, len(classes)) + np.tensordot(_WEIGHTS, changes, 1)
        errors, told = 1 - normalise(np.maximum(proba, 0)).max(axis=1), local.explains(with_centres.T)
        return cls(errors, prior - told @ told.T, rows.directions, centres.directions)
