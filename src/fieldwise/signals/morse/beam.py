"""The default decoder: a beam search through a hidden Markov model of the operator and the text.

Each path through the durations has its own place in the Morse tree, its own language context and its own estimate
of the operator's fist. So a reading is judged by the speed and habits that it implies itself, and an early guess
that later proves wrong loses to a path that guessed otherwise.
"""

from typing import Any, cast

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel
from fieldwise.signals.language import Language
from fieldwise.signals.morse.code import (
    CODES,
    DASH,
    DOT,
    GAP,
    IGNORED,
    LETTER_GAP,
    LOST_FIRST,
    LOST_INSIDE,
    LOST_LAST,
    PAUSE,
    WORD_GAP,
)
from fieldwise.signals.morse.context import FIRST_SPACE, N_KINDS, SYMBOLS, context_of
from fieldwise.signals.morse.fist import STYLES, change_speed, log_density, observe

_PATHS, _PATHS_OF_A_STYLE = 200, 90
_WIDTH = 24.0  # a path this far below the best, in log probability, is dropped
_LAG = 256  # a duration's role is settled once this many later ones have been seen
_TYPICAL_LOG_UNIT, _UNIT_SPREAD, _JUMP_SPREAD = np.log(75.0), 0.7, 0.4
_FAULT_MEMORY = 200.0
_LEAST_GLITCHES = 1e-3
_LOG_PAUSE, _LOG_CARRIER, _LOG_STRAY = -4.0, -11.0, -4.0
_LOG_HANDOVER, _LOG_HANDOVER_AT_PAUSE = -12.0, -8.0
_LEADERS = 3  # only the best paths are worth handing over from
_CLOSING_PAUSE = 1e12

# What happens to the fist after a space. A change of 0 or more hands over to an operator of that style.
_STEADY, _JUMP = -2, -1

# A node of the Morse tree is its pattern in binary after a leading 1. Node 0 is any pattern that is too long.
_ROOT, _N_NODES = cast(int, np.int64(1)), 1024
_SYMBOL_AT = np.full(_N_NODES, len(SYMBOLS) - 1)
_SYMBOL_AT[[int("1" + code.replace(".", "0").replace("-", "1"), 2) for code in CODES.values()]] = range(len(CODES))

_STEP = np.dtype(
    [
        ("score", "f8"),
        ("value", "f8"),  # the log duration that was read, glitches included
        ("history", "i8"),  # the last few roles and changes: paths that agree on them are merged
        ("parent", "i8"),
        ("role", "i8"),
        ("node", "i8"),
        ("state", "i8"),  # of the language context
        ("style", "i8"),
        ("change", "i8"),
        ("skip", "i8"),  # how many of the next durations this step has read already
    ]
)


def likeliest_roles(durations: Array, language: Language | None) -> Array:
    """The role of each duration on the best path."""
    log_probs, following = context_of(language)
    paths = np.zeros((2, _PATHS), dtype=_STEP)
    fists = np.zeros((2, _PATHS), dtype=STYLES.dtype)
    steps = np.zeros(64 * _PATHS, dtype=_STEP)
    n_paths = 0
    for style, fist in enumerate(STYLES):
        for kind in range(1 if language is None else N_KINDS):
            state = following[0, FIRST_SPACE + kind]
            paths[0, n_paths] = (fist["log_prior"], 0, 0, 0, PAUSE, _ROOT, state, style, _STEADY, 0)
            fists[0, n_paths] = fist
            fists["means"][0, n_paths] += _TYPICAL_LOG_UNIT
            fists["covariance"][0, n_paths] += _UNIT_SPREAD**2
            n_paths += 1

    durations = np.r_[durations, _CLOSING_PAUSE]
    roles = np.empty(len(durations), dtype=np.intp)
    trail = np.zeros((2 * _LAG, _PATHS, 2), dtype=np.int16)
    for at in range(len(durations)):
        old, new = at % 2, 1 - at % 2
        n_steps = _extend(durations, at, paths[old, :n_paths], fists[old], STYLES, log_probs, following, steps)
        scores = steps["score"][:n_steps].copy()
        near = np.flatnonzero(scores >= scores.max() - _WIDTH)
        order = near[np.argsort(-scores[near], kind="stable")]
        n_paths = _select(steps, order, fists[old], STYLES, paths[new], fists[new], trail[at % len(trail)])
        if (at + 1) % _LAG == 0 or at + 1 == len(durations):
            _trace(trail, at, roles)
    return roles[:-1]


