"""What pretrained encoders share. Only their weights and settings are read: none of their code, and no pickle."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

from fieldwise.atomic import file_digest
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.encoders import hub

SAFETENSORS = "model.safetensors"
WEIGHTS = re.compile(r"(\w*\d_\w+/)?(adapter_)?model(-\d+-of-\d+)?\.safetensors(\.index\.json)?")
SAFELY = {"use_safetensors": True, "dtype": "float32"}


@dataclass(frozen=True)
class Pretrained:
    name: str
    """On the hub, or a folder's full path."""
    revision: str | None
    """The hub's commit, or None for a folder."""
    files: tuple[str, ...]
    """The weights, and then all others that its vectors depend on."""
    digest: str
    """Of those files. Any copy with this digest will do."""
    width: int
    legacy: bool = False
    """Whether it must give the vectors of release 0.2, which passed over most settings. A saved model holds those."""

    takes: ClassVar[str]
    remedy: ClassVar[str] = "Check the name and the connection, or give a folder with a copy as the encoder."

    @classmethod
    def find(cls, name: str) -> Self:
        """The encoder in this folder, or else the hub's latest of this name. `NAME@REVISION` gives an earlier one."""
        if (folder := Path(name).expanduser()).is_dir():
            name, revision, present = str(folder.resolve()), None, hub.files_in(folder)
        else:
            _require("text" if cls.takes == "text" else "images", "huggingface_hub")
            with cls._asking_hub(name):
                name, _, wanted = name.partition("@")
                revision, present = hub.listing(name, wanted or None)
        found = cls(name, revision, (), "", 0).with_files(present)
        return replace(found, width=found.encode([cls.example()]).shape[1])

    def with_files(self, present: set[str]) -> Self:
        """With those of these files that it reads."""
        raise NotImplementedError

    def reading(self, files: Sequence[str]) -> Self:
        chosen = replace(self, files=tuple(dict.fromkeys(files)))
        return replace(chosen, digest=chosen._digest(chosen.folder()))

    def lacks(self, what: str) -> InputError:
        return InputError(f"{self.name} is no encoder of {self.takes} that can be used here: it has no {what}.")

    def moved_to(self, folder: str) -> Self:
        """The same encoder, from a copy."""
        return replace(self, name=str(Path(folder).expanduser().resolve()), revision=None)

    @property
    def identity(self) -> str:
        return f"{self.takes} {self.digest}"

    def cache_tag(self, item: Any) -> bytes:
        """Sets apart the items whose vectors differ from a `legacy` encoder's of the same identity."""
        raise NotImplementedError

    @property
    def needs(self) -> tuple[str, ...]:
        """The extra that runs it, and then that extra's modules."""
        return "images", "torch", "transformers"

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.needs[1:]))

    def encode(self, items: Sequence[Any]) -> Array:
        raise NotImplementedError

    @staticmethod
    def example() -> Any:
        raise NotImplementedError

    @contextmanager
    def opening(self) -> Iterator[Path]:
        """Yield the folder, once its files are found to be the right ones."""
        if self._digest(folder := self.folder()) != self.digest:
            raise InputError(
                f"The files in {folder} are not those that the model learned with. Restore them, or fit again."
            )
        with self.blamed():
            yield folder

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors have no narrower base
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise InputError(f"The encoder {self} cannot be used: {cause}. Choose another.") from error

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """The batches share the threads out, so that the number of threads changes no vector."""
        if "torch" not in self.needs:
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

    def folder(self) -> Path:
        _require(*self.needs)
        if outside := [file for file in self.files if Path(file).anchor or ".." in Path(file).parts]:
            raise InputError(f"The encoder {self} names a file outside its folder: {outside[0]}. It cannot be used.")
        if self.revision is None:
            return Path(self.name)
        with self._asking_hub(str(self)):
            return hub.fetched(self.name, self.revision, self.files)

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


def read_settings(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def load_transformer(folder: Path) -> tuple[Any, set[str]]:
    """The PyTorch model, and the names of the weights that its files lack and that are therefore random."""
    from transformers import AutoModel

    with without_reports():
        model, loading = AutoModel.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, output_loading_info=True, **SAFELY
        )
    return model.eval().requires_grad_(False), set(loading["missing_keys"]) & dict(model.named_parameters()).keys()


@contextmanager
def without_reports() -> Iterator[None]:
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
