"""Recognise audio and video files, which are not read. Their names would otherwise pass for texts or categories."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import filetype

FEATURES_INSTEAD = "Give a table with features or an embedding of each recording."
_NAMES = {
    "audio": re.compile(r"(?i)[^*]\.(wave?|mp[23]|flac|og[ga]|opus|m4[ab]|aac|aif[fc]?|wma|amr|caf|sph|wv|ac3|midi?)$"),
    "video": re.compile(r"(?i)[^*]\.(mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g|3gp|flv)$"),
}


def why_unread(cells: Iterable[Any], more_than: float) -> str | None:
    """What these paths or bytes are, if so many of them are recordings."""
    media = Counter(filter(None, map(_medium, cells)))
    return f"{media.most_common(1)[0][0]}, which is not read" if media.total() > more_than else None


def _medium(cell: Any) -> str | None:
    if isinstance(cell, dict):  # as Hugging Face's data sets hold them
        return "audio" if "sampling_rate" in cell else _medium(cell.get("bytes")) or _medium(cell.get("path"))
    if isinstance(cell, bytes):
        return "audio" if filetype.is_audio(cell) else "video" if filetype.is_video(cell) else None
    name = str(cell).strip() if isinstance(cell, str | os.PathLike) else ""
    return next((medium for medium, pattern in _NAMES.items() if pattern.search(name)), None)
