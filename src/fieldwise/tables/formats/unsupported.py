"""Name the formats that are not read, so that a refusal can say what a file is."""

import re

import filetype

from fieldwise.errors import InputError

_OF_STATISTICS = {  # which the filetype package does not know
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "SAS": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "R data": rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "HDF5": rb"\x89HDF",
    "NumPy": rb"\x93NUMPY",
    "Python pickle": rb"\x80[\x04\x05]\x95|\x80[\x02\x03][c(}\]]",
    "Arrow or Feather": rb"ARROW1|FEA1",
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[^\w ,;]",
    "DuckDB": rb"(?s).{8}DUCK[^ -~]",
    "PDF": rb"%PDF-",
}
_OF_TEXT = {
    "Weka's ARFF": r"(?i)(\s*%.*\n)*\s*@relation\s",
    "JSON": r'\s*(\[\s*[{\[]|\{\s*")',
    "HTML": r"(?i)\s*<(!doctype html|html|table)\b",
    "XML": r"\s*<\?xml",
    "LIBSVM": r"[-+\d.]+( \d+:[-+\d.eE]+){2,} *\n",
    "RTF": r"\{\\rtf",
}
_SCENE = rb"II[*+]\0|MM\0[*+]|\0\0\0\x0cjP  |EHFA_HEADER_TAG"  # TIFF, JPEG 2000 and Erdas
_PACKED = {"zip", "tar", "gz", "bz2", "xz", "7z", "rar", "zst", "lz4"}
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")


def refuse_binary(start: bytes, name: str) -> None:
    """Refuse bytes of a known format. Many signatures are two letters, so what may be text is not looked up."""
    if re.match(_SCENE, start):
        raise InputError(
            f"{name} is not a table but a raster. To map a scene, run: fieldwise map SCENE LABELS --out DIR"
        )
    known = next((kind for kind, signature in _OF_STATISTICS.items() if re.match(signature, start)), None)
    if not known and _CONTROL.search(start[:4096]) and (guess := filetype.guess(start)):
        if guess.extension in _PACKED:
            raise InputError(f"{name} is not text but a {guess.extension} archive. Unpack it.")
        known = f"{guess.extension.upper()} ({guess.mime})"
    if known:
        raise InputError(f"{name} is not text but a file of {known}, which is not read. Export it as CSV or Parquet.")


def refuse_other_text(start: str, name: str) -> None:
    for kind, signature in _OF_TEXT.items():
        if re.match(signature, start):
            raise InputError(f"{name} is {kind}, which is not read. Export it as CSV, or as JSON Lines.")
