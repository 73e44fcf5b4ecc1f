"""What a command says when it ends: to people, to a scheduler, and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import Metric

FORECAST_KEYS = (
    *("accuracy", "interval", "confusion", "shares", "share_intervals", "recall", "recall_intervals"),
    *("precision", "precision_intervals", "cost", "cost_interval", "audited", "audit_interval", "assumes", "swaps"),
    *("level", "metrics", "positive"),
)


@dataclass(frozen=True)
class Summary:
    text: str
    alarms: Sequence[str] = ()
    """A sentence for each limit that is broken."""

    def __str__(self) -> str:
        return self.text


def forecast_json(forecast: Forecast) -> dict[str, Any]:
    return _plain({key: getattr(forecast, key) for key in (*FORECAST_KEYS, "answered")})


def json_text(summary: dict[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """The value as strict JSON, which has no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Metric):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
