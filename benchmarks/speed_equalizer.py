"""Time decision-directed LMS against liquid-dsp and padasip, in one run on one thread.

liquid-dsp is driven by a small C program, which needs a C compiler and Debian's libliquid-dev. Its LMS is
normalised, and works in single precision. padasip is given the true symbols and its matrix of inputs for free.
A peer that is not installed is left out.
"""

import argparse
import ctypes
import shutil
import subprocess
import tempfile
import time
from functools import partial
from importlib import util
from pathlib import Path

import numpy as np

from fieldwise.signals import Equalizer, transmit
from fieldwise.signals.equalizer.levels import amplitudes, nearest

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


def ours(received, sent, taps):
    return lambda: Equalizer(LEVELS, taps, "lms").process(received).values


def liquid(library, received, sent, taps):
    samples, values = received.astype(np.float32), np.zeros(len(received), np.float32)

    def run():
        library.run(samples.ctypes, len(samples), taps, values.ctypes)
        return values[taps // 2 :]

    return run


def padasip(received, sent, taps):
    from padasip.filters import FilterLMS

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(received[:50_000], (taps // 2, 0)), taps).copy()
    wanted = amplitudes(sent[: len(windows)], LEVELS)
    return lambda: FilterLMS(taps, mu=0.01, w="zeros").run(wanted, windows)[0]


def build_liquid(folder):
    path = Path(folder, "driver.so")
    command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "-x", "c", "-", "-o", path, "-lliquid", "-lm"]
    if shutil.which("cc") and not subprocess.run(command, input=DRIVER.encode(), capture_output=True).returncode:
        return {"liquid-dsp": partial(liquid, ctypes.CDLL(str(path)))}
    return {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7, help="the best is reported (default: 7)")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time in place of wall-clock time")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    sent = np.random.default_rng(0).integers(LEVELS, size=args.symbols)
    received = transmit(sent, LEVELS, [0.1, 1, -0.2], snr_db=30, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        makers = (
            {"fieldwise": ours} | build_liquid(folder) | ({"padasip": padasip} if util.find_spec("padasip") else {})
        )
    print("taps  program     million symbols/s  fieldwise is  errors in the second half")
    for taps in (11, 31):
        runs = {name: make(received, sent, taps) for name, make in makers.items()}
        decided, rates = {name: nearest(run(), LEVELS) for name, run in runs.items()}, dict.fromkeys(runs, 0.0)
        for _ in range(args.repeats):
            for name, run in runs.items():
                start = clock()
                count = len(run())
                rates[name] = max(rates[name], count / (clock() - start) / 1e6)
        for name, rate in rates.items():
            errors = (decided[name] != sent[: len(decided[name])])[len(decided[name]) // 2 :].sum()
            print(f"{taps:4}  {name:11} {rate:17.2f} {rates['fieldwise'] / rate:12.1f}x  {errors}")


if __name__ == "__main__":
    main()
