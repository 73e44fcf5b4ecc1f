"""Cut a noisy tone into marks and spaces: Viterbi's algorithm over whole segments, with the speed as hidden state.

A mark is judged by the sum of the signal over its whole length, which is the matched filter for it. No threshold is
ever applied to the envelope, so a signal can be read that is invisible frame by frame.
"""

from typing import NamedTuple

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel

NEVER = -1e9
LOG_WAKE = -13.0  # the log probability that a transmission begins at a given frame


class Channel(NamedTuple):
    """The tone frame by frame, with what is known of the path it came over."""

    signal: Array
    noise: Array  # the variance of one frame
    level: Array  # the amplitude that a mark would have here
    level_variance: Array  # the variance of a mark's complex amplitude about that level

    def running_sums(self) -> tuple[Array, Array]:
        """The sums, up to each frame, of the signal over the noise and of one over the noise."""
        return np.r_[0, np.cumsum(self.signal / self.noise)], np.r_[0, np.cumsum(1 / self.noise)]


class Timing(NamedTuple):
    """The log probability of a mark and of a space: one row for each of `lengths`, one column for each of `units`."""

    units: Array
    lengths: Array
    marks: Array
    spaces: Array
    log_step: float  # of a change to the next speed
    log_jump: float  # of a change to any other


class Marks(NamedTuple):
    """The first frame of each mark, the first frame after it, and the unit at which it was sent."""

    starts: Array
    ends: Array
    units: Array


def best_marks(channel: Channel, timing: Timing) -> Marks:
    """The likeliest marks, or none where noise alone explains the signal better."""
    sums, precisions = channel.running_sums()
    gains = np.empty((len(sums), len(timing.lengths)), dtype=np.float32)
    mark_gains(sums, precisions, channel.level, channel.level_variance, timing.lengths, gains)
    began, arrived, ended = np.full((3, len(sums), timing.marks.shape[1]), NEVER, dtype=np.float32)
    idle = np.zeros(len(sums), dtype=np.float32)
    marks, spaces = timing.marks.astype(np.float32), timing.spaces.astype(np.float32)
    _forward(gains, timing.lengths, marks, spaces, timing.log_step, timing.log_jump, began, arrived, ended, idle)

    found = []
    columns = np.arange(began.shape[1])
    changes = np.maximum(np.abs(columns - columns[:, None]) * timing.log_step, timing.log_jump)
    end = int(idle.argmax())
    speed = int(ended[end].argmax())
    while end > 0:
        fit = timing.lengths[timing.lengths <= end]
        start = end - fit[(began[end - fit, speed] + marks[: len(fit), speed] + gains[end, : len(fit)]).argmax()]
        found.append((start, end, speed))
        sources = arrived[start] + changes[speed]
        resting = idle[max(start - 1, 0)]
        if sources.max() > resting + LOG_WAKE:
            speed, fit = int(sources.argmax()), timing.lengths[timing.lengths <= start]
            end = start - fit[(ended[start - fit, speed] + spaces[: len(fit), speed]).argmax()]
        else:
            end = int(np.searchsorted(idle, resting))
            speed = int(ended[end].argmax())
    starts, ends, speeds = np.array(found[::-1], dtype=np.intp).reshape(-1, 3).T
    return Marks(starts, ends, timing.units[speeds])


@kernel
def mark_gains(
    sums: Array, precisions: Array, level: Array, level_variance: Array, lengths: Array, gains: Array
) -> None:
    """The log odds of a mark against noise, for each last frame and each length. The amplitude is Rician."""
    for end in range(len(sums)):
        for column in range(len(lengths)):
            start = end - lengths[column]
            gains[end, column] = NEVER
            if start < 0:
                continue
            total, precision = sums[end] - sums[start], precisions[end] - precisions[start]
            energy = (total.real**2 + total.imag**2) / precision
            expected, spread = level[(start + end) // 2], 1 + level_variance[(start + end) // 2] * precision
            expected *= expected * precision
            if energy < 1.0 or energy < 0.1 * expected:
                continue
            # log I0(x) is within 0.1 of q - 1 - log(1 + 0.85 (q - 1)) / 2, where q = sqrt(1 + x²).
            q = np.sqrt(1 + 4 * energy * expected / spread**2) - 1
            gains[end, column] = energy - (energy + expected) / spread + q - 0.5 * np.log(spread**2 * (1 + 0.85 * q))


@kernel
def _forward(
    gains: Array,
    lengths: Array,
    marks: Array,
    spaces: Array,
    log_step: float,
    log_jump: float,
    began: Array,
    arrived: Array,
    ended: Array,
    idle: Array,
) -> None:
    """Score the best path on which, at each frame and speed, a mark has ended, a space has ended, or a mark begins."""
    n_speeds = marks.shape[1]
    for now in range(len(gains)):
        mark_end, space_end, mark_start = ended[now], arrived[now], began[now]
        for row in range(len(lengths)):
            then, gain = now - lengths[row], gains[now, row]
            if then < 0:
                break
            before, prior = ended[then], spaces[row]
            for speed in range(n_speeds):
                space_end[speed] = max(space_end[speed], before[speed] + prior[speed])
            if gain > NEVER:
                before, prior = began[then], marks[row]
                for speed in range(n_speeds):
                    mark_end[speed] = max(mark_end[speed], before[speed] + prior[speed] + gain)
        resting, leader, running = idle[max(now - 1, 0)], NEVER, NEVER
        waking = resting + LOG_WAKE
        for speed in range(n_speeds):
            resting, leader = max(resting, mark_end[speed]), max(leader, space_end[speed])
            mark_start[speed] = running = max(space_end[speed], running + log_step)
        idle[now], running = resting, NEVER
        for speed in range(n_speeds - 1, -1, -1):
            running = max(mark_start[speed], running + log_step)
            mark_start[speed] = max(running, leader + log_jump, waking)
