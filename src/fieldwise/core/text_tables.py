"""Tables as plain text."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """A line for each row. The columns are set right, as figures are, but for those at the positions in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if place in left else str.rjust for place in range(len(widths))]
    return ["  ".join(pads[j](cell, widths[j]) for j, cell in enumerate(row)).rstrip() for row in rows]
