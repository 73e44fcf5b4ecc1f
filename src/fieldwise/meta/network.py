"""The meta-model's networks, written once for NumPy, which runs them, and PyTorch, which trains them.

Each cell of a table of candidates by classes passes through the same layers, and sees the others only as pooled over
the classes or over the candidates (Hartford and others, 2018). So there may be any number of either, in any order.
Parameters have a first axis for the members of an ensemble. `xp` is the library: `numpy` or `torch`.
"""

from collections.abc import Mapping
from typing import Any

Tensor = Any
Parameters = Mapping[str, Tensor]

BLOCKS, OUTPUTS = 2, 4
BLOCK_LAYERS = ("own", "class mean", "class max", "candidate mean", "mean", "out")


def weighing_outputs(parameters: Parameters, inputs: Tensor, xp: Any) -> Tensor:
    """Members by tasks by candidates by classes by `OUTPUTS`, for `candidate_weights` and `calibration`."""
    return _dense(parameters, "head", _cells(parameters, inputs, xp))


def candidate_weights(outputs: Tensor, xp: Any) -> Tensor:
    scores = 2 * outputs[..., 0].mean(axis=-1)
    odds = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibration(outputs: Tensor, weights: Tensor, shares: Tensor, may_change: Tensor, xp: Any) -> tuple[Tensor, Tensor]:
    """The power and the log class weights for the mixture of the candidates, which has these mean probabilities.

    The power acts on a probability's ratio to its mean. On the probability itself, it would shrink a rare class.
    """
    pooled = (weights[..., None, None] * outputs).sum(axis=-3)
    power = xp.exp(xp.tanh(pooled[..., 1].mean(axis=-1, keepdims=True) / 3) * 1.5)
    return power, (1 - power) * xp.log(shares + 1e-4) + may_change * class_biases(pooled, xp)


def class_biases(pooled: Tensor, xp: Any) -> Tensor:
    """They pass through one gate, which can shut them off more exactly than a sum of many terms comes to zero."""
    biases = pooled[..., 2] - pooled[..., 2].mean(axis=-1, keepdims=True)
    return biases * (1 + xp.tanh(pooled[..., 3].mean(axis=-1, keepdims=True)))


def accuracy_angles(parameters: Parameters, inputs: Tensor, weights: Tensor, confidence: Tensor, xp: Any) -> Tensor:
    """Members by tasks by rising quantiles of the accuracy, with the median in the middle.

    They are on the arcsine scale, where sampling noise is the same at any accuracy, and 100% is within reach. `weights`
    say how much each candidate and class counts in the result, and `confidence` is its mean probability of being right.
    """
    cells = _cells(parameters, inputs, xp).clip(min=0)
    hidden = _dense(parameters, "result", (weights[..., None] * cells).sum(axis=(-3, -2)))
    hidden = hidden + _dense(parameters, "result mean", cells.mean(axis=(-3, -2)))
    raw = _dense(parameters, "head", hidden.clip(min=0))
    middle = raw.shape[-1] // 2
    edges = xp.cumsum(xp.exp((raw[..., 1:] - 3).clip(max=1)), axis=-1)
    edges = xp.concatenate([0 * edges[..., :1], edges], axis=-1)
    # The median leaves the confidence by a part of the spread, so that a narrow forecast stays close to it.
    offset = raw[..., :1] * (edges[..., middle + 2 : middle + 3] - edges[..., middle - 2 : middle - 1]) / 2
    return xp.arcsin(confidence[:, None] ** 0.5) + offset + edges - edges[..., middle : middle + 1]


def _cells(parameters: Parameters, inputs: Tensor, xp: Any) -> Tensor:
    """`inputs` are tasks by candidates by classes by features."""
    cells = _dense(parameters, "in", inputs[None])
    for block in range(BLOCKS):
        own, class_mean, class_max, candidate_mean, mean, out = (f"block {block} {name}" for name in BLOCK_LAYERS)
        seen = cells.clip(min=0)
        by_candidate, by_class = seen.mean(axis=-2, keepdims=True), seen.mean(axis=-3, keepdims=True)
        of_candidate = _dense(parameters, class_mean, by_candidate)
        of_candidate = of_candidate + _dense(parameters, class_max, xp.amax(seen, axis=-2, keepdims=True))
        of_class = _dense(parameters, candidate_mean, by_class)
        of_class = of_class + _dense(parameters, mean, by_class.mean(axis=-2, keepdims=True))
        cells = cells + _dense(parameters, out, (_dense(parameters, own, seen) + of_candidate + of_class).clip(min=0))
    return cells


def _dense(parameters: Parameters, name: str, inputs: Tensor) -> Tensor:
    weights = parameters[name]
    outputs = inputs.reshape(len(inputs), -1, inputs.shape[-1]) @ weights
    if (biases := parameters.get(f"{name} biases")) is not None:
        outputs = outputs + biases
    return outputs.reshape(len(weights), *inputs.shape[1:-1], -1)
