"""Rewrite an ONNX network to multiply by its weights in eight-bit integers, which is half as fast again.

Each token and each column of weights has a scale of its own: vector-wise quantisation (Dettmers et al., 2022). The
usual dynamic quantisation has one scale for a whole batch, so that a text's vector would depend on the others.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

_CONTRIB = "com.microsoft"
_STEP, _ZERO = "eight bits: step", "eight bits: zero"
_MOST_WEIGHT = 63  # a bit is left spare, or sums of two products would overflow under AVX2


def in_eight_bits(file: Path) -> bytes:
    model = onnx.load(file)
    tensors, nodes, scaled = {tensor.name: tensor for tensor in model.graph.initializer}, [], set()
    tensors |= _tensors({_STEP: np.float32(1 / 127), _ZERO: np.uint8(128)})
    for node in model.graph.node:
        if node.op_type != "MatMul" or node.input[1] not in tensors:
            nodes.append(node)
            continue
        (tokens, name), weights = node.input, to_array(tensors[node.input[1]])
        steps = np.abs(weights).max(axis=0) / _MOST_WEIGHT
        tensors |= _tensors({name: np.rint(weights / steps).astype(np.int8), f"{name} steps": steps})
        nodes += [] if tokens in scaled else _scaling(tokens)
        nodes += _product(tokens, name, node.output[0])
        scaled.add(tokens)
    graph = onnx.helper.make_graph(nodes, "encoder", model.graph.input, model.graph.output, list(tensors.values()))
    opsets = [*model.opset_import, make_opsetid(_CONTRIB, 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()


def _tensors(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: from_array(np.asarray(array), name) for name, array in arrays.items()}


def _scaling(tokens: str) -> list[Any]:
    return [
        make_node("Abs", [tokens], [f"{tokens} sizes"]),
        make_node("ReduceMax", [f"{tokens} sizes"], [f"{tokens} scale"], axes=[-1]),
        make_node("Div", [tokens, f"{tokens} scale"], [f"{tokens} scaled"]),
        make_node("QuantizeLinear", [f"{tokens} scaled", _STEP, _ZERO], [f"{tokens} bytes"]),
    ]


def _product(tokens: str, weights: str, result: str) -> list[Any]:
    inputs = [f"{tokens} bytes", weights, _STEP, f"{weights} steps", _ZERO]
    return [
        make_node("MatMulIntegerToFloat", inputs, [f"{result} scaled"], domain=_CONTRIB),
        make_node("Mul", [f"{result} scaled", f"{tokens} scale"], [result]),
    ]
