"""Know before you train: how many labels to collect, in what mix, and what they will buy."""

from fieldwise.forecasting.threshold import false_alarm_threshold, rows_for_threshold
from fieldwise.planning.answers import Estimate, FalseAlarmCap, LabelsNeeded, Outlook, Pair, Profile
from fieldwise.planning.planner import Plan, plan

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
