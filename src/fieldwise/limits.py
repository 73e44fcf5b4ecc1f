"""Sizes beyond which input is refused at once, before it can exhaust time or memory."""

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_CELL_CHARACTERS = 100_000
MAX_ARCHIVE_BYTES = 2 * 2**30
