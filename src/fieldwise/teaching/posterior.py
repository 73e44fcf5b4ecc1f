"""The local Gaussian process given the answers, from which questions are chosen. One more answer costs little."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array, one_hot, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.keys import positions_among
from fieldwise.meta.calibration import temperature_scaled
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.kernel import KernelRows
from fieldwise.teaching.process import Centres, ResidualProcess
from fieldwise.teaching.sample import FieldSample

_SHARPER = 1.25  # the power at which its confidence is about that of all the learners together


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


def _process(sample: FieldSample, answers: Answers) -> tuple[_Answered, ResidualProcess]:
    """It depends on which rows were answered, and not on the labels. The sample keeps the last one to start from."""
    earlier, process = vars(sample).get("_last_process", (None, None))
    answered = _Answered.of(sample, answers, earlier)
    rows, kept = answered.at_centres, answered.alike_at_first(earlier) if earlier else 0
    process = ResidualProcess(answered.centres, sample.kernels.local(rows, rows[kept:]), sample.noise, process)
    vars(sample)["_last_process"] = answered, process
    return answered, process


@dataclass(frozen=True)
class Posterior:
    """What is believed of some rows, and what is still unknown."""

    errors: Array
    """Each row's chance of a wrong decision."""
    covariance: Array
    directions: Array
    answered: Array
    """The directions of these rows, and those of the answers' centres."""

    @classmethod
    def of(cls, sample: FieldSample, answers: Answers, classes: Array, values: Array) -> "Posterior":
        (answered, process), rows = _process(sample, answers), sample.describe(values)
        labelled, centres = class_codes(sample.frozen.training.classes, classes), answered.at_centres
        truth = one_hot(class_codes(answers.labels, classes), len(classes))
        residuals = truth - widened(answered.rows.proba[answered.of_answer], labelled, len(classes))
        with_centres, prior = np.split(sample.kernels.local(centres.followed_by(rows), rows), [len(centres.proba)])
        changes = with_centres.T @ process.coefficients(residuals).astype(np.float32)
        proba = temperature_scaled(np.maximum(widened(rows.proba, labelled, len(classes)) + changes, 0), _SHARPER)
        errors, told = 1 - proba.max(axis=1), process.explains(with_centres.T)
        if told.size:
            prior -= told @ told.T
        return cls(errors, prior, rows.directions, centres.directions)