def _trace(trail: Array, last: int, roles: Array) -> None:
    """Write the best path's roles, as far back as the trail goes."""
    path = 0
    for at in range(last, max(last - len(trail), -1), -1):
        path, roles[at] = trail[at % len(trail), path]


@kernel
def _extend(
    durations: Array,
    at: int,
    paths: Array,
    fists: Array,
    styles: Array,
    log_probs: Array,
    following: Array,
    steps: Array,
) -> int:
    """Fill `steps` with every way in which the paths can read the duration `at`, and count them."""
    n: Any = np.int64(0)
    for parent in range(len(paths)):
        if n + 256 > len(steps):
            break
        path, fist = paths[parent], fists[parent]
        path.parent, path.change = parent, _STEADY
        if path.skip > 0:
            n = _add(steps, n, path, IGNORED, path.node, path.state, 0.0)
            steps[n - 1].skip -= 1
            continue
        total, cost = durations[at], _disorder(fist)
        # A duration may be broken by up to two glitches: dropouts in a mark, or blips in a space.
        for end in range(at, min(at + 5, len(durations)), 2):
            if end > at:
                glitch = np.log(durations[end - 1]) - min(fist.means[DOT], fist.means[GAP])
                if glitch > -0.3:
                    break
                whole = total + durations[end - 1] + durations[end]
                cost += np.log(max(fist.faults, _LEAST_GLITCHES) * min(total, durations[end]) / whole)
                cost += log_density(max(glitch + 1.2, 0.0), 0.1) - 1.5
                total = whole
            first, path.value = n, np.log(total)
            if at % 2 == 0:
                n = _read_mark(steps, n, path, fist)
            else:
                n = _read_space(steps, n, path, fist, log_probs, following)
            for step in steps[first:n]:
                step.score += cost
                step.skip = end - at
            if at % 2 == 1 and end == at:
                n = _add_jumps(steps, first, n, fist)
                if parent < _LEADERS:
                    n = _add_handovers(steps, n, path, fist, styles, log_probs, following)
    return n


@kernel
def _disorder(fist: Any) -> float:
    """A penalty on a fist whose short and long roles are too alike to be Morse."""
    means = fist.means
    marks, spaces, words = means[DASH] - means[DOT], means[LETTER_GAP] - means[GAP], means[WORD_GAP] - means[LETTER_GAP]
    return 3 * (min(marks - 0.6, 0.0) + min(spaces - 0.45, 0.0) + min(words - 0.35, 0.0))


@kernel
def _fit(fist: Any, role: int, value: float) -> float:
    return log_density(value - fist.means[role], fist.covariance[role, role] + fist.scatter[role])


@kernel
def _add(steps: Array, n: int, path: Any, role: int, node: int, state: int, gain: float) -> int:
    steps[n] = path
    step = steps[n]
    step.role, step.node, step.state = role, node, state
    step.score += gain
    return n + 1


@kernel
def _child(node: int, mark: int) -> int:
    return 2 * node + mark if 0 < node < _N_NODES // 2 else 0


@kernel
def _read_mark(steps: Array, n: int, path: Any, fist: Any) -> int:
    value, node, state = path.value, path.node, path.state
    margin = 2 * np.sqrt(fist.covariance[DOT, DOT])
    unlisted = -1.0 if node == 0 else 0.0
    if value < fist.means[DASH] + margin:
        fit = _fit(fist, DOT, value) + unlisted
        n = _add(steps, n, path, DOT, _child(node, DOT), state, fit)
        if node > 3 and node % 4 == 0:  # one dot too many in a run of them
            n = _add(steps, n, path, IGNORED, node, state, fit + np.log(fist.faults))
    if value > fist.means[DOT] - margin:
        n = _add(steps, n, path, DASH, _child(node, DASH), state, _fit(fist, DASH, value) + unlisted)
    is_click, is_tuning = value < fist.means[DOT] - 1.0 - margin / 4, value > fist.means[DASH] + 1.0
    if node == _ROOT and (is_click or is_tuning):
        n = _add(steps, n, path, IGNORED, node, state, _LOG_CARRIER)
    return n


