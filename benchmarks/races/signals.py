"""Morse, ciphers, fonts and the equalizer.

liquid-dsp is driven by a small C program, which needs a C compiler and Debian's libliquid-dev. Its LMS is
normalised, and works in single precision.
"""

import ctypes
import string
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fieldwise import signals
from races.bench import RELEASE, Bench, Race
from races.inputs import prose

LEVELS, RATE = 4, 8000
DRIVER = """
#include <math.h>
#include <liquid/liquid.h>
void run(float *samples, int count, int n, float *values) {
    float taps[n];
    for (int i = 0; i < n; i++) taps[i] = i == n / 2;
    eqlms_rrrf equalizer = eqlms_rrrf_create(taps, n);
    eqlms_rrrf_set_bw(equalizer, 0.05f);
    for (int t = 0; t < count; t++) {
        eqlms_rrrf_push(equalizer, samples[t]);
        eqlms_rrrf_execute(equalizer, values + t);
        float symbol = rintf(values[t] * 1.5f + 1.5f);
        symbol = symbol < 0 ? 0 : symbol > 3 ? 3 : symbol;
        eqlms_rrrf_step(equalizer, symbol / 1.5f - 1, values[t]);
    }
    eqlms_rrrf_destroy(equalizer);
}
"""


def races(bench: Bench) -> Iterator[Race]:
    yield from tools(bench, 300, 20_000, 11)
    yield from (replace(race, warm=False) for race in tools(bench, bench.scaled(1000), bench.scaled(1_000_000), 31))


def tools(bench: Bench, n_letters: int, n_symbols: int, taps: int) -> Iterator[Race]:
    seed, letters, symbols = bench.seed, f"{n_letters:,} letters", f"{n_symbols:,} symbols"
    for name, size, file in [
        ("morse", f"{letters}, audio", lambda: recording(bench, n_letters)),
        ("decipher", letters, lambda: written(bench.folder / "cipher.txt", enciphered(n_letters, seed))),
        ("equalize", symbols, lambda: samples(bench, n_symbols)),
    ]:
        ours, theirs = (bench.command(lambda n=name, f=file: [n, f()], release=old) for old in (False, True))
        yield Race(f"`{name}`", size, ours, RELEASE, theirs)
    for name, size, work, given in [
        ("morse.listen", letters, lambda x: signals.morse.listen(x, RATE), lambda: (audio(n_letters, seed),)),
        ("morse.decode", letters, lambda x: signals.morse.decode(x), lambda: (keyed(n_letters, seed),)),
        ("decipher", letters, lambda x: signals.decipher(x), lambda: (enciphered(n_letters, seed),)),
        ("FontReader.read", letters, lambda reader, x: reader.read(x), lambda: (reader(), page(n_letters, seed))),
        ("read_unlabelled", letters, lambda x: signals.read_unlabelled(x), lambda: (page(n_letters, seed),)),
        ("count_levels", symbols, lambda x: signals.count_levels(x), lambda: (received(n_symbols, seed),)),
    ]:
        ours = bench.call(work, given)
        yield Race(f"`signals.{name}`", size, ours, RELEASE, bench.in_release(ours))
    ours = bench.call(lambda x: signals.Equalizer(LEVELS, taps).process(x), lambda: (received(n_symbols, seed),))
    theirs = bench.call(
        lambda library, x, values: library.run(x.ctypes, len(x), taps, values.ctypes),
        lambda: (liquid(bench), received(n_symbols, seed).astype("f4"), np.zeros(n_symbols, "f4")),
    )
    yield Race(f"`Equalizer.process`, {taps} taps", symbols, ours, "liquid-dsp", theirs, needs="liquid")


def message(n_letters: int, seed: int) -> str:
    text = "".join(letter for letter in " ".join(prose().values()).lower() if letter in string.ascii_lowercase + " ")
    return text[np.random.default_rng(seed).integers(len(text) - n_letters) :][:n_letters].strip()


@cache
def keyed(n_letters: int, seed: int) -> np.ndarray:
    return signals.morse.Operator.draw(seed).send(message(n_letters, seed), seed)


@cache
def audio(n_letters: int, seed: int) -> np.ndarray:
    return signals.morse.sound(keyed(n_letters, seed), rate=RATE, snr=3, seed=seed)


@cache
def recording(bench: Bench, n_letters: int) -> Path:
    import soundfile

    sound = audio(n_letters, bench.seed)
    soundfile.write(path := bench.folder / f"morse-{n_letters}.wav", sound / np.abs(sound).max(), RATE)
    return path


@cache
def enciphered(n_letters: int, seed: int) -> str:
    key = "".join(np.random.default_rng(seed).permutation(list(string.ascii_lowercase)))
    return message(n_letters, seed).translate(str.maketrans(string.ascii_lowercase, key))


@cache
def reader():
    return signals.FontReader().fit_typefaces(signals.find_typefaces()[:-1])


@cache
def page(n_letters: int, seed: int) -> np.ndarray:
    return signals.print_glyphs(signals.find_typefaces()[-1], message(n_letters, seed), random_state=seed)


@cache
def received(n_symbols: int, seed: int) -> np.ndarray:
    sent = np.random.default_rng(seed).integers(LEVELS, size=n_symbols)
    return signals.transmit(sent, LEVELS, [0.1, 1, -0.2], snr_db=30, random_state=seed)


@cache
def samples(bench: Bench, n_symbols: int) -> Path:
    lines = map(str, received(n_symbols, bench.seed).round(5).tolist())
    return written(bench.folder / f"samples-{n_symbols}.txt", "\n".join(lines))


def written(path: Path, text: str) -> Path:
    path.write_text(text + "\n")
    return path


@cache
def liquid(bench: Bench) -> ctypes.CDLL:
    path = bench.folder / "driver.so"
    command = ["cc", "-w", "-O3", "-march=native", "-shared", "-fPIC", "-x", "c", "-", "-o", path, "-lliquid", "-lm"]
    subprocess.run(command, input=DRIVER.encode(), check=True)
    return ctypes.CDLL(str(path))
