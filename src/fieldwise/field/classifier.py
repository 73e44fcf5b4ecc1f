"""The estimator that does the main job."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.aliases import Classifier, EncoderLike, Frame, GroupsLike, LabelsLike, PathLike, TableLike
from fieldwise.core.inputs.audits import read_drawn
from fieldwise.core.inputs.frames import index_of, table_of
from fieldwise.core.inputs.labels import class_codes, read_answers
from fieldwise.core.inputs.options import Costs
from fieldwise.core.inputs.partitions import in_memory, row_count, sample_positions
from fieldwise.core.inputs.settings import require_count
from fieldwise.core.network import WORTH_IMITATING
from fieldwise.field.audit import draw_audit
from fieldwise.field.by_source import SourceModels
from fieldwise.field.caps import cap_options, read_caps, with_class_audit
from fieldwise.field.groups import Groups, column_of, without_column
from fieldwise.field.guessed.model import GuessedModel
from fieldwise.field.model import Model
from fieldwise.field.predictor import FORECAST_SAMPLE, Predictor
from fieldwise.field.saving import save_model
from fieldwise.field.suspects import Taught, suspect_labels
from fieldwise.forecasting.caps import NO_AUDIT, Cap
from fieldwise.forecasting.metrics import read_metric, read_positive
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.guesses.training import guess_settings, read_descriptions, read_guessed
from fieldwise.teaching.answers import Answers, as_classes, hash_ids
from fieldwise.teaching.questions import sample_size
from fieldwise.teaching.screen import shortlist

_DOMINANT = 0.85


class FieldClassifier(Predictor, ClassifierMixin, BaseEstimator):
    """A classifier that adapts to unlabelled rows from the field, and forecasts its errors there.

    `fit` learns a frozen model from labelled rows. `adapt` diagnoses how a field differs from them, and corrects
    for that as far as the evidence goes. Tables may be arrays or pandas, Polars, Arrow or Dask frames, with text
    columns and missing values. Nothing needs tuning.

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
    metric : {"accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "cost"}, optional
        What the decisions aim at in the field: by default the cost if there are `costs`, and otherwise the accuracy.
        No decision changes the ROC AUC or the average precision, so with those the default stands.
    positive : label, optional
        Of two classes, the one that F1 and average precision are about. By default it has the fewer labels.
    guesses : list of column names or patterns, optional
        Columns that guess each row's class, as a language model, a rule or a crowd does, with blanks for abstentions.
        A mapping also names each one's column of confidence. With these, `y` may be all None.
    descriptions : mapping from class to text, or list of classes, optional
        The classes. For texts, these are enough to start with no label. With `guesses`, no other reply is a class.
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
    guesses_ : for each column of guesses, its accuracy and confusions with intervals, and how often it is overruled.
    groups_column_ : the column that names each row's source, if `groups` was given so. Later calls use it by default.
    metric_ : the name of the metric, also if it was left to the default.
    renamed_ : after `remember`, the new name of each earlier class that has one.
    sources_ : the diagnosis of each source that `adapt` gave a model of its own.
    held_out_ : the class positions of labelled rows, and their probabilities from cross-validation.
    held_out_accuracy_ : the accuracy of those probabilities.

    Notes
    -----
    This is unsupervised domain adaptation. Label shift is corrected by EM on the class shares [1]_, drifted columns by
    realigning them, and clusters by label spreading [2]_ and self-training [3]_. A trained meta-model weighs these
    candidates and forecasts the accuracy. docs/method.md has each step.

    References
    ----------
    .. [1] Saerens and others (2002), Adjusting the outputs of a classifier to new a priori probabilities.
    .. [2] Zhou and others (2004), Learning with local and global consistency.
    .. [3] Nagy and Shelton (1966), Self-corrective character recognition system.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = FieldClassifier().fit(X[:30], y[:30])
    >>> frozen = model.score(X[30:], y[30:])
    >>> model.adapt(X[30:]).score(X[30:], y[30:]) > frozen + 0.03
    True
    """

    _taught = Taught({})

    def fit(
        self,
        X: TableLike,
        y: LabelsLike,
        sample_weight: ArrayLike | None = None,
        groups: GroupsLike | None = None,
        *,
        row_numbers: ArrayLike | None = None,
    ) -> Self:
        """Learn from the labelled rows, then adapt to any rows that have no label.

        Parameters
        ----------
        X : the rows, as an array or a frame.
        y : each row's label, or a missing value.
        sample_weight : how many times each row counts.
        groups : each row's group, such as a patient or a device, or the name of a column, as in every other method.
            The rows of a group are never validated against each other.
        row_numbers : the whole numbers by which `explain` and `suspect_labels` call the rows. By default, positions.
        """
        column = groups if isinstance(groups, str) else None
        if column is not None:
            groups, X = column_of(X, column), without_column(X, column)
        guessed = read_guessed(X, y, sample_weight, groups, vars(self))
        training, field, costs = self._training(X, y, sample_weight, groups, guessed)
        caps = read_caps(self.max_miss, self.max_false_alarms, training.classes)
        read_metric(self.metric, has_costs=self.costs is not None)
        read_positive(self.positive, training.classes, training.rows.counts)
        training = training.numbered(row_numbers).described(read_descriptions(self.descriptions))
        model = GuessedModel.start(training, field) if guessed else Model.fit(training)
        model, self.groups_column_ = model if guessed or field is None else model.adapted(field), column
        self._taught = Taught({})
        return self._become(model, costs, caps)

    def adapt(self, X: TableLike, groups: GroupsLike | None = None) -> Self:
        """Learn from unlabelled rows of a field. An earlier batch that was given answers stays, as a source.

        Parameters
        ----------
        X : the field's rows, of which a random sample is used.
        groups : each large one that differs from the others gets a model of its own, and the rest share one.
        """
        sources, n_rows = self._adapted(X, groups)
        if groups is not None:
            self.groups_column_ = groups if isinstance(groups, str) else None
        self._become(sources.whole, self._costs, self.caps_, sources.own)
        return self.distil(X) if n_rows >= WORTH_IMITATING else self

    def distil(self, X: TableLike) -> Self:
        """Distil the model into a small network for this field's easy rows. The others are decided as before.

        `adapt` does this for 400,000 rows or more, and `teach` undoes it. It needs 10,000 rows. It is passed over where
        exact probabilities count, as for costs, rejects, caps and a `metric`, and if sources have models of their own.
        """
        self._require_fitted()
        if not (self._own or self.caps_) and self.costs is self.reject_cost is self.max_error is self.metric is None:
            self._model = self._model.distilled(self._sample(X, FORECAST_SAMPLE)[1])
        return self

    def remember(self, earlier: "FieldClassifier", rename: Mapping[Any, Any] | None = None) -> Self:
        """Take over the batches and answers of an earlier model, which may have been fitted on other labelled rows.

        Parameters
        ----------
        earlier : that model.
        rename : the new names of its classes. Those that the labelled rows show need not be given, and `renamed_` has
            them all. If a name has gone and they cannot tell what became of it, an error asks.
        """
        self._require_fitted()
        earlier._require_fitted()
        self.renamed_ = self._model.renames_since(earlier._model, rename or {})
        return self._become(self._model.remembering(earlier._model, self.renamed_), self._costs, self.caps_)

    def forget(self) -> Self:
        """Drop the answers for the present field. Earlier batches stay."""
        self._require_fitted()
        none, self._taught = self._model.answers.take(slice(0)), Taught({})
        own = {name: each.taught(none) for name, each in self._own.items()}
        return self._become(replace(self._model.taught(none), audit=NO_AUDIT), self._costs, self.caps_, own)

    def teach(
        self,
        X: TableLike,
        y: LabelsLike,
        ids: LabelsLike | None = None,
        groups: GroupsLike | None = None,
        *,
        audit: bool | ArrayLike = False,
    ) -> Self:
        """Add labels for field rows, keeping the earlier ones. An answer for a row that has one corrects it.

        Parameters
        ----------
        X, y : the rows and their labels. A label may name a new class, and a missing one is skipped.
        ids : tell which row is meant among rows with the same values. By default a frame's index does, and with
            neither every answer counts.
        groups : used if the model has yet to adapt. The models of all sources learn from every answer.
        audit : True if the rows are a random sample, or else their inclusion probabilities. They can then assure a cap.
            If they were drawn from within a capped class, they only set its threshold.
        """
        self._require_fitted()
        if not (row_count(y) or row_count(X)):
            return self
        values, model = self._read(X), self._model
        labels, known = read_answers(y, len(values), self.classes_, self.unlabelled)
        hashed = hash_ids(names := index_of(X) if ids is None else ids, len(values))
        if not known.any():
            return self
        given = Answers(values[known], as_classes(labels, self.classes_), hashed[known])
        sources = self._sources if model.adaptation else self._adapted(X, groups)[0]
        model = sources.whole
        assert model.adaptation is not None
        if audit is True and (held := with_class_audit(model, given, self.caps_)):
            return self._become(held, self._costs, self.caps_)
        answers = model.answers.adding(given, model.adaptation.field, named=ids is not None)
        audited = model.audit.adding(given.keys, read_drawn(audit, len(values))[known])
        own = {name: each.taught(answers) for name, each in sources.own.items()}
        self._become(replace(model.taught(answers), audit=audited), self._costs, self.caps_, own)
        self._taught = self._taught.adding(values, names)
        return self

    def suspect_labels(self) -> Frame:
        """The labelled rows and answers for which another class is `likelier` than their `label`, the worst first.

        Where classes overlap, many are just hard rows. `firm` marks those that the other rows firmly contradict.
        """
        self._require_fitted()
        return table_of(self.columns_.library, suspect_labels(self._model, self._taught))

    def ask(self, X: TableLike, n: int = 10, groups: GroupsLike | None = None) -> Array:
        """Choose the rows of `X` that are most worth labelling, by pool-based active learning.

        Returns
        -------
        At most `n` positions, the best first. No two rows have the same values, and none has those of a taught row.
        They are a biased sample, so they can never serve as an audit.
        """
        return self._questions(X, n, groups)[0]

    def expected_gain(self, X: TableLike, n: int = 30, groups: GroupsLike | None = None) -> float:
        """About how much accuracy the labels of the next `n` asked rows would add on the other rows."""
        return self._questions(X, n, groups)[1]()

    def draw_audit(
        self, X: TableLike, n: int, exclude: ArrayLike | None = None, groups: GroupsLike | None = None
    ) -> tuple[Array, Array]:
        """Draw a random sample of `X`, stratified by decision so that rare decisions get checked too.

        If one class fills most of the field, or the `metric` is not accuracy, rows that may be of a rare class are
        likelier to be drawn, whatever their decision.

        Parameters
        ----------
        n : the size of the sample.
        exclude : the positions, or a mask, of rows that already have a label.

        Returns
        -------
        The rows' positions in random order, and their inclusion probabilities. `forecast` takes the pair.
        """
        require_count("n", n, 0)
        proba = in_memory(self.predict_proba(X, groups))
        by_class = self.metric_ != "accuracy" or proba.mean(axis=0).max() > _DOMINANT
        rng = np.random.default_rng([self._model.training.seed, len(self._model.answers)])
        return draw_audit(self._policy.choose(proba), n, rng, exclude, proba if by_class else None)

    def embed(self, X: TableLike, corrected: bool = True, groups: GroupsLike | None = None) -> Array:
        """The rows as points in the model's own space, with or without the correction for the field's drift."""
        values = self._read(X)
        if not corrected:
            return self._model.frozen.encoding.points(values)
        return self._sources.points(values, self._groups(X, groups))

    def save(self, path: PathLike) -> None:
        """Write the model for `fieldwise.load`. The file holds the labelled and taught rows and a field sample."""
        self._require_fitted()
        settings = self._settings(self._model.training) | cap_options(self.caps_)
        positive = (
            None
            if self.positive is None
            else self.classes_[class_codes(np.array([self.positive]), self.classes_)].item()
        )
        settings |= {"metric": self.metric and self.metric_, "positive": positive}
        settings |= guess_settings(self.columns_, self.descriptions)
        save_model(path, self._model, settings | {"groups_column": self.groups_column_}, self._own)

    def set_params(self, **params: Any) -> Self:
        """A fitted model follows new caps at once. With those or with rejects, no network decides in its place.

        It also follows costs and priors by name, for a class that only answers or an earlier batch have named.
        """
        if not self.__sklearn_is_fitted__():
            return super().set_params(**params)
        caps, costs, named = None, self._costs, params.get("costs")
        if params.keys() & {"max_miss", "max_false_alarms"}:
            misses, alarms = (params.get(name, getattr(self, name)) for name in ("max_miss", "max_false_alarms"))
            caps = read_caps(misses, alarms, self.classes_)
        if isinstance(named, Mapping) and self._names_later_class(name for pair in named for name in np.ravel(pair)):
            costs = Costs.read(named, self.classes_)
        super().set_params(**params)
        has_limit = any(
            params.get(each) is not None
            for each in ("max_miss", "max_false_alarms", "max_error", "reject_cost", "metric")
        )
        if has_limit or costs is not self._costs:
            self._model = replace(self._model, student=None)
        if caps is not None or costs is not self._costs or ("priors" in params and self._all_priors):
            self._become(replace(self._model, caps=()), costs, self.caps_ if caps is None else caps, self._own)
        return self

    def _names_later_class(self, names: Iterable[Any]) -> bool:
        """Whether these are all classes, and one of them has no labelled row."""
        given = np.array(list(names))
        return bool(
            (class_codes(given, self.classes_) >= 0).all()
            and (class_codes(given, self._model.training.classes) < 0).any()
        )

    @property
    def _all_priors(self) -> dict[Any, float] | None:
        if not (isinstance(self.priors, Mapping) and self._names_later_class(self.priors)):
            return None
        names, total = self.classes_[class_codes(np.array(list(self.priors)), self.classes_)], sum(self.priors.values())
        return {name: share / total for name, share in zip(names.tolist(), self.priors.values(), strict=True)}

    def _in_given_shares(self, model: Model) -> Model:
        """The labelled classes' priors are part of the frozen model. Those of any others apply last."""
        if not (model.adaptation and isinstance(self.priors, Mapping)):
            return model
        names, shares = np.array(list(self.priors)), normalise(np.array(list(self.priors.values()), float))
        later = (class_codes(names, model.training.classes) < 0) & ((codes := class_codes(names, model.classes)) >= 0)
        given = np.full(len(model.classes), np.nan)
        given[codes[later]] = shares[later]
        return model.with_shares(given) if later.any() else model

    def _become(
        self, model: Model, costs: Costs, caps: tuple[Cap, ...] = (), own: dict[str, Model] | None = None
    ) -> Self:
        own = own and {name: self._in_given_shares(each) for name, each in own.items()}
        return super()._become(self._in_given_shares(model), costs, caps, own)

    def _questions(self, X: Any, n: int, groups: Any) -> tuple[Array, Callable[[], float]]:
        """The rows to ask about, and a function that gives their expected gain."""
        require_count("n", n, 0)
        _, field, n_rows = self._sample(X, FIELD_SAMPLE)
        by_source = self._sources.own and self._named(X, groups) is not None
        sources = self._sources if by_source else SourceModels(self._readapted(self._model, field))
        positions, weights = self._askable(X, n_rows, n, groups, sources)
        values = self._read_rows(X, positions)
        if not len(readable := np.flatnonzero(~self.columns_.unreadable(values))):
            return readable, lambda: 0.0
        values, known = values[readable], self._groups(X, groups, positions[readable])
        chosen, gains = sources.questions(values, weights[readable], known, n)
        return positions[readable[chosen]], lambda: float(gains @ (1 - sources.map(Model.proba, values, known).max(1)))

    def _askable(self, X: Any, n_rows: int, n: int, groups: Any, sources: SourceModels) -> tuple[Array, Array]:
        """The positions and weights of a random sample, new in each round, and of the most promising other rows."""
        n_answers = len(sources.whole.answers)
        size = FIELD_SAMPLE if sources.own else sample_size(n_answers, n)
        positions = sample_positions(n_rows, size, self._model.training.seed + n_answers)
        if n_rows == len(positions):
            return positions, np.ones(n_rows)
        figures = in_memory(self._map(Model.interest, X, groups, np.empty((0, 3)), sources))
        others = np.setdiff1d(shortlist(figures, n, size // 8), positions)
        return np.r_[positions, others], np.r_[np.ones(size), np.full(len(others), size / n_rows)]

    def _adapted(self, X: Any, groups: Any) -> tuple[SourceModels, int]:
        """The models for a field, and its number of rows."""
        self._require_fitted()
        _, field, n_rows = self._sample(X, self._model.sample_size)
        if self._named(X, groups) is None or self.caps_ or self._model.is_guessed:
            return SourceModels(self._model.adapted(field)), n_rows
        positions, values, _ = self._sample(X, FORECAST_SAMPLE)
        known = Groups.read(X, self._named(X, groups), positions)
        return SourceModels(self._model.adapted(field)).split(values, known), n_rows


def load(path: PathLike, estimator: Classifier | None = None, encoder: EncoderLike | None = None) -> FieldClassifier:
    """Open a model that `FieldClassifier.save` wrote.

    Parameters
    ----------
    path : the model's file.
    estimator : your own estimator, if the model was made with one. It is refitted.
    encoder : a folder with a copy of its pretrained encoder, where that cannot be had from its first place.

    Returns
    -------
    The classifier, with its adaptation and answers.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     FieldClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).save(f"{folder}/model.fieldwise")
    ...     load(f"{folder}/model.fieldwise").predict([[8]]).tolist()
    ['b']
    """
    return FieldClassifier.load(path, estimator, encoder)
