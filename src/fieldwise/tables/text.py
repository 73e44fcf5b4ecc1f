"""Turn a file's bytes into text, a block of whole lines at a time."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import chardetng_py

from fieldwise.errors import InputError
from fieldwise.tables.formats.unsupported import refuse_binary

Source: TypeAlias = str | os.PathLike[str]

BLOCK_BYTES = 2**22
_LATER_BLOCKS = 3
MAX_LINE_BYTES = 2**24
MAX_PACKING = 200
_AS_ON_WINDOWS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
_WORDS = bytes.maketrans(bytes(range(64)), b" " * 64)


class UnfinishedLine(InputError):
    """A fault in a last line that has no line end, and so may still be being written."""


def is_standard_input(source: Source) -> bool:
    return os.fspath(source) == "-"


def is_pipe(source: Source) -> bool:
    path = Path(source)
    return is_standard_input(source) or (path.exists() and not (path.is_file() or path.is_dir()))


def source_name(source: Source) -> str:
    return "standard input" if is_standard_input(source) else os.fspath(source)


def signature(source: Source) -> bytes:
    """A file's first bytes, which tell its format. A pipe has none to spare, and is taken for text."""
    if is_standard_input(source) or not Path(source).is_file():
        return b""
    with Path(source).open("rb") as stream:
        return stream.read(4)


def read_text(source: Source, encoding: str | None = None) -> str:
    """A file's text, with plain line ends. `-` is standard input. `encoding` is what it is in, if not in UTF-8."""
    return b"".join(utf8_blocks(source, encoding)).decode()


def utf8_blocks(source: Source, encoding: str | None = None) -> Iterator[bytes]:
    """The file's text as UTF-8, in blocks of whole lines. From a pipe, each comes as soon as it has arrived."""
    name, found, block = source_name(source), None, b"\n"
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"{encoding!r} is no encoding. Give a name such as cp1251 or latin-1.") from error
    try:
        for block in _whole_lines(_without_mark(_byte_blocks(source), name, encoding), name):
            if not block.isascii():
                found = found or _encoding_of(block, encoding)
                block = block.decode(found).encode()
            yield _with_newlines(block) if b"\r" in block else block
    except UnicodeError as error:
        raise (InputError if block.endswith((b"\n", b"\r")) else UnfinishedLine)(
            f"{name} is not all in {found or 'one encoding'}. Save it as UTF-8, or name its encoding (--encoding)."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is cut short or damaged. Export it again.") from error


def _with_newlines(block: bytes) -> bytes:
    """Windows doubles the carriage return of a line end that is written as text."""
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _byte_blocks(source: Source) -> Iterator[bytes]:
    start = signature(source)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if is_standard_input(source) else stack.enter_context(Path(source).open("rb"))
        if start.startswith(b"\x1f\x8b"):
            yield from _unpacked(stream, source_name(source))
        else:
            yield from _blocks(stream.read if start else stream.read1)


def _blocks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """The first is searched for a header and a notation. Later ones are longer, as each costs the same in Python."""
    return takewhile(bool, map(read, chain([BLOCK_BYTES], repeat(_LATER_BLOCKS * BLOCK_BYTES))))


def _unpacked(packed: BinaryIO, name: str) -> Iterator[bytes]:
    with gzip.open(packed) as stream:
        for block in _blocks(stream.read):
            if stream.tell() > max(MAX_LINE_BYTES, MAX_PACKING * packed.tell()):
                raise InputError(f"{name} unpacks to more than the limit of {MAX_PACKING} times its size. Unpack it.")
            yield block


def _without_mark(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """Drop the byte-order mark. UTF-16 becomes UTF-8, in which a line end is one byte."""
    first = next(blocks, b"")
    refuse_binary(first, name)
    marked = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not first.startswith(codecs.BOM_UTF32_LE)
    if wide := "utf-16" if marked else b"\0" in first and encoding:
        return (text.encode() for text in codecs.iterdecode(chain([first], blocks), wide))
    return chain([first.removeprefix(codecs.BOM_UTF8)], blocks)


def _whole_lines(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        if b"\0" in block:
            raise InputError(
                f"{name} is not text: it holds a NUL byte. Save it as CSV in UTF-8, or name its encoding (--encoding)."
            )
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            yield rest + memoryview(block)[:end]
            rest = block[end:]
        elif rest.endswith(b"\r"):
            yield rest
            rest = block
        else:
            rest += block
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line over the limit of {MAX_LINE_BYTES:,} bytes.")
    if rest:
        yield rest


def _encoding_of(block: bytes, stated: str | None) -> str:
    """UTF-8, or else the stated encoding, or else the one that Firefox's detector finds on a Western site."""
    # A table is mostly digits and repeats, which tell nothing and are slow to weigh.
    words = [word for word in dict.fromkeys(block.translate(_WORDS).split()) if not word.isascii()]
    found = chardetng_py.detect(b" ".join([*words[:2000], b""]), allow_utf8=True, tld=b"fr")
    return stated if stated and found != "UTF-8" else _AS_ON_WINDOWS.get(found, found)
