"""The operators that lead from the features to an ONNX file's outputs: the network, and then the model's policy."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from scipy.special import expit

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.network import Network
from fieldwise.exporting.graph import Graph, Rows
from fieldwise.exporting.inputs import Block, Features, linear
from fieldwise.exporting.teacher import Teacher
from fieldwise.field.model import Model
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.policy import _REASONS
from fieldwise.frozen.readability import _NEARLY_ALL

_TYPES: dict[str, Any] = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}
_UNFAMILIAR, _SHARPNESS = 0.5, 10.0
_TIE = 1e-4  # of log odds, so that single precision cannot part a row from a threshold that its twin has set


def targets(teacher: Teacher, rows: Array) -> Array:
    """What the network learns: the classes' probabilities, and one more that rises where rows become unfamiliar.

    Each class is weighed by what is at stake, which puts the borders between decisions at even odds. There the
    cross-entropy cares most about an error in the log odds.
    """
    proba = normalise(teacher.map(Model.proba, rows) * teacher.stakes[0])
    unfamiliar = _UNFAMILIAR * expit(_SHARPNESS * (teacher.map(Model.novelty_of, rows)[:, None] - 1))
    return np.hstack([proba * (1 - unfamiliar), unfamiliar]).astype(np.float32)


def onnx_file(features: Features, network: Network, caps: Sequence[Cap], metadata: Mapping[str, str]) -> bytes:
    graph, classes = features.interface.graph(), features.interface.teacher.policy.classes
    chosen, proba, confidence, why = graph.in_runs(partial(_decided, graph, features, network, caps))
    dtype = _TYPES.get(classes.dtype.kind, object)
    names = classes.astype(str if dtype is object else dtype).astype(dtype)
    outputs = [
        Rows(graph("Gather", names, chosen, output="decision"), dtype),
        Rows(graph("Identity", proba, output="probabilities"), np.float32, (len(classes),)),
        Rows(graph("Identity", confidence, output="confidence"), np.float32),
        Rows(graph("Greater", why, np.int32(0), output="rejected"), bool),
        Rows(graph("Gather", _REASONS, why, output="reason"), object),
    ]
    return graph.serialised(outputs, metadata)


def _decided(
    graph: Graph, features: Features, network: Network, caps: Sequence[Cap], inputs: Mapping[str, str]
) -> list[Rows]:
    """As `Policy.decide`: each row's decision, probabilities, confidence, and the number of its reason for a reject."""
    teacher, blocks = features.interface.teacher, features.add_to(graph, inputs)
    policy, logits = teacher.policy, _logits(graph, blocks, network)
    n_classes, stakes = len(policy.classes), np.log(teacher.stakes[0]).astype(np.float32)
    of_classes = graph("Slice", logits, [0], [n_classes], [1])
    proba = graph("Softmax", graph("Sub", of_classes, stakes) if np.ptp(stakes) else of_classes)
    expected, disputed = graph("MatMul", proba, policy.loss.astype(np.float32)), None
    if caps:
        allowed, disputed = _allowed(graph, proba, caps, policy.classes.tolist())
        expected = graph("Where", allowed, expected, np.inf)
    chosen = graph("ArgMin", expected, axis=1)
    confidence = graph("GatherElements", proba, chosen, axis=1)

    uncertain = costly = None
    if policy.max_error is not None:
        limits = np.array([policy.threshold(policy.confidence(each.typical_proba)) for each in teacher.models], "f4")
        source = features.source(graph, inputs)
        uncertain = graph("Less", confidence, graph("Gather", limits, source) if source else limits)
    if policy.reject_cost is not None:
        cost = graph("GatherElements", graph("MatMul", proba, policy.costs.astype(np.float32)), chosen, axis=1)
        costly = graph("Greater", cost, float(policy.reject_cost))
    unfamiliar = graph("Greater", graph("Gather", graph("Softmax", logits), [n_classes], axis=1), _UNFAMILIAR / 2)
    lost = linear(graph, blocks, np.concatenate([block.lost for block in blocks])[None], features.lost[-1:])
    unreadable, why = graph("GreaterOrEqual", lost, _NEARLY_ALL), cast(Any, np.int32(0))
    for number, test in enumerate([uncertain, costly, disputed, unfamiliar, unreadable], 1):
        why = graph("Where", test, np.int32(number), why) if test else why
    chosen, confidence, why = (
        graph("Reshape", column, [-1]) for column in (chosen, graph("Where", unreadable, 0.0, confidence), why)
    )
    return [Rows(chosen, np.int64), Rows(proba, np.float32, (n_classes,)), Rows(confidence, "f4"), Rows(why, np.int32)]


def _logits(graph: Graph, blocks: list[Block], network: Network) -> str:
    """Squareplus is (t + sqrt(t * t + 1) - 1) / 2. Its last two steps, like the centring, go into the weights."""
    first, *others = network.layers
    weights = first.weights[:, : len(network.centre)]
    total = linear(graph, blocks, weights, first.biases - weights @ network.centre.astype(np.float64))
    for layer in others:
        raised = graph("Add", total, graph("Sqrt", graph("Add", graph("Mul", total, total), 1.0)))
        total = graph("Gemm", raised, layer.weights.T / 2, layer.biases - layer.weights.sum(axis=1) / 2)
    return total


def _allowed(graph: Graph, proba: str, caps: Sequence[Cap], names: list[object]) -> tuple[str, str]:
    """As in `Policy`: the decisions open to each row, and whether none suits every cap.

    A cap's test of the log odds is a linear test of the probabilities.
    """
    masks = []
    for kind in ("miss", "false alarms"):
        excess = np.ones((len(names), len(names)), np.float32)
        for cap in (cap for cap in caps if cap.kind == kind):
            code, limit = names.index(cap.name), cap.threshold + _TIE
            excess[:, code] = np.where(cap.covers(len(names), code), -expit(limit), expit(-limit))
        masks.append(graph.cast(graph("LessOrEqual", graph("MatMul", proba, excess), 0.0)))
    claimed, barred = masks
    claims, none_left = graph("ReduceSum", claimed, [1]), graph("ReduceMin", barred, axes=[1])
    open_to = graph("Where", graph("Greater", claims, 0.0), claimed, graph("Sub", graph("Add", none_left, 1.0), barred))
    clashes = graph("Add", graph("ReduceSum", graph("Mul", claimed, barred), [1]), none_left)
    return graph("Greater", open_to, 0.0), graph("Or", graph("Greater", claims, 1.0), graph("Greater", clashes, 0.0))
