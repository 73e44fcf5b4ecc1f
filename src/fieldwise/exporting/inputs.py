"""An ONNX file's inputs, and the operators that make a network's features of them."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import spelling
from fieldwise.exporting.graph import Graph, Rows, run
from fieldwise.exporting.teacher import RealRows, Teacher, among
from fieldwise.features.encoding import Encoding
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.frozen.experts.vectors import Affine, VectorExpert

OUTPUTS = ("decision", "probabilities", "confidence", "rejected", "reason")
_MOST_FLAGS = 64  # for one column
_PRINCIPAL_AXES = 64
_NO_SUCH_CATEGORY = "\ufffd"
_NULLS = ("None", "<NA>")  # as onnxruntime spells Python's and pandas'
_REACH = 2.0  # units of an `Encoding`, at which a number's feature is one half


@dataclass(frozen=True)
class Interface:
    """The inputs' names and types, which follow from the model's columns alone."""

    teacher: Teacher

    @cached_property
    def names(self) -> dict[str, str]:
        """For each column, its input's name. That is the column's own, unless an output has it."""
        columns = self.teacher.whole.training.columns.names
        return {name: name if name and name not in OUTPUTS else _other_than(name, columns) for name in columns}

    @cached_property
    def source(self) -> str | None:
        """The input that names each row's source, if some have a model of their own."""
        name, taken = self.teacher.predictor.groups_column_ or "source", [*self.names.values(), *OUTPUTS]
        return None if not self.teacher.sources else _other_than(name, taken) if name in taken else name

    def feed(self, rows: Array) -> dict[str, Array]:
        columns, feed = self.teacher.whole.training.columns, {}
        for (name, span), categories in zip(columns.spans.items(), columns.categories, strict=True):
            if name in columns.vectors:
                feed[self.names[name]] = rows[:, columns.vectors[name]].astype(np.float32)
            else:
                feed[self.names[name]] = (
                    rows[:, span].copy() if categories is None else _spelled(rows[:, span], categories)
                )
        if self.source:
            feed[self.source] = np.array([*self.teacher.sources, ""], object)[rows[:, -1:].astype(np.intp)]
        return feed

    def graph(self) -> Graph:
        """One that has the inputs and nothing else."""
        feed = self.feed(np.zeros((0, self.teacher.whole.training.columns.width + 1)))
        return Graph([Rows(name, cells.dtype, cells.shape[1:]) for name, cells in feed.items()], OUTPUTS)


@dataclass(frozen=True)
class Block:
    """Some features: rows by features or, if `transposed`, features by rows."""

    tensor: str
    lost: Array
    """For each feature, the share of the evidence that a row lacks if it is one."""
    transposed: bool = False
    axes: Array | None = None
    """If the features are the tensor's projections: its values by features. The file has them only within weights."""

    def features(self, graph: Graph) -> str:
        if self.axes is not None:
            return graph("MatMul", self.tensor, self.axes)
        return graph("Transpose", self.tensor) if self.transposed else self.tensor


