"""Give the columns of texts and of images the encoder that the user names, or the default for their contents."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.encoders.pretrained import Pretrained
from fieldwise.features.kinds.choice import Kind
from fieldwise.features.kinds.image import Image
from fieldwise.features.kinds.text import NGRAMS, Text


@dataclass(frozen=True)
class EncoderHints:
    """Stands in for the `encoder` option, with what else a job knows before `fit`."""

    encoder: Any
    field: Mapping[str, Column]
    """Some of the field's cells, by column."""
    earlier: Any
    """Any `Columns` of a model whose vectors must stay valid. Its encoders are kept, unless another is named."""


def with_encoders(
    kinds: dict[str, Kind], encoder: Any, columns: list[Column], field: Mapping[str, Column]
) -> dict[str, Kind]:
    hints = encoder if isinstance(encoder, EncoderHints) else EncoderHints(encoder, field, None)
    by_name, chosen = {column.name: column for column in columns}, {}
    for column, kind, name in _choices(kinds, encoder):
        found: Any = kind.encoded_by(name, by_name[column], hints.field.get(column))
        earlier: Any = hints.earlier and column in hints.earlier.names and hints.earlier.kind_of(column)
        follows = type(earlier) is type(kind) and (not name or _name(found) == _name(earlier))
        chosen[column] = found.following(earlier) if follows else found
    return kinds | chosen


def with_copies(kinds: dict[str, Kind], folder: Any) -> dict[str, Kind]:
    """The same encoders, found in another place."""
    copies = {
        column: replace(kind, encoder=kind.encoder.moved_to(name))  # type: ignore[arg-type]
        for column, kind, name in _choices(kinds, folder)
        if name and isinstance(kind.encoder, Pretrained)
    }
    if not copies:
        raise InputError("This model has no pretrained encoder, so it needs no copy of one. Leave the encoder out.")
    return kinds | copies


def encoder_setting(encoder: Any) -> Any:
    """As a file can hold it."""
    if isinstance(encoder, EncoderHints):
        return encoder_setting(encoder.encoder)
    if isinstance(encoder, Mapping) and set(encoder) <= {Text.name, Image.name}:
        return {kind: encoder_setting(name) for kind, name in encoder.items()}
    if not isinstance(encoder, str | os.PathLike | None):
        raise InputError("`encoder` must be a name on the Hugging Face hub, a folder, or {'text': ..., 'image': ...}.")
    return encoder and os.fspath(encoder)


def _name(kind: Text | Image) -> str:
    return getattr(kind.encoder, "name", NGRAMS)


def _choices(kinds: dict[str, Kind], encoder: Any) -> Iterator[tuple[str, Text | Image, str | None]]:
    """Each column of texts or images, with its kind and the name for it. A lone name is for the images, if any."""
    names = encoder_setting(encoder)
    if not isinstance(names, dict):
        for_images = names != NGRAMS and any(isinstance(kind, Image) for kind in kinds.values())
        names = {Image.name if for_images else Text.name: names}
    for column, kind in kinds.items():
        if isinstance(kind, Text | Image):
            yield column, kind, names.get(Image.name if isinstance(kind, Image) else Text.name)
