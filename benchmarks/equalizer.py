"""Carry 16 levels over backplanes and telephone lines, recover from errors, and follow a drifting channel."""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from fieldwise.signals import Equalizer, line_response, peak_distortion, transmit

LEVELS, TAPS = 16, 31
RULES = ("lucky", "lms", "rls")
LINES = (("AD1", "EDD1"), ("AD7", "EDD2"), ("AD9", "EDD3"))


def read_channels(path):
    """The backplanes, and lines made from V.56bis's tables of loss and delay."""
    data = json.loads(path.read_text(encoding="utf-8"))
    backplanes = {name: np.array(each["taps"]) for name, each in data["channels"].items() if name.endswith("GBd")}
    loss, delay = (
        dict(zip(table["columns"], np.array(table["rows"]).T, strict=True))
        for table in map(data["telephone_tables"].get, ("v56bis_attenuation_db", "v56bis_envelope_delay_ms"))
    )
    return backplanes, {f"V.56bis {a} {e}": line_response(loss["Hz"], loss[a], delay[e]) for a, e in LINES}


def preset(response, rule, snr_db):
    """An equalizer set from 100 test pulses that are as noisy as the data."""
    noise = np.linalg.norm(response) * np.sqrt(17 / 45) * 10 ** (-snr_db / 20)
    return Equalizer(LEVELS, TAPS, rule).preset(np.random.default_rng(1).normal(response, noise, (100, len(response))))


def wrong(equalizer, received, sent):
    return equalizer.process(received, final=True).symbols != sent


def spoiled(taps, received, sent, share):
    """Taps pushed in a random direction until they get this share of the symbols wrong."""
    push = np.random.default_rng(2).normal(0, np.abs(taps).max(), len(taps))

    def excess(size):
        frozen = Equalizer(LEVELS, TAPS, "fixed").set_taps(taps + size * push)
        return wrong(frozen, received[:20_000], sent[:20_000]).mean() - share

    return taps + brentq(excess, 0, 1, xtol=1e-6) * push


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channels", type=Path, help="channels.json")
    parser.add_argument("--symbols", type=int, default=200_000)
    parser.add_argument("--snr", type=float, default=40, help="in dB (default: 40)")
    args = parser.parse_args()
    backplanes, lines = read_channels(args.channels)
    sent = np.random.default_rng(0).integers(LEVELS, size=args.symbols)

    print(f"Errors in {args.symbols:,} symbols, by {', '.join(RULES)}; the last error after a start with 10% wrong")
    for name, response in (backplanes | lines).items():
        received = transmit(sent, LEVELS, response, snr_db=args.snr, random_state=0)
        bare = wrong(Equalizer(LEVELS, 1, "fixed").preset(response), received, sent).mean()
        errors = [int(wrong(preset(response, rule, args.snr), received, sent).sum()) for rule in RULES]
        blind = wrong(Equalizer(LEVELS, TAPS).acquire(received), received, sent).sum()
        taps = spoiled(preset(response, "fixed", args.snr).taps, received, sent, 0.1)
        recovered = (wrong(Equalizer(LEVELS, TAPS, rule).set_taps(taps), received, sent) for rule in RULES)
        last = [int(np.flatnonzero(each).max(initial=0)) for each in recovered]
        print(
            f"{name:31} distortion {peak_distortion(response):.2f}  unequalized {bare:4.0%}  "
            f"preset {errors}  blind {blind}  last error {last}"
        )

    print(f"\nErrors while one backplane drifts into the next, by fixed, {', '.join(RULES)}")
    names = list(backplanes)
    for first, second in zip(names, np.roll(names, -1), strict=True):
        start = backplanes[first]
        received = transmit(sent, LEVELS, start, drift_to=backplanes[second], snr_db=args.snr, random_state=0)
        errors = [int(wrong(preset(start, rule, args.snr), received, sent).sum()) for rule in ("fixed", *RULES)]
        print(f"{first:31} to {second:31} {errors}")


if __name__ == "__main__":
    main()
