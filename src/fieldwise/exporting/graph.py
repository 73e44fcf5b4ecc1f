"""Write an ONNX graph one operator at a time, and run it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from fieldwise import __version__
from fieldwise.core.arrays import Array

_IR_VERSION, _OPSETS = 8, {"": 17, "ai.onnx.ml": 2}  # old enough for most runtimes
_OF_ML = ("Imputer", "LabelEncoder")
_RUN = 2048  # rows


@dataclass(frozen=True)
class Rows:
    """A tensor with an entry of this shape for each row."""

    name: str
    dtype: Any
    shape: tuple[int, ...] = ()

    @property
    def declared(self) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, _type(self.dtype), ["rows", *self.shape])


class Graph:
    """Tensors are known by their names. An operand that is no name becomes a constant."""

    def __init__(self, inputs: Sequence[Rows], reserved: Iterable[str]) -> None:
        self.inputs, taken = {each.name: each.name for each in inputs}, {*reserved, *(each.name for each in inputs)}
        self._names = (name for number in count() if (name := f"t{number}") not in taken)
        self._declared, self._nodes, self._constants = inputs, list[onnx.NodeProto](), dict[bytes, str]()

    def __call__(self, operator: str, *operands: Any, output: str | None = None, **attributes: Any) -> str:
        return self._node(operator, operands, [output or next(self._names)], attributes)[0]

    def cast(self, tensor: str, dtype: Any = np.float32) -> str:
        return self("Cast", tensor, to=_type(dtype))

    def in_runs(self, build: Callable[[Mapping[str, str]], list[Rows]]) -> list[str]:
        """What `build` makes of the inputs, for a long table in runs of rows.

        A runtime would take each operator over all the rows, out of the cache and with a kilobyte of memory for each.
        """
        n_rows = self("Shape", next(iter(self.inputs)), end=1)
        short, results = self._subgraph(lambda: build(self.inputs))
        long, _ = self._subgraph(lambda: self._looped(build, n_rows))
        branches, names = {"then_branch": long, "else_branch": short}, [next(self._names) for _ in results]
        return self._node("If", [self("Greater", n_rows, _RUN)], names, branches)

    def serialised(self, outputs: Sequence[Rows], metadata: Mapping[str, str]) -> bytes:
        constants = [onnx.TensorProto.FromString(content) for content in self._constants]
        for constant, name in zip(constants, self._constants.values(), strict=True):
            constant.name = name
        taken, given = ([each.declared for each in side] for side in (self._declared, outputs))
        model = helper.make_model(
            helper.make_graph(self._nodes, "fieldwise", taken, given, constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            producer_name="fieldwise",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())

    def _looped(self, build: Callable[[Mapping[str, str]], list[Rows]], n_rows: str) -> list[Rows]:
        """A loop stacks results of one shape, so the last run's are padded."""
        number, going = next(self._names), next(self._names)

        def one_run() -> list[Rows]:
            start = self("Mul", number, [_RUN])
            end = self("Add", start, _RUN)
            lacking = self("Max", self("Sub", end, n_rows), 0)
            results = build({name: self("Slice", name, start, end) for name in self.inputs})
            return [replace(each, name=self("Pad", each.name, pads(each, lacking))) for each in results]

        def pads(result: Rows, lacking: str) -> str:
            rank = 1 + len(result.shape)
            return self("Mul", lacking, np.eye(2 * rank, dtype=np.int64)[rank])

        body, results = self._subgraph(lambda: [Rows(self("Identity", going), bool), *one_run()])
        for name, dtype in (number, np.int64), (going, bool):
            body.input.append(helper.make_tensor_value_info(name, _type(dtype), []))
        n_runs = self("Squeeze", self("Div", self("Add", n_rows, _RUN - 1), _RUN))
        stacked = self._node("Loop", [n_runs, ""], [next(self._names) for _ in results[1:]], {"body": body})
        return [
            replace(each, name=self("Slice", self("Reshape", runs, [-1, *each.shape]), [0], n_rows))
            for each, runs in zip(results[1:], stacked, strict=True)
        ]

    def _subgraph(self, build: Callable[[], list[Rows]]) -> tuple[onnx.GraphProto, list[Rows]]:
        outer, self._nodes = self._nodes, []
        results = build()
        nodes, self._nodes = self._nodes, outer
        outputs = [helper.make_tensor_value_info(each.name, _type(each.dtype), None) for each in results]
        return helper.make_graph(nodes, next(self._names), [], outputs), results

    def _node(self, operator: str, operands: Iterable[Any], outputs: list[str], attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        domain = "ai.onnx.ml" if operator in _OF_ML else None
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, value: Any) -> str:
        """Python's floats become single precision, and arrays keep their type. Equal constants are stored once."""
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        return self._constants.setdefault(numpy_helper.from_array(array).SerializeToString(), next(self._names))


def run(content: bytes, feed: Mapping[str, Array]) -> dict[str, Array]:
    """Every output of a serialised graph."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, dict(feed)), strict=True))


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
