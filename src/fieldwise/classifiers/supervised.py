"""Read the input of a classifier that has no use for unlabelled rows."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import LabelsLike, TableLike
from fieldwise.core.inputs.labels import read_labels
from fieldwise.core.inputs.rows import read_values


def labelled_rows(classifier: BaseEstimator, X: TableLike, y: LabelsLike) -> tuple[Array, Array, Array]:
    """The values of the rows that have a label, the sorted classes, and each row's position among those."""
    values = np.asarray(read_values(classifier, X, reset=True), dtype=np.float64)
    labels, known = read_labels(y, None, len(values))
    values, labels = check_X_y(values[known], labels)
    check_classification_targets(labels)
    return values, *np.unique(labels, return_inverse=True)
