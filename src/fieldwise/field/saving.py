"""Models and trackers to the records of the file format, and back."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fieldwise.adaptation.adapt import Adaptation
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.corrections.drift import Alignment
from fieldwise.adaptation.diagnosis import Step
from fieldwise.adaptation.embedding import Embedding, Interpolator
from fieldwise.adaptation.rule import ClusterTerm, Rule
from fieldwise.core.derived import Deferred
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import LowRankWhitening
from fieldwise.core.moments import Moments
from fieldwise.core.network import Layer, Network
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns
from fieldwise.features.encoding import Encoding
from fieldwise.features.kinds.records import KIND_RECORDS
from fieldwise.features.vectors import Vector
from fieldwise.field.guessed.model import GuessedModel
from fieldwise.field.model import Model
from fieldwise.field.student import Student
from fieldwise.forecasting.caps import Audited, Cap
from fieldwise.forecasting.novelty import Novelty
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.effects import Effects
from fieldwise.frozen.experts.boosting import Boosted
from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.experts.kernel_ridge import Kernel
from fieldwise.frozen.experts.tabular import Linear
from fieldwise.frozen.experts.trained import fingerprint
from fieldwise.frozen.experts.vectors import Affine, VectorExpert
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen, train
from fieldwise.frozen.training import Training
from fieldwise.guesses.consensus import Consensus
from fieldwise.guesses.expert import GuessExpert, Supervised
from fieldwise.guesses.panel import Panel
from fieldwise.guesses.regression import Regression, Space
from fieldwise.guesses.residuals import Residuals
from fieldwise.meta.calibration import Calibration
from fieldwise.sources.history import Batch
from fieldwise.storage import Binding, Record, load, save
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.teach import Teaching
from fieldwise.tracking.chain import Chain
from fieldwise.tracking.drift import Drift
from fieldwise.tracking.history import Alarm, History
from fieldwise.tracking.memory import Memory
from fieldwise.tracking.new_classes import NewClasses
from fieldwise.tracking.reference import Reference
from fieldwise.tracking.rejects import Rejects
from fieldwise.tracking.shares import Shares
from fieldwise.tracking.stream import Stream

Path = str | os.PathLike[str]
Settings = dict[str, Any]
Opened = TypeVar("Opened")

BINDING = Binding(
    {
        "columns": Columns,
        **KIND_RECORDS,
        "labelled": Labelled,
        "training": Training,
        "answers": Answers,
        "batch": Batch,
        "frozen": Frozen,
        "encoding": Encoding,
        "vector": Vector,
        "vector-expert": VectorExpert,
        "affine": Affine,
        "effects": Effects,
        "forest": Forest,
        "boosted": Boosted,
        "linear": Linear,
        "discriminant": Discriminant,
        "kernel": Kernel,
        "low-rank": LowRankWhitening,
        "guess-expert": GuessExpert,
        "consensus": Consensus,
        "panel": Panel,
        "space": Space,
        "regression": Regression,
        "residuals": Residuals,
        "supervised": Supervised,
        "novelty": Novelty,
        "student": Student,
        "network": Network,
        "layer": Layer,
        "embedding": Embedding,
        "adaptation": Adaptation,
        "rule": Rule,
        "calibration": Calibration,
        "correction": Correction,
        "alignment": Alignment,
        "clusters": ClusterTerm,
        "interpolator": Interpolator,
        "uncertainty": Uncertainty,
        "step": Step,
        "teaching": Teaching,
        "cap": Cap,
        "audited": Audited,
        "stream": Stream,
        "reference": Reference,
        "drift": Drift,
        "moments": Moments,
        "memory": Memory,
        "chain": Chain,
        "shares": Shares,
        "new-classes": NewClasses,
        "rejects": Rejects,
        "history": History,
        "alarm": Alarm,
    },
    attributes={"training.labelled": "rows", "stream.recent_proba": "shown"},
)


def save_model(path: Path, model: Model, settings: Settings, own: dict[str, Model] | None = None) -> None:
    """`own` has the models of those sources of the field that have one."""
    field = model.adaptation and model.adaptation.field
    inputs = _inputs(model.training, settings, field=field, answers=model.answers, batches=model.batches)
    parts = [
        Record("part", {"name": name, "field": each.adaptation.field, "predictor": _predictor(each, frozen=None)})
        for name, each in (own or {}).items()
        if each.adaptation
    ]
    save(path, BINDING.record(Record("model", {"inputs": inputs, "predictor": _predictor(model), "parts": parts})))


def _predictor(model: Model, **shared: None) -> Record:
    adaptation, learned = model.adaptation, model.frozen.training
    sources = {"classes": learned.classes, "labelled": learned.rows, "priors": learned.priors}
    predictor = _frozen_parts(model.whole, model.frozen) | {"novelty": model.novelty, "teaching": model.teaching}
    predictor |= {"embedding": adaptation and adaptation.embedding, "adaptation": adaptation}
    predictor["student"] = model.student
    predictor["sources"] = None if learned is model.training else Record("sources", sources)
    return Record(
        "predictor", predictor | {"caps": model.caps, "audit": model.audit, "untaught": model.untaught} | shared
    )


def load_model(path: Path, estimator: Any, encoder: Any = None) -> tuple[Model, dict[str, Model], Settings]:
    def one(inputs: Record, predictor: Record, field: Any, whole: Frozen, frozen: Frozen) -> Model:
        context = {"field": field, "encoding": frozen.encoding}
        context["embedding"] = BINDING.build(predictor["embedding"])
        parts = {name: BINDING.build(predictor[name], **context) for name in ("adaptation", "teaching", "novelty")}
        parts |= {name: BINDING.build(predictor[name]) for name in ("caps", "audit", "untaught", "student")}
        answers, batches = BINDING.build(inputs["answers"]), tuple(BINDING.build(inputs["batches"]))
        if (teaching := parts.pop("teaching")) and len(teaching.certain) != len(answers):
            raise ValueError("The teaching is for other answers.")
        parts["from_answers"] = teaching and Deferred(teaching)
        kind = GuessedModel if GuessExpert in map(type, frozen.experts) else Model
        model = kind(whole, frozen, answers, **parts, batches=batches).completed()
        if model.student and model.proba(frozen.checked.values[:1]).shape != (1, len(model.classes)):
            raise ValueError("The student is for other classes.")
        return model

    def build(file: Record, whole: Frozen, frozen: Frozen) -> tuple[Model, dict[str, Model]]:
        inputs, own = file["inputs"], {}
        for part in file["parts"]:
            own[part["name"]] = one(
                inputs, part["predictor"], part["field"], whole, _refitted(part["predictor"], whole)
            )
        return one(inputs, file["predictor"], inputs["field"], whole, frozen), own

    models, settings = _load(path, "model", estimator, encoder, build)
    return *models, settings


def save_stream(path: Path, stream: Stream, settings: Settings, note: Any) -> None:
    inputs = _inputs(stream.whole.training, settings, field=None, answers=None, batches=())
    predictor = Record("stream-predictor", _frozen_parts(stream.whole, stream.frozen) | {"stream": stream})
    save(path, BINDING.record(Record("tracker", {"inputs": inputs, "predictor": predictor, "note": note})))


def load_stream(path: Path, estimator: Any, encoder: Any = None) -> tuple[tuple[Stream, Any], Settings]:
    def build(file: Record, whole: Frozen, frozen: Frozen) -> tuple[Stream, Any]:
        stream = BINDING.build(file["predictor"]["stream"], whole=whole, frozen=frozen)
        if stream.reference is None:
            stream.reference = Reference.learn(frozen).facing(stream.memory.values, stream.memory.placed)
        return stream, file["note"]

    return _load(path, "tracker", estimator, encoder, build)


def _inputs(training: Training, settings: Settings, **more: Any) -> Record:
    estimator = None if training.estimator is None else type(training.estimator).__name__
    given = {"settings": settings, "estimator": estimator, "fingerprint": _fingerprint(training), "training": training}
    return Record("inputs", given | more)


def _fingerprint(training: Training) -> Any:
    return fingerprint(training.estimator, training.columns, training.classes, training.rows.values)


def _frozen_parts(whole: Frozen, frozen: Frozen) -> dict[str, Any]:
    """Without the user's own estimator, which only a pickle could hold."""
    own = whole.training.estimator is not None
    stored = [replace(each, experts=()) if own else each for each in (whole, frozen)]
    return {"frozen": stored[0], "refitted": None if frozen is whole else stored[1]}


