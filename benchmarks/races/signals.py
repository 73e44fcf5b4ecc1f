"""The equalizer, beside liquid-dsp.

liquid-dsp is driven by a small C program, which needs a C compiler and Debian's libliquid-dev. Its LMS is
normalised, and works in single precision.
"""

import ctypes
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from fieldwise import signals
from races.bench import Bench, Race

LEVELS = 4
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
    yield from tools(bench, 20_000, 11)
    yield from (replace(race, warm=False) for race in tools(bench, bench.scaled(1_000_000), 31))


def tools(bench: Bench, n_symbols: int, taps: int) -> Iterator[Race]:
    seed, symbols = bench.seed, f"{n_symbols:,} symbols"
    ours = bench.call(lambda x: signals.Equalizer(LEVELS, taps).process(x), lambda: (received(n_symbols, seed),))
    theirs = bench.call(
        lambda library, x, values: library.run(x.ctypes, len(x), taps, values.ctypes),
        lambda: (liquid(bench), received(n_symbols, seed).astype("f4"), np.zeros(n_symbols, "f4")),
    )
    yield Race(f"`Equalizer.process`, {taps} taps", symbols, ours, "liquid-dsp", theirs, needs="liquid")


@cache
def received(n_symbols: int, seed: int) -> np.ndarray:
    sent = np.random.default_rng(seed).integers(LEVELS, size=n_symbols)
    return signals.transmit(sent, LEVELS, [0.1, 1, -0.2], snr_db=30, random_state=seed)


@cache
def liquid(bench: Bench) -> ctypes.CDLL:
    path = bench.folder / "driver.so"
    command = ["cc", "-w", "-O3", "-march=native", "-shared", "-fPIC", "-x", "c", "-", "-o", path, "-lliquid", "-lm"]
    subprocess.run(command, input=DRIVER.encode(), check=True)
    return ctypes.CDLL(str(path))
