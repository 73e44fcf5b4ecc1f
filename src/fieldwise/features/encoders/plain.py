"""A tokenizer, a transformer and a pooling of its tokens, for the files that sentence-transformers cannot run."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders.pretrained import Pretrained, load_transformer, read_settings

SETTINGS = (
    *("tokenizer.json", "config.json", "tokenizer_config.json", "1_Pooling/config.json", "modules.json"),
    *("sentence_bert_config.json", "config_sentence_transformers.json"),
)
_BATCH_TOKENS = 512  # more no longer fit the processor's cache
_POOLINGS: dict[tuple[str, str], Callable[[Array], Array]] = {  # by their present and former names, in their order
    ("cls", "cls_token"): lambda states: states[:, 0],
    ("max", "max_tokens"): lambda states: states.max(axis=1),
    ("mean", "mean_tokens"): lambda states: states.mean(axis=1),
    ("mean_sqrt_len_tokens",) * 2: lambda states: states.sum(axis=1) / np.sqrt(states.shape[1]),
    ("weightedmean", "weightedmean_tokens"): lambda states: np.average(states, 1, 1 + np.arange(states.shape[1])),
    ("lasttoken",) * 2: lambda states: states[:, -1],
}


class PlainEncoder:
    """A batch holds texts of one length. So no work goes into padding, and a vector is the same in any batch."""

    def __init__(self, encoder: Pretrained, folder: Path, length: int | None, eight_bits: bool) -> None:
        from tokenizers import Tokenizer

        settings: list[Any] = [read_settings(folder / file) if file in encoder.files else {} for file in SETTINGS[1:]]
        config, tokens, pooling, modules, module, whole = settings
        self._prompt = whole.get("prompts", {}).get(whole.get("default_prompt_name")) or ""
        self._lower, self._poolings = module.get("do_lower_case"), _poolings(pooling, encoder.legacy)
        others = {each["type"].rpartition(".")[2] for each in modules} - {"Transformer", "Pooling", "Normalize"}
        if others or (self._prompt and not pooling.get("include_prompt", True)):
            step = f"its {min(others)} step" if others else "its prompt"
            raise ValueError(f"{step} needs model.safetensors, and pip install 'fieldwise[multilingual]'")
        positions = config.get("max_position_embeddings", 512) // 8 * 8  # RoBERTa's two more are for no token
        self._length = length or module.get("max_seq_length") or min(positions, tokens.get("model_max_length", 2**30))
        self._uncut = Tokenizer.from_file(str(folder / SETTINGS[0]))
        self._uncut.no_padding()
        self._uncut.no_truncation()
        self._tokenizer = deepcopy(self._uncut)
        self._tokenizer.enable_truncation(self._length, direction=tokens.get("truncation_side", "right"))
        self._run = _on_torch(folder) if "torch" in encoder.needs else _on_onnx(folder / encoder.files[0], eight_bits)

    def fits(self, text: str) -> bool:
        return len(self._uncut.encode(self._prepared(text)).ids) <= self._length

    def encode(self, texts: Sequence[str]) -> Array:
        from fieldwise.core.kernels.compiled import map_blocks  # reading a file should not cost Numba's import

        tokens = [each.ids for each in self._tokenizer.encode_batch_fast(list(map(self._prepared, texts)))]
        batches = list(_batches(np.array(list(map(len, tokens)))))

        def pooled(one: slice) -> Array:
            states = self._run(np.array([tokens[row] for row in batches[one.start]], np.int64))
            return states if states.ndim == 2 else np.hstack([pool(states) for pool in self._poolings])

        return np.concatenate(map_blocks(pooled, len(batches), 1))[np.argsort(np.concatenate(batches))]

    def _prepared(self, text: str) -> str:
        return (self._prompt + text).lower() if self._lower else self._prompt + text


def data_files(encoder: Pretrained) -> list[str]:
    """The files in which an ONNX graph keeps its weights, as any over 2 GB must."""
    import onnx

    graph = onnx.load(encoder.folder() / encoder.files[0], load_external_data=False)
    return sorted({str(PurePosixPath(encoder.files[0]).parent / file) for file in _locations(graph)})


def _locations(message: Any) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)


def _poolings(settings: dict[str, Any], legacy: bool) -> list[Callable[[Array], Array]]:
    modes = settings.get("pooling_mode") or [new for new, old in _POOLINGS if settings.get(f"pooling_mode_{old}")]
    if legacy:
        modes = "cls" if settings.get("pooling_mode_cls_token") or modes == "cls" else "mean"
    by_name = {name: pool for (name, _), pool in _POOLINGS.items()}
    return [by_name[mode] for mode in np.atleast_1d(modes or "mean")]


def _batches(lengths: Array) -> Iterator[Array]:
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield from np.array_split(rows, np.clip(-(-len(rows) * length // _BATCH_TOKENS), 1, len(rows)))


def _on_onnx(file: Path, eight_bits: bool) -> Callable[[Array], Array]:
    import onnxruntime

    from fieldwise.features.encoders.eight_bits import in_eight_bits

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the batches share the threads out
    network = in_eight_bits(file) if eight_bits else file
    session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    if session.get_outputs()[0].name == "logits":
        raise ValueError("it gives a classifier's scores, and no vectors")

    def run(tokens: Array) -> Array:
        ones = np.ones_like(tokens)
        inputs = {"input_ids": tokens, "attention_mask": ones, "token_type_ids": 0 * ones}
        inputs["position_ids"] = ones.cumsum(axis=1) - 1
        return session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]

    return run


def _on_torch(folder: Path) -> Callable[[Array], Array]:
    import torch

    model = load_transformer(folder)[0]
    return lambda tokens: np.concatenate([model(torch.tensor(row[None])).last_hidden_state.numpy() for row in tokens])
