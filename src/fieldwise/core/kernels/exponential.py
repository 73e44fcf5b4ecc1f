"""The exponential function for kernels. The C library's does not vectorise, and takes several times as long."""

import math

import numpy as np

from fieldwise.core.kernels.compiled import inlined

_LOG2_E = 1 / math.log(2)
_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))


@inlined
def exp(x: float) -> float:
    """Taylor's series about the nearest power of two, for x under 700. It is zero below about -693."""
    power = x * _LOG2_E
    power = power if power > -1000.0 else -1000.0
    whole = np.rint(power)
    series = 0.0
    for coefficient in _SERIES:
        series = series * (power - whole) + coefficient
    exponent_bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64) << 52
    return float(series * np.int64(exponent_bits).view(np.float64)) if power > -1000.0 else 0.0
