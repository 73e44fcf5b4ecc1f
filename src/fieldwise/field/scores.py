"""`check`, where the manual imports it from."""

from fieldwise.checking.check import Checked, check

__all__ = ["Checked", "check"]
