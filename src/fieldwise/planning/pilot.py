"""What a pilot shows: how far apart the classes are, and how fast more labels pull them apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import expit, ndtr, ndtri, softmax

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.evidence import design_effect
from fieldwise.core.geometry import squared_distances
from fieldwise.core.inputs.labels import class_codes, group_codes, read_classes, read_labels
from fieldwise.core.inputs.partitions import take_rows
from fieldwise.core.kernels.compiled import small_products
from fieldwise.features.columns import as_table
from fieldwise.field.classifier import FieldClassifier
from fieldwise.planning.gaussian import separation_at

RESPONSE = 0.8
"""FieldClassifier's log odds move by this share of a change in the log odds of its training mix."""
PROBE_SIZE = 30
_PROBE_CLASSES, _PROBE_DRAWS = 10, 24
_DESCRIBED_ROWS = 2000


@dataclass(frozen=True)
class Pilot:
    """A few labelled rows, as a FieldClassifier trained on them sees them."""

    model: FieldClassifier
    counts: Array
    unlabelled: int
    codes: Array
    log_proba: Array
    """With `codes`: the rows that were held out in turn, and what was said of each while it was."""
    slope: float | None
    """The separation that a quick classifier gains with each e-fold of labels. None if there are too few to tell."""
    n_columns: int
    """A text column counts once for each category."""
    directions: float
    """How many independent columns would vary within a class as these do."""
    n_groups: int | None
    redundancy: float
    """How many rows tell as much as one independent row. It is one unless rows come in groups."""

    @classmethod
    def measure(
        cls, X: Any, y: Any, groups: Any, kinds: Any, unlabelled: Any, random_state: Any, encoder: Any, row_numbers: Any
    ) -> "Pilot":
        table = as_table(X)
        labels, known = read_labels(y, unlabelled, table.shape[0])
        classes = read_classes(labels)
        rows = take_rows(table, np.flatnonzero(known))
        groups = group_codes(groups, len(known), np.flatnonzero(known))
        numbers = np.flatnonzero(known) if row_numbers is None else np.asarray(row_numbers)[known]
        model = FieldClassifier(kinds=kinds, encoder=encoder, unlabelled=None, random_state=random_state)
        model.fit(rows, labels, groups=groups, row_numbers=numbers)
        codes, points = class_codes(labels, classes), model.embed(rows)
        # Sorted by value, so that neither the order of the rows nor the names of the classes play a part.
        order = np.lexsort(points.round(9).T)[np.random.default_rng(0).permutation(len(points))]
        codes, points = codes[order], points[order]
        residuals = points - (normalise(one_hot(codes, len(classes)).T) @ points)[codes]
        return cls(
            model,
            np.bincount(codes),
            int((~known).sum()),
            model.held_out_[0],
            np.log(model.held_out_[1] + 1e-300),
            _slope(points, codes),
            points.shape[1],
            _directions(residuals[:_DESCRIBED_ROWS]),
            None if groups is None else len(np.unique(groups)),
            1.0 if groups is None else design_effect(residuals, groups[order]),
        )

    @property
    def contradicted(self) -> Array:
        """The rows whose labels the others firmly contradict, the worst first."""
        suspects = self.model.suspect_labels()
        return np.asarray(suspects["row"])[np.asarray(suspects["firm"], bool)]

    @property
    def independent(self) -> Array:
        """How many independent rows of each class the held-out ones are worth."""
        return np.maximum(np.bincount(self.codes, minlength=len(self.counts)) / self.redundancy, 1)

    def balanced_error(self) -> float:
        """The held-out error had the classes been equally common, in training and in testing."""
        lead = np.where(one_hot(self.codes, len(self.counts)), np.inf, self._leads()).min(axis=1)
        expected_error = 1 - softmax(self._scores(), axis=1).max(axis=1)
        return float(self._class_means(_loss(lead, expected_error)).mean())

    def pair_errors(self) -> Array:
        """The same for each two classes, were they the only ones."""
        leads = self._leads()
        errors = self._class_means(((leads < 0) + expit(-np.abs(leads))) / 2)
        return (errors + errors.T) / 2

    def leans(self) -> Array:
        """How far the boundary of each pair favours the first class, in standard deviations, beyond sampling noise."""
        rows = self.independent[:, None]
        errors = (rows * self._class_means((self._leads() < 0) * 1.0) + 0.5) / (rows + 1)
        margins = -ndtri(errors)
        variances = 2 * np.pi * errors * (1 - errors) * np.exp(margins**2) / rows
        leans, noise = (margins - margins.T) / 2, (variances + variances.T) / 4
        return leans * np.maximum(1 - 2 * noise / (leans**2 + 1e-12), 0)

    def _leads(self) -> Array:
        """By how much each row's own class outscores each class."""
        scores = self._scores()
        return scores[np.arange(len(scores)), self.codes][:, None] - scores

    def _scores(self) -> Array:
        return self.log_proba - RESPONSE * np.log(self.counts)

    def _class_means(self, values: Array) -> Array:
        """Of errors. A class with no held-out row gets one half."""
        members = one_hot(self.codes, len(self.counts)).T
        means = normalise(members) @ values
        means[~members.any(axis=1)] = 0.5
        return means


def _loss(lead: Array, expected_error: Array) -> Array:
    """A count of errors is noisy, so it is smoothed, and averaged with the error that the model expects of itself."""
    return (ndtr(-lead / (0.3 * lead.std() + 1e-9)) + expected_error) / 2


@small_products()
def _slope(points: Array, codes: Array) -> float | None:
    """Train kernel ridge regression on a fifth and on four fifths of a small balanced sample, many times."""
    pools = sorted((np.flatnonzero(codes == k) for k in np.unique(codes)), key=lambda rows: (-len(rows), rows[0]))
    pools = [rows for rows in pools[:_PROBE_CLASSES] if len(rows) >= PROBE_SIZE / 2]
    if len(pools) < 2:
        return None
    size, rng = min(len(pools[-1]), PROBE_SIZE), np.random.default_rng(0)
    sizes, truth = np.array([size // 5, size - size // 5]), np.tile(np.arange(len(pools)), size)
    errors = np.zeros(2)
    for _ in range(_PROBE_DRAWS):
        sample = points[np.column_stack([rng.choice(rows, size, replace=False) for rows in pools]).ravel()]
        sample = sample - sample.mean(axis=0)
        sample /= np.sqrt(2 * sample.var(axis=0).sum()) + 1e-12
        gram = np.exp(-2 * squared_distances(sample, sample)) + sample @ sample.T
        for i, n in enumerate(sizes * len(pools)):
            weights = linalg.solve(gram[:n, :n] + 0.3 * np.eye(n), one_hot(truth[:n], len(pools)), assume_a="pos")
            errors[i] += np.mean((gram[n:, :n] @ weights).argmax(axis=1) != truth[n:]) / _PROBE_DRAWS
    small, large = separation_at(errors + 0.25 / len(truth), len(pools))
    return float((large - small) / np.log(sizes[1] / sizes[0]))


def _directions(residuals: Array) -> float:
    """The participation ratio of the within-class covariance, without the bias that few rows give it."""
    products = residuals @ residuals.T
    lengths = products.diagonal()
    between = ((products**2).sum() - lengths @ lengths) / max(len(products) * (len(products) - 1), 1)
    return float(np.clip(lengths.mean() ** 2 / (between + 1e-300), 1, residuals.shape[1]))