def _load(
    path: Path, kind: str, estimator: Any, encoder: Any, build: Callable[[Record, Frozen, Frozen], Opened]
) -> tuple[Opened, Settings]:
    def opened(file: Record) -> tuple[Opened, Settings]:
        inputs, predictor = file["inputs"], file["predictor"]
        _check_estimator(path, inputs["estimator"], estimator)
        training = BINDING.build(inputs["training"], estimator=estimator)
        training = replace(training, columns=training.columns.with_copy(encoder)) if encoder else training
        for known in filter(None, [inputs["training"]["labelled"], inputs["answers"]]):
            training.columns.pin(known["values"])
        if (stored := inputs["fingerprint"]) is not None:
            found = _fingerprint(training)
            if found is None or not np.allclose(found, stored, atol=1e-3):
                raise InputError(f"{path} was made with another fitted model. Pass the one that made it, or fit again.")
        whole = _frozen(predictor["frozen"], training)
        return build(file, whole, _refitted(predictor, whole)), inputs["settings"]

    return load(path, kind, opened)


def _refitted(predictor: Record, whole: Frozen) -> Frozen:
    training = whole.training
    if sources := predictor.fields.get("sources"):
        rows = BINDING.build(sources["labelled"])
        training = replace(training, classes=sources["classes"], rows=rows, priors=sources["priors"])
    return _frozen(predictor["refitted"], training) if predictor["refitted"] else whole


def _frozen(record: Record, training: Training) -> Frozen:
    frozen = BINDING.build(record, training=training)
    if training.estimator is not None:
        frozen = replace(frozen, experts=train(training, training.rows, frozen.inputs))
    # Parts that do not fit together fail now, and not in the middle of a job.
    replace(frozen, weights=np.ones_like(frozen.weights)).proba(frozen.checked.values[:1])
    return frozen


def _check_estimator(path: Path, made_with: str | None, estimator: Any) -> None:
    given = None if estimator is None else type(estimator).__name__
    if made_with is None and given:
        raise InputError(f"{path} was made with the built-in classifier. Open it without an estimator.")
    if made_with is not None and not given:
        raise InputError(f"{path} was made with your own estimator, which files do not hold. Pass it as estimator=.")
    if made_with and made_with != given:
        raise InputError(f"{path} was made with a {made_with}, not a {given}. Pass the estimator that made it.")
