"""The classifier and the tracker as scikit-learn estimators, which is how users get them.

The commands use the plain classes, because importing scikit-learn takes longer than deciding a small file.
"""

import os
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fieldwise.field import classifier, tracker
from fieldwise.field.caps import read_caps


class _Estimator(ClassifierMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class FieldClassifier(classifier.FieldClassifier, _Estimator):
    """A classifier that adapts to unlabelled rows from the field, and forecasts its errors there.

    `fit` learns a frozen model from labelled rows. `adapt` diagnoses how a field differs from them, and corrects
    for that as far as the evidence goes. Tables may be arrays or pandas, Polars, Arrow or Dask frames, with text
    columns and gaps. Nothing needs tuning.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        Takes the place of the built-in experts.
    priors : mapping or sequence, optional
        The field's class shares, if they are known.
    costs : matrix or mapping from (true, decided) pairs, optional
        True classes are rows. Each decision is the one with the least expected cost.
    reject_cost : float, optional
        The cost of a review. `decide` rejects a row whose decision is expected to cost more.
    max_error : float, optional
        `decide` rejects the least confident rows until the others are forecast to err at most this often.
    max_miss, max_false_alarms : mapping from class to rate, optional
        Decisions lean as far as it takes to miss at most that share of the class, or to take at most that share of the
        other rows for it, with 90% confidence.
    kinds : mapping, optional
        The kind of some columns, by name, in place of what their cells suggest: "number", "category", "duration",
        "timestamp", "text" or "image".
    encoder : str or path, optional
        What turns free text or images into vectors: a name on the Hugging Face hub, a folder, or "ngrams".
    unlabelled : label or None, default="auto"
        A value of `y` that means "no label", besides None, NaN and blank text.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : the sorted classes, with any that `teach` has added.
    costs_ : the cost matrix in that order.
    caps_ : for each cap, whether it is `assured` in the field, on what basis, and what it costs.
    columns_ : the feature columns, and why any others were left out.
    diagnosis_ : after `adapt`, what moved, what was done about it and on what evidence.
    groups_column_ : the column that names each row's source, if `groups` was given so. Later calls use it by default.
    sources_ : the diagnosis of each source that `adapt` gave a model of its own.
    held_out_ : the class positions of labelled rows, and their probabilities from cross-validation.
    held_out_accuracy_ : the accuracy of those probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = FieldClassifier().fit(X[:30], y[:30])
    >>> frozen = model.score(X[30:], y[30:])
    >>> model.adapt(X[30:]).score(X[30:], y[30:]) > frozen + 0.03
    True
    """

    def set_params(self, **params: Any) -> Self:
        """A fitted model follows new caps at once. With those or with rejects, no network decides in its place."""
        limits = map(params.get, ("max_miss", "max_false_alarms", "max_error", "reject_cost"))
        if self.__sklearn_is_fitted__() and any(limit is not None for limit in limits):
            self._model = replace(self._model, student=None)
        if self.__sklearn_is_fitted__() and params.keys() & {"max_miss", "max_false_alarms"}:
            misses, alarms = (params.get(name, getattr(self, name)) for name in ("max_miss", "max_false_alarms"))
            self._become(
                replace(self._model, caps=()), self._costs, read_caps(misses, alarms, self.classes_), self._own
            )
        return super().set_params(**params)


class Tracker(tracker.Tracker, _Estimator):
    """A classifier that follows a drifting stream without labels, in bounded memory.

    `fit` learns the same frozen model as `FieldClassifier`, from the same tables. `track` then decides the next rows
    of the stream and learns from them. Each decision draws on earlier rows only, so it does not depend on the size of
    the chunks. Nothing else learns from unlabelled rows: `predict` and `decide` leave the tracker as it is.

    Parameters
    ----------
    estimator, priors, costs, reject_cost, max_error, kinds, encoder, unlabelled, random_state
        As for `FieldClassifier`. `max_error` applies to the recent rows.
    transitions : "learn" or matrix, optional
        Makes `track` weigh each row with the one before: the chance of each next class (columns) after each class
        (rows), or "learn" to find that out from the stream.

    Attributes
    ----------
    classes_, costs_, columns_, held_out_accuracy_ : as for `FieldClassifier`.
    rows_ : the number of rows tracked.
    shares_ : the estimated class shares of the last 400 rows.
    readings_ : the weight that each account of the stream has now.
    dropped_ : the columns that have gone empty or stuck, and are not used now.
    alarm_ : None while the tracker has hold. Otherwise why not, and whether it fell back on the frozen model.
    alarms_ : the last hundred alarms.
    history_ : the running forecast over the whole stream, as a record array of at most 1,000 points.

    Examples
    --------
    A sensor's zero creeps by twice the distance between two classes.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=3200)
    >>> X = rng.normal(size=(3200, 3)) + 3 * y[:, None]
    >>> stream = X[200:] + np.linspace(0, 6, 3000)[:, None]
    >>> tracker = Tracker().fit(X[:200], y[:200])
    >>> tracker.score(stream, y[200:]) < 0.65
    True
    >>> bool(np.mean(tracker.track(stream) == y[200:]) > 0.93)
    True
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may hand over read-only arrays, and the stream writes to its own."""
        super().__setstate__(deepcopy(state))


def load(path: str | os.PathLike[str], estimator: Any = None, encoder: Any = None) -> FieldClassifier:
    """Open a model that `save` wrote. If it was made with your own `estimator`, pass that again: it is refitted.

    `encoder` is a folder with a copy of its pretrained encoder, where that cannot be had from its first place.
    """
    return FieldClassifier.load(path, estimator, encoder)