@kernel
def _read_space(steps: Array, n: int, path: Any, fist: Any, log_probs: Array, following: Array) -> int:
    value, node, state, means = path.value, path.node, path.state, fist.means
    if node == _ROOT:
        return _add(steps, n, path, IGNORED, node, state, _LOG_STRAY)
    symbol = _SYMBOL_AT[node]
    letter, after = log_probs[state, symbol], following[state, symbol]
    margin = 2 * np.sqrt(fist.covariance[LETTER_GAP, LETTER_GAP])
    if value < means[LETTER_GAP] + margin:
        n = _add(steps, n, path, GAP, node, state, _fit(fist, GAP, value))
    if means[GAP] - margin < value < means[WORD_GAP] + margin:
        n = _add(steps, n, path, LETTER_GAP, _ROOT, after, letter + _fit(fist, LETTER_GAP, value))
    if value > means[LETTER_GAP] - margin:
        role, fit = WORD_GAP, _fit(fist, WORD_GAP, value)
        if value > means[WORD_GAP] and fit < _LOG_PAUSE:
            role, fit = PAUSE, _LOG_PAUSE
        for space in range(FIRST_SPACE, FIRST_SPACE + N_KINDS):
            n = _add(steps, n, path, role, _ROOT, following[after, space], letter + fit + log_probs[after, space])
    if means[GAP] + 0.5 < value < means[WORD_GAP]:
        lost, longer = np.exp(means[DOT]) + np.exp(means[GAP]), _child(node, DOT)
        slip, variance = np.log(fist.faults) - 1.0, fist.scatter[GAP]
        fit = slip + log_density(value - np.log(lost + np.exp(means[GAP])), variance)
        n = _add(steps, n, path, LOST_INSIDE, longer, state, fit)
        fit = slip + log_density(value - np.log(lost + np.exp(means[LETTER_GAP])), variance)
        n = _add(steps, n, path, LOST_FIRST, _child(_ROOT, DOT), after, fit + letter)
        symbol = _SYMBOL_AT[longer]
        n = _add(steps, n, path, LOST_LAST, _ROOT, following[state, symbol], fit + log_probs[state, symbol])
    return n


@kernel
def _add_jumps(steps: Array, first: int, n: int, fist: Any) -> int:
    """After any letter the speed may jump."""
    for step in steps[first:n]:
        if LETTER_GAP <= step.role <= PAUSE:
            n = _add(steps, n, step, step.role, step.node, step.state, fist.log_jump)
            steps[n - 1].change = _JUMP
    return n


@kernel
def _add_handovers(
    steps: Array, n: int, path: Any, fist: Any, styles: Array, log_probs: Array, following: Array
) -> int:
    """Another operator may take over in any space, so a fist that was learnt from interference can be given up."""
    gain = _LOG_HANDOVER_AT_PAUSE if path.value > fist.means[WORD_GAP] else _LOG_HANDOVER
    if path.node != _ROOT:
        gain += log_probs[path.state, _SYMBOL_AT[path.node]]
    for style in range(len(styles)):
        for space in range(FIRST_SPACE, FIRST_SPACE + N_KINDS):
            n = _add(steps, n, path, PAUSE, _ROOT, following[0, space], gain + styles[style].log_prior)
            steps[n - 1].change = steps[n - 1].style = style
    return n


@kernel
def _select(
    steps: Array, order: Array, old_fists: Array, styles: Array, paths: Array, fists: Array, trail: Array
) -> int:
    """Keep the best distinct steps as the new paths, teach each one's fist, and count them."""
    keys = np.empty(len(paths), dtype=np.int64)
    taken = np.zeros(len(styles), dtype=np.int64)
    n, best = 0, steps[order[0]].score
    for index in order:
        step = steps[index]
        if n == len(paths):
            break
        if taken[step.style] == _PATHS_OF_A_STYLE:
            continue
        step.history = (step.history * 32 + 2 * step.role + (step.change == _JUMP)) % 2**35 if step.change < 0 else 0
        keys[n] = (((step.history * 8191 + step.state) * _N_NODES + step.node) * 5 + step.skip) * 4 + step.style
        equals = 0
        for other in range(n):
            equals += keys[other] == keys[n]
        if equals:
            continue
        paths[n], fists[n] = step, old_fists[step.parent]
        paths[n].score -= best
        trail[n, 0], trail[n, 1] = step.parent, step.role
        fist = fists[n]
        if step.role <= WORD_GAP:
            observe(fist, step.role, step.value)
        fist.faults += (0.5 * (step.role > PAUSE) - fist.faults) / _FAULT_MEMORY
        fist.faults = max(fist.faults, 0.1 * styles[step.style].faults)
        if step.change == _JUMP:
            change_speed(fist, 0.0, _JUMP_SPREAD)
        elif step.change >= 0:
            unit = 0.25 * (fist.means[DOT] + fist.means[GAP]) + 0.5 * _TYPICAL_LOG_UNIT
            fists[n] = styles[step.change]
            change_speed(fists[n], unit, _UNIT_SPREAD)
        taken[step.style] += 1
        n += 1
    return n
