"""Pretrained sentence encoders, on ONNX Runtime or, for weights that have no ONNX file, on PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders.pretrained import (
    SAFETENSORS,
    Pretrained,
    load_transformer,
    read_settings,
)

MOST_TOKENS = 256
_BATCH_TOKENS = 512  # more no longer fit the processor's cache
_POOLING = "1_Pooling/config.json"


@dataclass(frozen=True)
class SentenceEncoder(Pretrained):
    """The mean of a transformer's token vectors, or the first if its settings say so (Reimers and Gurevych, 2019).

    A batch holds texts of one length. So no work goes into padding, and a vector is the same in any batch.
    """

    takes: ClassVar = "text"
    extra: ClassVar = "text"
    weight_files: ClassVar = ("onnx/model.onnx", "model.onnx", SAFETENSORS)
    setting_files: ClassVar = ("tokenizer.json", "config.json", _POOLING)
    remedy: ClassVar = f"{Pretrained.remedy} A new model can also take the encoder 'ngrams', which needs no download."

    @property
    def in_eight_bits(self) -> bool:
        """Only the default, since it is known to lose no accuracy by that."""
        return self.digest == MINILM.digest

    @property
    def identity(self) -> str:
        return super().identity + " in eight bits" * self.in_eight_bits

    def encode(self, items: Sequence[str]) -> Array:
        from fieldwise.core.kernels.compiled import map_blocks  # reading a file should not cost Numba's import

        tokenizer, network = _opened(self)
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(items))]
        batches = list(_batches(np.array(list(map(len, tokens)))))
        with self.one_thread():
            pooled = map_blocks(lambda one: network(np.array([tokens[i] for i in batches[one.start]])), len(batches), 1)
        vectors = np.concatenate(pooled)[np.argsort(np.concatenate(batches))]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    @staticmethod
    def example() -> str:
        return "an example"


MINILM = SentenceEncoder(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("onnx/model.onnx", "tokenizer.json", "config.json"),
    "ba781f8c02f5a687b14a7bf72553c794f2e371a4bce2b5c5456000f96de0d96f",
    384,
)


def _batches(lengths: Array) -> Iterator[Array]:
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield from np.array_split(rows, -(-len(rows) * length // _BATCH_TOKENS))


@lru_cache(2)
def _opened(encoder: SentenceEncoder) -> tuple[Any, Callable[[Array], Array]]:
    """The tokenizer, and the function from a batch of tokens to its vectors."""
    with encoder.opening() as folder:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MOST_TOKENS)
        run = _on_torch(folder) if encoder.files[0] == SAFETENSORS else _on_onnx(encoder, folder)
        pooling = read_settings(folder / _POOLING)
        pooled = 1 if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls" else None
        run(np.array([tokenizer.encode(encoder.example()).ids]))
    return tokenizer, lambda tokens: run(tokens)[:, :pooled].mean(axis=1)


def _on_onnx(encoder: SentenceEncoder, folder: Path) -> Callable[[Array], Array]:
    import onnxruntime

    from fieldwise.features.encoders.eight_bits import in_eight_bits

    file = folder / encoder.files[0]
    network = in_eight_bits(file) if encoder.in_eight_bits else file
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the batches share the threads out
    session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])

    def run(tokens: Array) -> Array:
        tokens = tokens.astype(np.int64)
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        return session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]

    return run


def _on_torch(folder: Path) -> Callable[[Array], Array]:
    import torch

    model = load_transformer(folder)
    return lambda tokens: np.concatenate([model(torch.tensor(row[None])).last_hidden_state.numpy() for row in tokens])
