"""Systems that adapt to a signal: Morse, the equalizer, fonts and ciphers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.signals.cipher import decipher as decipher
    from fieldwise.signals.equalizer import Equalized as Equalized
    from fieldwise.signals.equalizer import Equalizer as Equalizer
    from fieldwise.signals.equalizer import count_levels as count_levels
    from fieldwise.signals.equalizer import line_response as line_response
    from fieldwise.signals.equalizer import peak_distortion as peak_distortion
    from fieldwise.signals.equalizer import transmit as transmit
    from fieldwise.signals.fonts import FontReader as FontReader
    from fieldwise.signals.fonts import Reading as Reading
    from fieldwise.signals.fonts import read_unlabelled as read_unlabelled
    from fieldwise.signals.glyphs import Typeface as Typeface
    from fieldwise.signals.glyphs import find_typefaces as find_typefaces
    from fieldwise.signals.glyphs import print_glyphs as print_glyphs
    from fieldwise.signals.language import Language as Language
    from fieldwise.signals.language import english as english
    from fieldwise.signals.naming import Naming as Naming
    from fieldwise.signals.naming import decipher_clusters as decipher_clusters

# Loaded on first use, so that one command does not wait for the libraries of another.
_NAMES = {
    "cipher": ["decipher"],
    "equalizer": ["Equalized", "Equalizer", "count_levels", "line_response", "peak_distortion", "transmit"],
    "fonts": ["FontReader", "Reading", "read_unlabelled"],
    "glyphs": ["Typeface", "find_typefaces", "print_glyphs"],
    "language": ["Language", "english"],
    "naming": ["Naming", "decipher_clusters"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "morse":
        return import_module(f"{__name__}.morse")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, "morse"]
