"""Character error of the Morse decoder on recordings, and on simulated signals in white noise."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from fieldwise.signals.morse import METHODS, Operator, character_error, decode, listen, listen_to_file, sound
from fieldwise.signals.morse.simulate import NOISE_BANDWIDTH, cipher_groups

RATE = 8000


def recordings(folder):
    """Each set's name, whether its truths are only excerpts, and its pairs of truth and durations."""
    lines = (folder / "keyed" / "recordings.jsonl").read_text(encoding="utf-8").splitlines()
    yield "keyed", False, [(message["text"], message["ms"]) for message in map(json.loads, lines)]
    for name in ("noisy", "off_air"):
        rows = [line.split("\t") for line in (folder / name / "truth.tsv").read_text(encoding="utf-8").splitlines()]
        yield name, name == "off_air", [(row[1], listen_to_file(folder / name / row[0])) for row in rows]


def score_recordings(folder, show):
    print(f"{'% wrong, mean over files':26}{'hmm':>16}{'no language':>16}", *(f"{name:>15}" for name in METHODS[1:]))
    for name, anywhere, messages in recordings(folder):
        settings = [{}, {"language": False}, *({"method": method} for method in METHODS[1:])]
        errors = [
            [character_error(truth, decode(durations, **setting), anywhere) for setting in settings]
            for truth, durations in messages
        ]
        print(f"{name:26}" + "".join(f"{100 * error:16.1f}" for error in np.mean(errors, axis=0)))
        for (truth, durations), (error, *_) in zip(messages, errors, strict=True):
            if show and error:
                print(f"  {error:4.0%}  {truth}\n        {decode(durations)}")


def ebook2cw(text, wpm, snr, rng):
    """The same signal from another program's keying and through its Ogg encoder."""
    import soundfile

    with tempfile.TemporaryDirectory() as folder:
        options = ["-O", "-p", "-w", str(wpm), "-s", str(RATE), "-f", str(rng.integers(450, 950)), "-o", "clip"]
        subprocess.run(
            ["ebook2cw", *options], input=f"{text}\n", text=True, cwd=folder, capture_output=True, check=True
        )
        samples, _ = soundfile.read(next(Path(folder).glob("clip*.ogg")))
    power = np.quantile(np.abs(samples), 0.99) ** 2 / 2
    return samples + rng.normal(0, np.sqrt(power * 10 ** (-snr / 10) * RATE / 2 / NOISE_BANDWIDTH), len(samples))


def simulated(text, wpm, snr, rng):
    return sound(Operator(wpm).send(text), RATE, rng.uniform(450, 950), snr, seed=rng)


def score_noise(messages, seed):
    ratios = (0, -6, -9, -12)
    senders = [(simulated, wpm) for wpm in (5, 20, 50)] + ([(ebook2cw, 20)] if shutil.which("ebook2cw") else [])
    print(f"{'% wrong, random groups':26}" + "".join(f"{f'{snr} dB':>8}" for snr in ratios))
    rng = np.random.default_rng(seed)
    for send, wpm in senders:
        row = f"{f'{send.__name__}, {wpm} wpm':26}"
        for snr in ratios:
            texts = [cipher_groups(2 if wpm < 10 else 6, rng) for _ in range(messages)]
            errors = [character_error(text, decode(listen(send(text, wpm, snr, rng), RATE))) for text in texts]
            row += f"{100 * np.mean(errors):8.1f}"
        print(row, flush=True)
    noise = "".join(decode(listen(rng.normal(size=60 * RATE), RATE)) for _ in range(messages))
    print(f"Characters read into {messages} minutes of pure noise: {len(noise)}")
    audio = simulated(cipher_groups(100, rng), 20, 0, rng)
    start = time.process_time()
    decode(listen(audio, RATE))
    print(
        f"Seconds of audio for each second of processor time: {len(audio) / RATE / (time.process_time() - start):.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds keyed/, noisy/ and off_air/")
    parser.add_argument("--messages", type=int, default=10, help="simulated messages for each figure; 0 for none")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--show", action="store_true", help="print each recording that was misread")
    arguments = parser.parse_args()
    if arguments.folder:
        score_recordings(arguments.folder, arguments.show)
    if arguments.messages:
        score_noise(arguments.messages, arguments.seed)


if __name__ == "__main__":
    main()
