"""Know before you train: how many labels to collect, in what mix, and what they will buy."""

from fieldwise.planning.answers import Estimate, FalseAlarmCap, LabelsNeeded, Outlook, Pair, Profile
from fieldwise.planning.planner import Plan, plan
from fieldwise.planning.threshold import false_alarm_threshold, rows_for_threshold

__all__ = [
    "Estimate",
    "FalseAlarmCap",
    "LabelsNeeded",
    "Outlook",
    "Pair",
    "Plan",
    "Profile",
    "false_alarm_threshold",
    "plan",
    "rows_for_threshold",
]
