"""Gold's MAUDE on 53 simulated Morse operators, against fixed thresholds and a hidden Markov model.

Gold's recordings are not available, so the published figures give the scale only: they cannot be recomputed.
The numbers of operators, messages and characters are his. Half the messages are English and half are cipher groups.
"""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from fieldwise.core.arrays import Array
from fieldwise.signals.morse import Operator, character_error, decode
from fieldwise.signals.morse.simulate import cipher_groups
from fieldwise.studies import Comparison, Study
from fieldwise.studies._trials import run_trials

OPERATORS, MESSAGES, CHARACTERS = 53, 184, 245
POOR = 0.06
NAMES = {
    "fixed": "fixed thresholds",
    "maude": "MAUDE",
    "maude-variance": "MAUDE with variances",
    "hmm": "hidden Markov model",
}

# Written for this study, so the language model has not seen it.
_PROSE = """
    The supply boat left the harbour at six with flour, lamp oil and the mail for the outer islands. By noon the wind
    had backed to the south and the glass was falling fast, so the master chose to shelter behind the long reef until
    morning. Please tell the keeper that his spare pump is on board, and ask whether the landing stage was mended after
    the last gale. We have two passengers, a nurse and a surveyor, who will need beds for three nights. The road over
    the pass is closed by snow above the second bridge. A plough will start from the valley at dawn, and drivers should
    wait at the inn for further word. Our aerial came down on Sunday, but we have rigged a wire from the barn to an old
    pine, and it seems to work quite well. If you cannot hear us tomorrow, try again on the lower band an hour after
    sunset. Nobody here is ill, the stores will last five weeks, and the children send their thanks for the books.
"""


def run(quick: bool = False, seed: int = 0) -> Study:
    n_operators, n_messages, length = (4, 4, 80) if quick else (OPERATORS, MESSAGES, CHARACTERS)
    rng = np.random.default_rng(seed)
    operators = [Operator.draw(rng) for _ in range(n_operators)]
    senders, is_english = np.arange(n_messages) % n_operators, np.arange(n_messages) % 2 == 0
    messages = []
    for sender, in_english in zip(senders, is_english, strict=True):
        text = _english(length, rng) if in_english else cipher_groups(length // 5, rng)
        messages.append((text, operators[sender].send(text, rng)))
    errors = np.array(run_trials(_errors, messages, quick))

    table = []
    for (method, name), column in zip(NAMES.items(), errors.T, strict=True):
        published, note = (0.16, "published: real operators") if method == "maude" else (None, "")
        table += [
            Comparison(f"{name}: character error, English", None, column[is_english].mean()),
            Comparison(f"{name}: character error, cipher", None, column[~is_english].mean()),
            Comparison(f"{name}: share of messages over 6% wrong", published, (column > POOR).mean(), note),
        ]
    _, plain, adaptive, _ = errors.mean(axis=0) + 1e-12
    note = "published: a simulation, counting only the errors that variances bear on"
    table.append(Comparison("MAUDE's errors over those with variances", 3.0, plain / adaptive, note))
    return Study(_figure(np.array([errors[senders == each].mean(axis=0) for each in range(n_operators)])), table)


def _errors(text: str, durations: Array) -> list[float]:
    return [character_error(text, decode(durations, method)) for method in NAMES]


def _english(length: int, rng: np.random.Generator) -> str:
    words = _PROSE.split()
    return textwrap.wrap(" ".join(np.roll(words, rng.integers(len(words)))), round(1.23 * length))[0]


def _figure(errors: Array) -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    ranked = 100 * errors[np.argsort(errors[:, 1])]
    for name, column, marker in zip(NAMES.values(), ranked.T, "xs^o", strict=True):
        axes.plot(np.arange(1, len(ranked) + 1), column, marker, markersize=4, label=f"{name} ({column.mean():.1f}%)")
    axes.set_yscale("symlog", linthresh=1)
    ticks = [0, 0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_yticks(ticks, labels=[f"{tick:g}" for tick in ticks])
    axes.set(xlabel="operator, in the order of MAUDE's error", ylabel="characters wrong (%)", ylim=(-0.08, 110))
    axes.set_title(f"Reading {len(ranked)} simulated operators")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
