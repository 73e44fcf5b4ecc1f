"""Every reading of the field, plain and refined by the field's clusters, with the evidence for each."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array, one_hot
from fieldwise.field.clusters import Discriminant, Graph, regroup
from fieldwise.field.geometry import nearest
from fieldwise.field.readings import Reading, as_it_is, drift_readings
from fieldwise.field.shares import estimate_shares, tilt
from fieldwise.field.space import Space
from fieldwise.field.survey import ENOUGH_ROWS, Survey, has_moved

REFINEMENTS = ("plain", "smoothed", "regrouped")


@stored("candidates")
@dataclass(frozen=True)
class Candidates:
    """Rival sets of probabilities for the same field rows. The first is the frozen model's."""

    readings: tuple[Reading, ...]
    reading: Array
    refinement: Array
    """Each candidate's position in `readings` and in `REFINEMENTS`."""
    proba: Array
    """Candidates by rows by classes."""
    signs: dict[str, Array]
    """What speaks for or against each candidate."""
    facts: dict[str, float]
    """What holds for the field as a whole."""
    moved: bool


def propose(survey: Survey, space: Space, field: Array, priors: Array | None) -> Candidates:
    frozen, labelled = survey.frozen, survey.labelled
    mismatch, distance, frozen_proba = survey.mismatch(field), survey.distance(field), frozen.proba(field)
    moved, enough = has_moved(mismatch, distance), len(field) >= ENOUGH_ROWS
    seen, changed = [(as_it_is(frozen, priors), frozen_proba)], 0.0
    if priors is None:
        estimate = estimate_shares(frozen_proba, survey.held_out, labelled.members, mismatch.misfit)
        changed = estimate.changed
        if enough:
            seen.append((Reading("new shares", None, tilt(frozen_proba, estimate.shares)), frozen_proba))
    if moved and enough and len(frozen.encoding.numbers):
        seen += drift_readings(survey, field, mismatch, priors)

    if enough:
        placed = space.place(field)
        graph, bearings = Graph(space, placed), space.bearings(placed)
        anchored = (
            Discriminant(placed) if moved else Discriminant(placed, space.place(labelled.values), labelled.members)
        )
        views = [(placed, anchored), (bearings, Discriminant(bearings))]

    rows, proba, signs = [], [], []
    for number, (reading, aligned_proba) in enumerate(seen):
        plain = reading.weigh(aligned_proba)
        refined = [plain, graph.smooth(plain), regroup(graph, views, plain)] if enough else [plain]
        aligned = reading.aligned(field)
        points, excess = frozen.encoding.points(aligned), survey.distance(aligned).excess
        around = nearest(survey.points[:600], points, 5)[0]
        for refinement, candidate in enumerate(refined):
            candidate = candidate * reading.possible
            decided = candidate.argmax(axis=1)
            shares = np.bincount(decided, minlength=labelled.n_classes) / len(field)
            rows.append((number, refinement))
            proba.append((candidate / candidate.sum(axis=1, keepdims=True)).astype(np.float32))
            signs.append(
                {
                    "excess": excess,
                    "agreement": np.mean(decided == proba[0].argmax(axis=1)),
                    "support": (plain if priors is not None else aligned_proba)[np.arange(len(field)), decided].mean(),
                    "own": plain[np.arange(len(field)), decided].mean(),
                    "variety": 1 - shares @ shares,
                    "cut": graph.cut(decided) if enough else 0.0,
                    "spread": _spread_ratio(survey, points, decided),
                    "found": np.mean(decided[around] == labelled.codes[:600, None]),
                }
            )
    decided = np.array(proba).argmax(axis=2)
    tally = np.mean([one_hot(each, labelled.n_classes) for each in decided], axis=0)
    table = {name: np.array([each[name] for each in signs]) for name in signs[0]}
    table["consensus"] = tally[np.arange(len(field)), decided].mean(axis=1)
    facts = {
        "misfit": mismatch.misfit,
        "excess": distance.excess,
        "excess error": distance.standard_error,
        "shares changed": changed,
        "held-out accuracy": frozen.accuracy,
        "held-out confidence": float(frozen.held_out.max(axis=1) @ frozen.checked.weights / len(frozen.checked)),
        "confidence": float(frozen_proba.max(axis=1).mean()),
        "labels": float(len(frozen.checked)),
        "columns": float(len(frozen.encoding.used)),
    }
    reading, refinement = np.array(rows).T
    return Candidates(tuple(each for each, _ in seen), reading, refinement, np.array(proba), table, facts, moved)


def _spread_ratio(survey: Survey, points: Array, decided: Array) -> float:
    """The log of the spread within the decided classes, over the spread within the same labelled classes."""
    labelled = survey.labelled

    def scatter(points: Array, members: Array) -> Array:
        sums = members.T @ points
        return members.T @ np.einsum("ij,ij->i", points, points) - (sums**2).sum(axis=1) / (members.sum(axis=0) + 1e-12)

    counts, usual = labelled.counts, scatter(survey.points, labelled.members)
    usual = (usual + 2 * usual.sum() / max(len(labelled) - len(counts), 1)) / (counts + 1)
    members = one_hot(decided, len(counts))
    return float(np.log(max(scatter(points, members).sum(), 0) / (members.sum(axis=0) @ usual + 1e-6) + 0.01))
