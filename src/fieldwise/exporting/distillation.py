"""Distil a model into an ONNX file, and test that file on rows that it has not learned from."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.sums import TERMS
from fieldwise.core.network import Network
from fieldwise.errors import InputError
from fieldwise.exporting.exported import Exported, Fidelity
from fieldwise.exporting.graph import run
from fieldwise.exporting.inputs import Features
from fieldwise.exporting.outputs import onnx_file, targets
from fieldwise.exporting.synthetic import Munge
from fieldwise.exporting.teacher import RealRows, Teacher
from fieldwise.features.listening import LISTENER
from fieldwise.field.model import Model
from fieldwise.forecasting.caps import Cap, bound


@dataclass(frozen=True)
class Effort:
    width: int
    rows: int
    updates: int
    rate: float
    good_enough: float
    """With a greater loss of accuracy, the next effort is made."""


EFFORTS = (
    Effort(64, 50_000, 3000, 0.02, 0.001),
    Effort(64, 200_000, 16_000, 0.01, 0.004),
    Effort(128, 400_000, 24_000, 0.006, 0.0),
)
_LEAST_HELD_OUT, _STAND_INS = 50, 2000
_AT_ONCE, _MOST_CELLS = 10_000, 40_000_000
_UNITS_A_CLASS, _MOST_UNITS = 2, 512


def distilled(teacher: Teacher, X: Any, audit: Any, groups: Any, min_count: int) -> tuple[bytes, Exported]:
    """The file's content, and what there is to say of it."""
    if not len(teacher.whole.frozen.encoding.used):
        raise InputError("No column varies among the labelled rows, so the model has no rule to export.")
    seed = teacher.whole.training.seed
    rng = np.random.default_rng(seed)
    real = teacher.real_rows(X, audit, groups, rng)
    seeds, tested = _split(teacher, real, rng)
    munge = Munge(teacher, seeds, rng)
    at_once = min(_AT_ONCE, _MOST_CELLS // 10 // seeds.shape[1])
    features = Features.learn(teacher, real, munge.like_seeds(at_once), min_count)
    n_classes = len(teacher.policy.classes)
    n_cells = max(features(tested[:1]).size + n_classes, seeds.shape[1] // 3)  # of a row, to keep or to make
    least_width = min(_UNITS_A_CLASS * n_classes // TERMS * TERMS, _MOST_UNITS)
    inputs, wanted = list[Array](), list[Array]()
    with LISTENER.get().progress("Distilling the model"):
        for effort in EFFORTS:
            while len(inputs) * at_once < min(effort.rows, _MOST_CELLS // n_cells):
                inputs.append(features(rows := munge.spoiled(munge.like_seeds(at_once))))
                wanted.append(targets(teacher, rows))
            width = max(effort.width, least_width)
            network = Network.fit(np.vstack(inputs), np.vstack(wanted), width, seed, effort.updates, effort.rate)
            content = onnx_file(features, network, teacher.policy.caps, {})
            fidelity = _fidelity(features, content, tested, are_real=tested is real.held_out)
            if fidelity.loss <= effort.good_enough:
                break

    caps = [_audited(cap, features, content, real) for cap in teacher.policy.caps]
    if any(cap.assured for cap in caps):  # what its new threshold changes is no fault of the network's
        final = _fidelity(features, onnx_file(features, network, caps, {}), tested, fidelity.are_real)
        fidelity = replace(final, loss=fidelity.loss)
    named = {name: len(codes) for name, codes in features.named.items()}
    sources, encoders = tuple(teacher.sources), teacher.whole.training.columns.encoders
    exported = Exported(fidelity, tuple(caps), named, features.withheld, min_count, sources, encoders)
    metadata = {"classes": json.dumps(teacher.policy.classes.tolist(), default=str), "about": str(exported)}
    return onnx_file(features, network, caps, metadata), exported


def _split(teacher: Teacher, real: RealRows, rng: np.random.Generator) -> tuple[Array, Array]:
    """The seeds, and the rows to test on. With too few field rows, those are made from seeds that are set aside."""
    seeds = teacher.seeds(real.field, real.labelled)
    if len(real.held_out) >= _LEAST_HELD_OUT:
        return seeds, real.held_out
    aside, seeds = np.split(rng.permutation(seeds), [len(seeds) // 5])
    if len(aside := np.vstack([real.held_out, aside])) < 2:
        raise InputError("The model has too few rows to distil it from. Give some of the field's rows (--field).")
    return seeds, Munge(teacher, aside, rng).like_seeds(_STAND_INS)


def _fidelity(features: Features, content: bytes, rows: Array, are_real: bool) -> Fidelity:
    teacher, said = features.interface.teacher, run(content, features.interface.feed(rows))
    policy, proba = teacher.policy, teacher.map(Model.proba, rows)
    rejected = teacher.map(lambda model, values: model.decide(values, policy)["rejected"], rows)
    ours, theirs = class_codes(said["decision"], policy.classes), policy.choose(proba)
    expected, every = proba @ teacher.stakes[1], np.arange(len(rows))
    return Fidelity(
        rows=len(rows),
        are_real=are_real,
        agreement=float(np.mean(ours == theirs)),
        reject_agreement=float(np.mean(said["rejected"] == rejected)),
        loss=float(np.abs(expected[every, ours] - expected[every, theirs]).mean()),
        is_accuracy=bool(np.allclose(teacher.stakes[1], 1 - np.eye(len(policy.classes)))),
    )


def _audited(cap: Cap, features: Features, content: bytes, real: RealRows) -> Cap:
    """The cap with a threshold for the file's own scores, if enough audit rows assure one. Otherwise it is a guess."""
    model = features.interface.teacher.whole
    code, n_classes = model.classes.tolist().index(cap.name), len(model.classes)
    rows = real.audited[cap.covers(n_classes + 1, code)[real.truth]]  # the last is any class that the model lacks
    if len(rows) < cap.rows_needed:
        return replace(cap, basis="moved", rows=len(rows))
    proba = run(content, features.interface.feed(rows))["probabilities"].astype(np.float64)
    scores = cap.error_odds(proba, code)
    threshold = bound(scores, np.ones(len(rows)), cap.rate, len(rows), np.inf)
    return replace(cap, threshold=threshold, basis="audit", rows=len(rows))