@dataclass(frozen=True)
class Features:
    """All that the file holds beside the network: each number's centre and scale, and the common categories' names."""

    interface: Interface
    numbers: list[str]
    centres: Array
    scales: Array
    """Numbers by sources."""
    named: dict[str, Array]
    """For each column of categories, the codes of those that the file names, the commonest first."""
    withheld: dict[str, int]
    """How many others it has, which are read as unknown ones."""
    axes: dict[str, Array]
    """For each column of texts or images, the directions in which the network sees its vectors."""

    @classmethod
    def learn(cls, teacher: Teacher, real: RealRows, synthetic: Array, min_count: int) -> "Features":
        """Centres are means of synthetic rows, where a median would be one row's own value."""
        columns = teacher.whole.training.columns
        used = np.isin(columns.firsts, np.concatenate([model.frozen.encoding.used for model in teacher.models]))
        numbers, named, withheld, field = [], {}, {}, np.vstack([real.field, real.held_out])
        once = np.vstack([real.labelled, field[~among(field, real.labelled)]])
        for name, kind, first, is_used in zip(columns.names, columns.kinds, columns.firsts, used, strict=True):
            if is_used and kind.categories is None:
                numbers.append(name)
            elif is_used and isinstance(kind, Category):
                counts = np.maximum(*(_counts(rows[:, first], len(kind.categories)) for rows in (once, field)))
                named[name] = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
                withheld[name] = len(counts) - len(named[name])
        centres, scales = np.zeros((len(numbers), len(teacher.models))), np.ones((len(numbers), len(teacher.models)))
        positions, every = [columns.spans[name].start for name in numbers], np.ones(len(numbers), bool)
        for source in range(len(teacher.models) if numbers else 0):
            own = synthetic[synthetic[:, -1] == source]
            spread = Encoding.learn((own if len(own) else synthetic)[:, positions], ~every, every)
            centres[spread.numbers, source] = spread.expand(spread.centre)
            scales[spread.numbers, source] = _REACH * spread.unit
        axes = {name: _axes(teacher, span, synthetic) for name, span in columns.vectors.items()}
        return cls(Interface(teacher), numbers, centres, scales, named, withheld, axes)

    def __call__(self, rows: Array) -> Array:
        """Rows by features, from the very operators that the file will have."""
        graph = self.interface.graph()
        blocks = self.add_to(graph, graph.inputs)
        parts = [block.features(graph) for block in blocks]
        joined = Rows(graph("Concat", *parts, axis=1), np.float32, (sum(len(each.lost) for each in blocks),))
        return run(graph.serialised([joined], {}), self.interface.feed(rows))[joined.name]

    def add_to(self, graph: Graph, inputs: Mapping[str, str]) -> list[Block]:
        teacher, source = self.interface.teacher, self.source(graph, inputs)
        tensors = {column: inputs[name] for column, name in self.interface.names.items()}
        blocks = self._numbers(graph, tensors, source) if self.numbers else []
        lookups = [self._category(graph, name, tensors[name]) for name in self.named]
        if source:
            flags = np.eye(len(teacher.models), dtype=np.float32)
            lookups.append(Block(graph("Gather", flags, source), np.zeros(len(flags))))
        if lookups:
            joined = graph("Flatten", graph("Concat", *(each.tensor for each in lookups), axis=2))
            blocks.append(Block(joined, np.concatenate([each.lost for each in lookups])))
        for name, span in teacher.whole.training.columns.vectors.items():
            missing = graph.cast(graph("IsNaN", graph("Slice", tensors[name], [0], [1], [1])))
            axes = self.axes[name]
            blocks.append(Block(_imputed(graph, tensors[name]), np.zeros(axes.shape[1]), axes=axes))
            blocks.append(Block(missing, self.lost[span].sum(keepdims=True)))
        return blocks

    def source(self, graph: Graph, inputs: Mapping[str, str]) -> str | None:
        """The number of each row's model, if there are several."""
        name, sources = self.interface.source, tuple(self.interface.teacher.sources)
        codes = _spellings(Category(sources, ()), range(len(sources)))
        return name and _looked_up(graph, inputs[name], codes, len(sources))

    @cached_property
    def lost(self) -> Array:
        """For each value, the share of the evidence that a row lacks without it. Last comes what every row lacks."""
        model = self.interface.teacher.whole
        readability, usable = model.whole.readability, model.frozen.usable
        shares = readability._importance * (not model.batches and not len(model.answers))
        return np.r_[shares * (readability._always_known & usable), shares @ ~usable]

    def _numbers(self, graph: Graph, tensors: Mapping[str, str], source: str | None) -> list[Block]:
        """Softsign stands in for the model's arcsinh, which onnxruntime computes seventy times as slowly.

        Columns are stacked end to end, since interleaving them would take longer than the network does.
        """
        own: list[Any] = [self.centres, (1 / self.scales.clip(1e-30)).astype(np.float32)]
        own = [graph("Flatten", graph("Gather", table, source, axis=1)) for table in own] if source else own
        stacked = graph("Concat", *(tensors[name] for name in self.numbers), axis=0)
        centred = graph("Sub", graph("Reshape", stacked, [len(self.numbers), -1]), own[0])
        squashed = graph("Softsign", graph("Mul", graph.cast(centred), own[1]))
        spans = self.interface.teacher.whole.training.columns.spans
        lost = self.lost[[spans[name].start for name in self.numbers]]
        missing = graph.cast(graph("IsNaN", squashed))
        return [Block(_imputed(graph, squashed), 0 * lost, transposed=True), Block(missing, lost, transposed=True)]

    def _category(self, graph: Graph, name: str, tensor: str) -> Block:
        """A table has a line for each name, then one for the unknown and one for the missing."""
        model, codes = self.interface.teacher.whole, self.named[name]
        kind, column = model.training.columns.kind_of(name), model.training.columns.spans[name].start
        lines, unknown = np.arange(len(codes) + 2), len(codes)
        flagged = np.r_[lines[:unknown][:_MOST_FLAGS], unknown, unknown + 1]
        effects = [_lines(each.table, codes) for each in model.frozen.effects if each.column == column]
        table = np.hstack([lines[:, None] == flagged, *effects], dtype=np.float32)
        lost = np.zeros(table.shape[1])
        lost[len(flagged) - 2 : len(flagged)] = self.lost[column]
        gaps = [text for word in ("", *kind.gaps, "NaN") for text in _variants(word) if np.isnan(kind.value(text))]
        gaps += [text for text in _NULLS if kind.value(text) == UNKNOWN]
        known = dict.fromkeys(gaps, unknown + 1) | _spellings(kind, codes)
        return Block(graph("Gather", table, _looked_up(graph, tensor, known, unknown)), lost)


