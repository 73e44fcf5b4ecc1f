"""Measure the share of letters that `decipher` gets wrong, beside subbreaker where it is installed.

Give texts that the English model was neither counted from nor tuned on, such as Ambrose Bierce's The Devil's
Dictionary (Debian's dict-devil) and Newton's Opticks (in golang-1.19-src).
"""

import argparse
import random
import time
from importlib import resources, util
from pathlib import Path

import numpy as np

from fieldwise.signals import decipher, english
from fieldwise.signals.language import LATIN
from fieldwise.tables import read_text


def passages(texts, length, count, spaces, rng):
    """Passages of exactly `length` letters that start at a word, from each text in turn."""
    for number in range(count):
        text = texts[number % len(texts)]
        rest = text[text.index(" ", rng.integers(len(text) - 4 * length)) + 1 :][: 3 * length]
        letters = np.flatnonzero(np.array(list(rest)) != " ")
        passage = rest[: letters[length - 1] + 1]
        yield passage if spaces else passage.replace(" ", "")


def subbreaker(restarts):
    from subbreaker.breaker import Breaker

    with (resources.files("subbreaker") / "quadgram" / "EN.json").open() as file:
        breaker = Breaker(file)
    random.seed(0)
    return lambda text: breaker.break_cipher(text, max_rounds=restarts, consolidate=30).plaintext


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--lengths", nargs="+", type=int, default=[32, 64, 128, 256])
    parser.add_argument("--count", type=int, default=50, help="passages of each length (default: 50)")
    parser.add_argument("--peer-lengths", nargs="*", type=int, default=[64, 128], help="where to run subbreaker")
    args = parser.parse_args()
    texts = [english().decode(english().encode(read_text(path))) for path in args.texts]
    ours = {"fieldwise": lambda text: decipher(text).text}
    peer = {"subbreaker": subbreaker(100)} if util.find_spec("subbreaker") else {}
    decipher("compile before timing")
    print("spaces letters solver      wrong  median  CPU s")
    for spaces in (True, False):
        for length in args.lengths:
            rng = np.random.default_rng(length)
            plain = list(passages(texts, length, args.count, spaces, rng))
            secret = [text.translate(str.maketrans(LATIN, "".join(rng.permutation(list(LATIN))))) for text in plain]
            for name, solve in (ours | (peer if length in args.peer_lengths and not spaces else {})).items():
                start = time.process_time()
                wrong = [sum(map(str.__ne__, solve(c), p)) / length for c, p in zip(secret, plain, strict=True)]
                seconds = (time.process_time() - start) / args.count
                row = f"{np.mean(wrong):6.1%} {np.median(wrong):7.1%} {seconds:6.2f}"
                print(f"{'yes' if spaces else 'no':6} {length:7} {name:10} {row}", flush=True)


if __name__ == "__main__":
    main()
