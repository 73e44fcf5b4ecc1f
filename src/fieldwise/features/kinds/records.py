"""The class that each record of a column's kind becomes, for the file format."""

from typing import Any

from fieldwise.features.encoders.ngrams import Ngrams
from fieldwise.features.encoders.sentences import SentenceEncoder
from fieldwise.features.encoders.vision import ImageEncoder
from fieldwise.features.kinds.choice import KINDS
from fieldwise.features.kinds.guess import Confidence, Guess
from fieldwise.features.kinds.raw_text import RawText
from fieldwise.features.kinds.sparse_rows import Folding, SparseRows
from fieldwise.features.kinds.text import Text

KIND_RECORDS: dict[str, Any] = {
    **{name: kind for name, kind in KINDS.items() if kind is not Text},
    "free-text": Text,  # the schema has a scalar that is called text
    "guess": Guess,
    "confidence": Confidence,
    "raw-text": RawText,
    "sparse-row": SparseRows,
    "ngrams": Ngrams,
    "sentence-encoder": SentenceEncoder,
    "image-encoder": ImageEncoder,
    "folding": Folding,
}
