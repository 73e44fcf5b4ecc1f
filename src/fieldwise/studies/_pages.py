"""Pages of English for the studies of glyphs."""

from pathlib import Path

import numpy as np

from fieldwise.errors import InputError
from fieldwise.signals import english
from fieldwise.tables import read_text

# From chapter 14 of Mark Twain's The Adventures of Tom Sawyer (1876), which the English model was not counted from.
PASSAGE = """
When Tom awoke in the morning, he wondered where he was. He sat up and rubbed his eyes and looked around. Then he
comprehended. It was the cool gray dawn, and there was a delicious sense of repose and peace in the deep pervading
calm and silence of the woods. Not a leaf stirred; not a sound obtruded upon great Nature's meditation. Beaded
dewdrops stood upon the leaves and grasses. A white layer of ashes covered the fire, and a thin blue breath of smoke
rose straight into the air. Joe and Huck still slept. Now, far away in the woods a bird called; another answered;
presently the hammering of a woodpecker was heard. Gradually the cool dim gray of the morning whitened, and as
gradually sounds multiplied and life manifested itself. The marvel of Nature shaking off sleep and going to work
unfolded itself to the musing boy. A little green worm came crawling over a dewy leaf, lifting two-thirds of his
body into the air from time to time and "sniffing around," then proceeding again--for he was measuring, Tom said;
and when the worm approached him, of its own accord, he sat as still as a stone, with his hopes rising and falling,
by turns, as the creature still came toward him or seemed inclined to go elsewhere; and when at last it considered a
painful moment with its curved body in the air and then came decisively down upon Tom's leg and began a journey over
him, his whole heart was glad--for that meant that he was going to have a new suit of clothes--without the shadow of
a doubt a gaudy piratical uniform. Now a procession of ants appeared, from nowhere in particular, and went about
their labors; one struggled manfully by with a dead spider five times as big as itself in its arms, and lugged it
straight up a tree-trunk. A brown spotted lady-bug climbed the dizzy height of a grass blade, and Tom bent down
close to it and said, "Lady-bug, lady-bug, fly away home, your house is on fire, your children's alone," and she
took wing and went off to see about it --which did not surprise the boy, for he knew of old that this insect was
credulous about conflagrations, and he had practised upon its simplicity more than once. A tumblebug came next,
heaving sturdily at its ball, and Tom touched the creature, to see it shut its legs against its body and pretend to
be dead.
"""


def pages(source: Path | None, count: int, length: int) -> list[str]:
    """Pages of `length` letters and spaces from places spread evenly over a text, by default `PASSAGE`."""
    text = english().decode(english().encode(PASSAGE if source is None else read_text(source)))
    if len(text) < length:
        raise InputError(f"The text has {len(text):,} letters and spaces, but a page takes {length:,}.")
    starts = np.linspace(0, len(text) - length, count + 2)[1:-1].astype(int)
    return [text[text.rfind(" ", 0, start) + 1 :][:length].strip() for start in starts]


def letter_error(read: str, true: str) -> float:
    """The share of letters that were misread. Spaces do not count."""
    return float(np.mean([a != b for a, b in zip(read, true, strict=True) if b != " "]))
