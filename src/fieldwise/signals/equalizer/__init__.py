"""Lucky's adaptive equalizer, with LMS and RLS beside it, and channels to try them on."""

from fieldwise.signals.equalizer.channels import line_response, peak_distortion, transmit
from fieldwise.signals.equalizer.starts import count_levels
from fieldwise.signals.equalizer.stream import Equalized, Equalizer

__all__ = ["Equalized", "Equalizer", "count_levels", "line_response", "peak_distortion", "transmit"]
