"""What the meta-model is told of a classifier that has learned from guesses."""

import numpy as np

from fieldwise.core.arrays import normalise
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.labelled import Labelled
from fieldwise.guesses.expert import Lesson, Study
from fieldwise.meta.evidence import Evidence, kinds, log_odds
from fieldwise.meta.model import guessed_uncertainty

_ASSUMES = "It assumes that the true labels are right, and that the guesses go wrong elsewhere as they do there."
_CANNOT_KNOW = {
    True: "With no true label, it cannot know of errors that the sources share, or whether they mean by a class what "
    "you do. It rests on their agreement and on other data sets.",
    False: "With no true label, it cannot know whether the names describe the classes, or whether a class is missing. "
    "It rests on the texts' clusters and on other data sets.",
}


def uncertainty_of(study: Study, lesson: Lesson, rows: Labelled, n_answers: int) -> Uncertainty:
    has_sources = bool(len(study.consensus.panel.columns))
    assumes = _ASSUMES if len(rows) else _CANNOT_KNOW[has_sources]
    # Few sets of texts have shown how good names can be, so the interval allows that the clusters are just the classes.
    at_best = 0.0 if has_sources or len(rows) else float(lesson.proba.max(axis=1).mean() + 1) / 2
    return guessed_uncertainty(_evidence(study, lesson, rows, n_answers), assumes, at_best)


def _evidence(study: Study, lesson: Lesson, rows: Labelled, n_answers: int) -> Evidence:
    """The first candidate is the classifier itself, on the sampled rows."""
    said, panel = study.said, study.consensus.panel
    if len(panel.columns):
        counted = panel.votes(study.values).tally(panel.weights)
        plain, voted = normalise(counted + 0.1 / rows.n_classes), said.n_votes > 1
        own = {"sources": np.log(panel.weights.sum()), "votes a row": np.log(said.n_votes.mean() + 0.1)}
        own |= {"silent rows": lesson.expert.silent, "rated": (panel.confidences >= 0).any()}
        own |= {"unanimity": log_odds(normalise(counted[voted]).max(axis=1).mean())} if voted.any() else {}
    else:
        second, first = np.sort(said.by_names, axis=1)[:, -2:].T
        plain, own = normalise(np.exp(2 * said.by_names)), {"names' margin": np.mean(first - second)}
    own |= {"has features": bool(len(study.consensus.space.encoding.used))}
    own |= {"has vectors": bool(study.consensus.space.encoding.vectors)}
    own |= kinds("guesses", ["corrected", "consensus", "features", "plain"])
    proba = np.array([lesson.proba, said.proba, said.by_features, plain])
    if not len(rows):
        return Evidence.unlabelled(proba, own)
    own |= {"useless": lesson.useless, "answered": n_answers / len(rows)}
    own |= {"weight of consensus": lesson.expert.residuals.weights[0]}
    return Evidence.of(proba, lesson.held_out, rows.members, own)
