"""Migrate version 1, which mirrored the classes of release 0.1, to version 2. The numbers here were its constants."""

from typing import Any

import numpy as np

from fieldwise.storage.archive import Record


def migrate(kind: str, content: Any) -> Record:
    return _model(content) if kind == "model" else _tracker(content) if kind == "tracker" else _language(content)


def _as(name: str, old: Record, kept: str | None = None, **more: Any) -> Record:
    """The old record's `kept` fields, or all of them, under a new name and with these others."""
    return Record(name, {field: old[field] for field in (old.fields if kept is None else kept.split())} | more)


def _model(content: dict[str, Any]) -> Record:
    known = content["knowledge"]
    answers = _as("answers", known["answers"], ids=(ids := np.zeros(len(known["answers"]["labels"]), np.uint32)))
    adaptation, lessons = known["adaptation"], known["lessons"]
    inputs = _inputs(known, content["settings"], content["estimator"], adaptation and adaptation["field"], answers)
    predictor = _frozen_parts(known) | dict.fromkeys(["sources", "novelty", "embedding", "adaptation", "teaching"])
    predictor["untaught"] = predictor["student"] = None
    predictor |= {"caps": (), "audit": Record("audited", {"keys": np.empty(0, np.uint64), "weights": np.empty(0)})}
    if adaptation:
        space, uncertainty = adaptation["space"], _uncertainty(adaptation["doubt"])
        encoding, lift, rule = _encoding(space["encoding"]), 0.3 * space["radius"], _rule(adaptation["rule"])
        predictor["embedding"] = _as("embedding", space, "centre axes", encoding=encoding, main_axes=40, lift=lift)
        predictor["adaptation"] = _as(
            "adaptation", adaptation, "explanations steps", rule=rule, uncertainty=uncertainty, guidance=None
        )
        predictor["teaching"] = lessons and _teaching(lessons, adaptation, len(ids))
    return Record("model", {"inputs": inputs, "predictor": Record("predictor", predictor), "parts": []})


def _tracker(content: dict[str, Any]) -> Record:
    old, note = content["stream"], content["note"]
    chain, policy, drift = old["chain"], old["policy"], old["drift"]
    settings = content["settings"] | policy.fields | {"priors": old["groundwork"]["priors"]}
    settings["transitions"] = chain and ("learn" if chain["learns"] else chain["transitions"])
    odds = {"prior_odds": np.array([0.0, -1.3, -1.4]), "indicator_weights": np.array([-24.0, 21.0, -9.0])}
    stream = _as(
        "stream",
        old,
        "rows chain threshold disputes overruled_until",
        reference=None,
        drift=_as("drift", drift, "columns classes residuals", indicators=drift["signs"], **odds),
        memory=_as("memory", old["memory"], window=400, neighbours=5),
        rejects=_as("rejects", old["pile"]),
        history=_as("history", old["watch"]),
        recent_proba=old["shown"],
        rejected=old["turned_away"],
        indicators=old["signs"],
        soft_labels=old["lessons"],
        max_error=policy["max_error"],
        flattening=0.45,
        new_shares=None,
        new_classes=None,
    )
    inputs = _inputs(old, settings, None if old["frozen"]["experts"] else "", None, None)
    predictor = Record("stream-predictor", _frozen_parts(old) | {"stream": stream})
    note = note.fields if isinstance(note, Record) else note
    return Record("tracker", {"inputs": inputs, "predictor": predictor, "note": note})


def _language(old: Record) -> Record:
    return _as("language", old, spaced=_as("runs", old["spaced"]), unspaced=_as("runs", old["unspaced"]))