def linear(graph: Graph, blocks: Sequence[Block], weights: Array, biases: Array) -> str:
    """Rows by outputs, from weights that are outputs by features."""
    total: Any = biases.astype(np.float32)
    edges = np.cumsum([len(block.lost) for block in blocks])
    for block, own in zip(blocks, np.split(weights.T.astype(np.float32), edges), strict=False):
        if own.any() or (block is blocks[-1] and not isinstance(total, str)):
            matrix = own if block.axes is None else block.axes @ own
            total = graph("Gemm", block.tensor, matrix, total, transA=int(block.transposed))
    return str(total)


def _axes(teacher: Teacher, span: slice, synthetic: Array) -> Array:
    """The slopes of the experts that read a vector, and its principal axes. They spare the network a search."""
    frozen, vectors = teacher.whole.frozen, np.nan_to_num(synthetic[:, span].astype(np.float32))
    axes = [randomized_svd(vectors - vectors.mean(axis=0), _PRINCIPAL_AXES, n_iter=2, random_state=0)[2].T]
    for expert in frozen.experts:
        if isinstance(expert, VectorExpert) and (vector := frozen.encoding.vectors[expert.vector]).span == span:
            rule = expert.rule
            slopes = rule.slopes if isinstance(rule, Affine) else rule.anchors.T @ rule.coefficients
            axes += [slopes / vector.scale[:, None]] if len(slopes) else []
    return np.hstack(axes, dtype=np.float32)


def _looked_up(graph: Graph, name: str, codes: dict[str, int], default: int) -> str:
    keys = sorted(codes)
    numbers = [codes[key] for key in keys]
    return graph("LabelEncoder", name, keys_strings=keys, values_int64s=numbers, default_int64=default)


def _imputed(graph: Graph, tensor: str) -> str:
    return graph("Imputer", tensor, imputed_value_floats=[0.0], replaced_value_float=np.nan)


def _spellings(kind: Category, codes: Iterable[int]) -> dict[str, int]:
    """For the likely spellings of these categories, their positions among them. ONNX can only compare whole texts."""
    pairs = ((line, code, kind.categories[code]) for line, code in enumerate(codes))
    return {
        text: line
        for line, code, name in pairs
        for text in (str(name), *_variants(spelling(name)))
        if kind.value(text) == code
    }


def _variants(text: str) -> list[str]:
    cases: list[Callable[[str], str]] = [str, str.lower, str.upper, str.title, str.capitalize]
    forms = [*(case(text) for case in cases), f"{text}.0", unicodedata.normalize("NFD", text)]
    return [padded for form in forms for padded in (form, f" {form}", f"{form} ")]


def _spelled(codes: Array, categories: Sequence[object]) -> Array:
    texts = np.array([*map(spelling, categories), "", _NO_SUCH_CATEGORY], object)
    return texts[np.where(np.isnan(codes), -2, codes).astype(np.intp)]


def _lines(table: Array, codes: Array) -> Array:
    """Those of these categories, and zeros for the unknown and the missing."""
    return np.vstack([table, np.zeros(table.shape[1])])[np.minimum(np.r_[codes, len(table), len(table)], len(table))]


def _counts(codes: Array, n_categories: int) -> Array:
    return np.bincount(codes[codes >= 0].astype(np.intp), minlength=n_categories)


def _other_than(name: str, taken: Sequence[str]) -> str:
    return _other_than(renamed, taken) if (renamed := f"{name}_input") in taken else renamed
