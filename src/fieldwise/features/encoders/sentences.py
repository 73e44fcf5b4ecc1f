"""Pretrained sentence encoders (Reimers and Gurevych, 2019), by sentence-transformers or, if in ONNX, without it."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders import plain
from fieldwise.features.encoders.pretrained import SAFELY, SAFETENSORS, WEIGHTS, Pretrained, without_reports
from fieldwise.features.listening import LISTENER

_ONNX = ("onnx/model.onnx", "model.onnx")
_LIBRARY_FILES = re.compile(r"(\w*\d_\w+/)?([^/]+\.(json|jinja|model|codes)|(vocab|merges)\.txt)")
_LIBRARY_MARKS = {"modules.json", "tokenizer_config.json"}
_DEFAULT_TOKENS = 256


@dataclass(frozen=True)
class SentenceEncoder(Pretrained):
    takes: ClassVar = "text"
    remedy: ClassVar = f"{Pretrained.remedy} A new model can also take the encoder 'ngrams', which needs no download."

    def with_files(self, present: set[str]) -> Self:
        weights, graphs = sorted(filter(WEIGHTS.fullmatch, present)), [file for file in _ONNX if file in present]
        if weights and _LIBRARY_MARKS & present and (find_spec("sentence_transformers") or not graphs):
            pickled = {file for file in present if re.fullmatch(r"\w*\d_\w+/pytorch_model.bin", file)}
            if lacking := {f"{Path(file).parent}/{SAFETENSORS}" for file in pickled} - present:
                raise self.lacks(min(lacking))
            return self.reading([*weights, *sorted(filter(_LIBRARY_FILES.fullmatch, present))])
        if not (graphs or weights) or "tokenizer.json" not in present:
            raise self.lacks("tokenizer.json" if graphs or weights else " or ".join([*_ONNX, SAFETENSORS]))
        files = [*(graphs[:1] or weights), *(file for file in plain.SETTINGS if file in present)]
        like_default = set(files) - {"tokenizer_config.json"} == set(MINILM.files)
        if like_default and (copy := self.reading(MINILM.files)).is_default:
            return copy
        with self.blamed():
            return self.reading(files + (plain.data_files(replace(self, files=(files[0],))) if graphs else []))

    @property
    def is_default(self) -> bool:
        """Only that runs in eight bits, since it is known to lose no accuracy by it."""
        return self.digest == MINILM.digest

    @property
    def identity(self) -> str:
        return super().identity + (" in eight bits" if self.is_default else "" if self.legacy else " by its settings")

    def cache_tag(self, item: str) -> bytes:
        return b"" if self.legacy or len(item.encode()) < _DEFAULT_TOKENS - 1 else b"whole"

    @property
    def needs(self) -> tuple[str, ...]:
        if self.files[0] in _ONNX:
            return "text", "onnxruntime", "onnx", "tokenizers", "huggingface_hub"
        return ("multilingual", "sentence_transformers", "torch") if _LIBRARY_MARKS & {*self.files} else super().needs

    def encode(self, items: Sequence[str]) -> Array:
        """Of as many tokens of each text as the encoder takes."""
        encode = _opened(self)[0]
        with self.blamed(), self.one_thread():
            vectors = encode(items)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def encode_whole(self, items: Sequence[str]) -> Array:
        """A text that is too long is halved until its passages fit, and gets their mean, weighted by their lengths."""
        fits = _opened(self)[1]
        if self.legacy and not all(map(fits, items)):
            LISTENER.get().note(
                f"This model reads only a text's first {_DEFAULT_TOKENS} tokens. Fit again to read all."
            )
        passages = [[text] if self.legacy else list(_passages(text, fits)) for text in items]
        every = [passage for some in passages for passage in some]
        if len(vectors := self.encode(every)) == len(items):
            return vectors
        starts = np.cumsum([0, *map(len, passages[:-1])])
        sums = np.add.reduceat(vectors * np.array(list(map(len, every)))[:, None], starts)
        means = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return np.where([[len(some) == 1] for some in passages], vectors[starts], means)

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
MULTILINGUAL = SentenceEncoder(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    (
        *(SAFETENSORS, "1_Pooling/config.json", "config.json", "config_sentence_transformers.json", "modules.json"),
        *("sentence_bert_config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"),
    ),
    "426536218e14f924b8f4e1d683684f4d523e48e7bae538bed634b7771a52bfb5",
    384,
)
MULTILINGUAL_LANGUAGES = re.findall(  # those of its model card, with the varieties that the detector tells apart
    r"\w+",
    "ar ary arz bg bs ca cs da de el es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nl nn "
    "no pl pt ro ru sk sl sq sr sv th tr uk ur vi wuu yue zh",
)


def _passages(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    if len(text) < 2 or fits(text):
        yield text
        return
    middle = len(text) // 2
    cut = space if (space := text.rfind(" ", middle // 2, middle + 1)) > 0 else middle
    for half in filter(None, [text[:cut].strip(), text[cut:].strip()]):
        yield from _passages(half, fits)


@lru_cache(2)
def _opened(encoder: SentenceEncoder) -> tuple[Callable[[Sequence[str]], Array], Callable[[str], bool]]:
    """The function from texts to vectors, and the test whether a text fits."""
    with encoder.opening() as folder:
        if "sentence_transformers" in encoder.needs:
            return _by_library(folder)
        length = _DEFAULT_TOKENS if encoder.is_default or encoder.legacy else None
        opened = plain.PlainEncoder(encoder, folder, length, eight_bits=encoder.is_default)
        return opened.encode, opened.fits


def _by_library(folder: Path) -> tuple[Callable[[Sequence[str]], Array], Callable[[str], bool]]:
    """Texts go one by one, so that a vector is the same in any batch."""
    from sentence_transformers import SentenceTransformer

    from fieldwise.core.kernels.compiled import map_blocks  # reading a file should not cost Numba's import

    with without_reports():
        options = {"local_files_only": True, "trust_remote_code": False, "model_kwargs": dict(SAFELY)}
        model = SentenceTransformer(str(folder), device="cpu", **options)
    tokenizer: Any = deepcopy(model.tokenizer)  # the model's own is shared by threads, and must keep its settings
    prompt, length = model.prompts.get(model.default_prompt_name) or "", model.max_seq_length or np.inf

    def encode(texts: Sequence[str]) -> Array:
        return np.concatenate(map_blocks(lambda one: model.encode(texts[one], show_progress_bar=False), len(texts), 1))

    encode([SentenceEncoder.example()])
    return encode, lambda text: length == np.inf or len(tokenizer(prompt + text, verbose=False).input_ids) <= length