def _inputs(old: Record, settings: dict[str, Any], estimator: str | None, field: Any, answers: Any) -> Record:
    ground = old["groundwork"]
    labelled = _as("labelled", ground["rows"], "values codes weights folds n_classes", groups=None)
    kinds = tuple(map(_kind, ground["columns"]["categories"]))
    columns = _as("columns", ground["columns"], "given library names left_out categorical", kinds=kinds, notes=())
    origins = {"numbers": np.full(len(labelled["codes"]), -1), "places": np.arange(len(labelled["codes"]))}
    training = _as("training", ground, "classes priors seed", columns=columns, labelled=labelled, **origins)
    given = {"settings": settings, "estimator": estimator, "training": training, "field": field, "answers": answers}
    return Record("inputs", given | {"batches": ()})


def _kind(categories: Any) -> Record:
    if categories is None:
        return Record("number", {"mark": None})
    return Record("category", {"categories": categories, "gaps": ()})


def _frozen_parts(old: Record) -> dict[str, Any]:
    whole, folds = old["groundwork"]["frozen"], old["groundwork"]["rows"]["folds"]
    used = np.r_[whole["encoding"]["numbers"], whole["encoding"]["flag_columns"]]
    usable = old["usable"] | ~np.isin(np.arange(len(old["usable"])), used)
    refitted = None if usable.all() else _frozen(old["frozen"], usable, folds)
    return {"frozen": _frozen(whole, np.ones_like(usable), folds), "refitted": refitted}


def _frozen(old: Record, usable: Any, folds: Any) -> Record:
    by_fold = np.concatenate([np.flatnonzero(folds == fold)[:3000] for fold in np.unique(folds)])
    parts = {"encoding": _encoding(old["encoding"]), "experts": tuple(map(_expert, old["experts"]))}
    held_rows = np.sort(by_fold[: len(old["held_out"])])
    return _as(
        "frozen", old, "weights held_out", usable=usable, held_rows=held_rows, effects=(), prior_weight=0.0, **parts
    )


def _encoding(old: Record) -> Record:
    return _as("encoding", old, limit=8.0, many_categories=np.empty(0, np.intp), vectors=())


def _expert(old: Record) -> Record:
    if old.name == "forest":
        return _as("forest", old, floor=0.02)
    if old.name == "linear":
        return Record("linear", {"discriminant": _as("discriminant", old), "floor": 1e-3})
    return _as("kernel", old, metric=_as("low-rank", old["metric"])) if isinstance(old["metric"], Record) else old


def _rule(old: Record) -> Record:
    clusters = None
    if old["linear"] is not None:
        slopes, intercepts, weight = old["linear"]
        discriminant = Record("discriminant", {"slopes": slopes, "intercepts": intercepts})
        parts = {"discriminant": discriminant, "weight": weight, "interpolator": _interpolator(old["anchors"])}
        clusters = _as("clusters", old, "gains", floor=1e-5, **parts)
    return _as("rule", old, "weights power", corrections=tuple(map(_correction, old["readings"])), clusters=clusters)


def _correction(old: Record) -> Record:
    moved = old["alignment"]
    alignment = moved and _as("alignment", moved, "stretch shift", compressed=moved["tamed"], offsets=np.empty(0))
    return _as("correction", old, "class_weights", alignment=alignment)


def _teaching(old: Record, adaptation: Record, n_answers: int) -> Record:
    uncertainty = _uncertainty(adaptation["doubt"], np.sqrt(1 - old["explained"]))
    parts = {"refitted": (), "alone": (), "weights": np.array([1.0, 0.0, 0.0]), "certain": np.zeros(n_answers, bool)}
    parts |= {"interpolator": _interpolator(old["anchors"]), "explanations": adaptation["explanations"]}
    return _as("teaching", old, "changes", floor=1e-4, power=1.0, uncertainty=uncertainty, **parts)


def _uncertainty(old: Record, left: float = 1.0) -> Record:
    spreads = {"accuracy": old["accuracy"] * left, "shares": old["shares"] * left}
    return _as("uncertainty", old, above=1.0, may_swap=False, **spreads)


def _interpolator(old: Record) -> Record:
    return Record("interpolator", {"anchors": old["bearings"], "neighbours": 8})
