"""Keep watch over a stream: its running forecast, the record of that, and the alarms."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.forecasting.forecast import LEVEL
from fieldwise.forecasting.uncertainty import Uncertainty

HISTORY = ("row", "accuracy", "low", "high", "distance", "adapted", "rejected", "alarm")
FAR = "even realigned, the rows lie three times as far from the labelled rows as is usual"
LOST = "even realigned, the rows are nothing like the labelled rows"
UNSURE = "confidence has fallen over halfway to guessing, however the rows are realigned"
OVERRULED = "the answers show that the frozen model does better"

_MOST_POINTS, _MOST_ALARMS = 1000, 100


@dataclass(frozen=True)
class Alarm:
    """A spell in which the tracker was losing hold, or had lost it. Rows count from one."""

    first_row: int
    last_row: int | None
    """None while it lasts."""
    reason: str

    @property
    def fell_back(self) -> bool:
        """Whether the frozen model decided. Rows that are merely far are still decided better by tracking."""
        return self.reason != FAR

    def __str__(self) -> str:
        until = "" if self.last_row is None else f" to {self.last_row:,}"
        done = "Fell back on the frozen model" if self.fell_back else "Losing hold"
        return f"{done} from row {self.first_row:,}{until}: {self.reason}."


def running_forecast(confidence: Array, uncertainty: Uncertainty) -> tuple[float, float, float]:
    """The accuracy and its interval in closed form, which is quick enough for every step.

    The sampling error of the rows is added on the arcsine scale, where it is the same at any accuracy.
    """
    scores = scipy.special.ndtri((1 + LEVEL) / 2) * np.array([0, -1, 1])
    angles = np.arcsin(np.sqrt(uncertainty.accuracy_at(float(confidence.mean()), scores)))
    angles = angles[0] + np.sign(scores) * np.hypot(angles - angles[0], scores / np.sqrt(4 * len(confidence)))
    accuracy, low, high = np.sin(angles.clip(0, np.pi / 2)) ** 2
    return float(accuracy), float(low), float(high)


@dataclass
class History:
    """A record of bounded size. When it is full, its points are averaged in pairs."""

    points: Array = field(default_factory=lambda: np.empty((0, len(HISTORY))))
    steps_a_point: int = 1
    steps_in_last: int = 0
    alarms: list[Alarm] = field(default_factory=list)

    @property
    def alarm(self) -> Alarm | None:
        """The alarm that is sounding now."""
        return self.alarms[-1] if self.alarms and self.alarms[-1].last_row is None else None

    def sound(self, reason: str | None, rows: int) -> None:
        """Start, keep or end the alarm after this many rows."""
        if (alarm := self.alarm) and alarm.reason != reason:
            self.alarms[-1] = Alarm(alarm.first_row, rows, alarm.reason)
        if reason and not self.alarm:
            self.alarms = [*self.alarms[1 - _MOST_ALARMS :], Alarm(rows + 1, None, reason)]

    def record(self, point: Array) -> None:
        """Add one step's figures, in the order of `HISTORY`."""
        if len(self.points) and self.steps_in_last < self.steps_a_point:
            self.steps_in_last += 1
            self.points[-1] += (point - self.points[-1]) / self.steps_in_last
            self.points[-1, 0] = point[0]
            return
        if len(self.points) == _MOST_POINTS:
            rows = self.points[1::2, 0]
            self.points, self.steps_a_point = (self.points[::2] + self.points[1::2]) / 2, 2 * self.steps_a_point
            self.points[:, 0] = rows
        self.points, self.steps_in_last = np.vstack([self.points, point]), 1
