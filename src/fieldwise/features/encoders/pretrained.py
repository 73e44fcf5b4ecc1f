"""Find a pretrained encoder's files, on the Hugging Face hub or in a folder. Only weights and settings are read."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

from fieldwise.atomic import file_digest
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError

SAFETENSORS = "model.safetensors"
_HUB_SECONDS = 30


@dataclass(frozen=True)
class Pretrained:
    name: str
    """On the hub, or a folder's full path."""
    revision: str | None
    """The hub's commit, or None for a folder."""
    files: tuple[str, ...]
    """The weights, and then the settings."""
    digest: str
    """Of those files. Any copy with this digest will do."""
    width: int

    takes: ClassVar[str]
    extra: ClassVar[str]
    weight_files: ClassVar[tuple[str, ...]]
    setting_files: ClassVar[tuple[str, ...]]
    """The first is needed, and tells an encoder of this kind."""
    remedy: ClassVar[str] = "Check the name and the connection, or give a folder with a copy as the encoder."

    @classmethod
    def find(cls, name: str) -> Self:
        """The encoder in this folder, or else the hub's latest of this name. `NAME@REVISION` gives an earlier one."""
        name, revision, present = cls._listed(name)
        weights = [file for file in cls.weight_files if file in present]
        if not weights or cls.setting_files[0] not in present:
            lacking = cls.setting_files[0] if weights else " or ".join(cls.weight_files)
            raise InputError(f"{name} is no encoder of {cls.takes} that can be used here: it has no {lacking}.")
        found = cls(name, revision, (weights[0], *(file for file in cls.setting_files if file in present)), "", 0)
        found = replace(found, digest=found._digest(found._folder()))
        return replace(found, width=found.encode([cls.example()]).shape[1])

    def moved_to(self, folder: str) -> Self:
        """The same encoder, from a copy."""
        return replace(self, name=str(Path(folder).expanduser().resolve()), revision=None)

    @property
    def identity(self) -> str:
        return f"{self.takes} {self.digest}"

    @property
    def needs(self) -> tuple[str, ...]:
        """The extra that runs it, and then that extra's modules."""
        if self.files[0] == SAFETENSORS:
            return "images", "torch", "transformers"
        return "text", "onnxruntime", "onnx", "tokenizers", "huggingface_hub"

    def encode(self, items: Sequence[Any]) -> Array:
        raise NotImplementedError

    @staticmethod
    def example() -> Any:
        raise NotImplementedError

    @contextmanager
    def opening(self) -> Iterator[Path]:
        """Yield the folder, once its files are found to be the right ones. Blame them if they cannot be loaded."""
        folder = self._folder()
        if self._digest(folder) != self.digest:
            raise InputError(
                f"The files in {folder} are not those that the model learned with. Restore them, or fit again."
            )
        try:
            yield folder
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors have no narrower base
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise InputError(f"The encoder {self} cannot be used: {cause}. Choose another.") from error

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """The batches share the threads out, so that the number of threads changes no vector."""
        if self.files[0] != SAFETENSORS:
            yield
            return
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def __str__(self) -> str:
        return self.name + (f"@{self.revision[:7]}" if self.revision else "")

    @classmethod
    def _listed(cls, name: str) -> tuple[str, str | None, set[str]]:
        """The full name, the revision, and the files that are there."""
        if (folder := Path(name).expanduser()).is_dir():
            present = {file for file in (*cls.weight_files, *cls.setting_files) if (folder / file).is_file()}
            return str(folder.resolve()), None, present
        _require(cls.extra, "huggingface_hub")
        from huggingface_hub import model_info

        repository, _, revision = name.partition("@")
        with cls._asking_hub(name):
            info = model_info(repository, revision=revision or None, timeout=_HUB_SECONDS)
        return repository, info.sha, {file.rfilename for file in info.siblings or []}

    def _folder(self) -> Path:
        """Once a commit's files have been downloaded, the hub is not asked again."""
        _require(*self.needs)
        if not set(self.files) <= {*self.weight_files, *self.setting_files}:
            raise InputError(f"The model's record of the encoder {self} is damaged. Restore it from a copy.")
        if self.revision is None:
            return Path(self.name)
        from huggingface_hub import hf_hub_download

        with self._asking_hub(str(self)):
            paths = [Path(hf_hub_download(self.name, file, revision=self.revision)) for file in self.files]
        return paths[1].parent

    def _digest(self, folder: Path) -> str:
        digest = hashlib.sha256()
        for file in map(folder.joinpath, self.files):
            if not file.is_file():
                raise InputError(f"The encoder's file {file} is missing. Give a folder with a copy as the encoder.")
            digest.update(file_digest(file))
        return digest.hexdigest()

    @classmethod
    @contextmanager
    def _asking_hub(cls, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub's client, its HTTP library and the disk each have errors of their own
            raise InputError(
                f"The encoder {name} is no folder here, and cannot be had from the Hugging Face hub "
                f"({type(error).__name__}). {cls.remedy}"
            ) from error


def read_settings(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def load_transformer(folder: Path) -> Any:
    """The PyTorch model, from weights that are no pickle and with none of the folder's code."""
    from transformers import AutoModel

    with _without_reports():
        model = AutoModel.from_pretrained(
            folder, local_files_only=True, use_safetensors=True, trust_remote_code=False, dtype="float32"
        )
    return model.eval().requires_grad_(False)


@contextmanager
def _without_reports() -> Iterator[None]:
    """They would list the weights of a classifier's head, which an encoder has no use for."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise InputError(f"The encoder needs {missing[0]}. Install it with: pip install 'fieldwise[{extra}]'")
