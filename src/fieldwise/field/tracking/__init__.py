"""Decide a stream as it arrives, and follow its drift."""

from fieldwise.field.tracking.tracker import Tracker
from fieldwise.field.tracking.watch import Alarm

__all__ = ["Alarm", "Tracker"]
