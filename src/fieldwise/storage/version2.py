"""Migrate version 2, that of release 0.2, to version 3."""

from typing import Any

from scipy.special import softmax

from fieldwise.storage.archive import Record


def migrate(kind: str, content: Any) -> Any:
    if type(content) in (list, tuple):
        return type(content)(migrate(kind, item) for item in content)
    if not isinstance(content, Record):
        return content
    fields = {name: migrate(kind, item) for name, item in content.fields.items()}
    if content.name in ("rule", "teaching"):
        fields["calibration"] = Record("calibration", {"power": fields.pop("power"), "class_weights": None})
    elif content.name == "adaptation":
        guidance = fields.pop("guidance")
        odds = guidance and guidance["odds"]
        fields["suggested_shares"] = guidance and guidance["shares"]
        fields["weights"] = odds and dict(zip(odds, softmax(list(odds.values())).tolist(), strict=True))
    elif content.name == "inputs":
        fields["fingerprint"] = None
    elif content.name == "training":
        fields["descriptions"] = {}
    elif content.name == "uncertainty":
        fields |= {"quantiles": None, "labels": None}
    elif content.name == "free-text":
        fields |= {"scripts": None, "languages": None}
    elif content.name == "sentence-encoder":
        fields["legacy"] = True
    elif content.name == "image-encoder":
        fields |= {"legacy": True, "scales": ()}
    elif content.name == "stream":
        fields["recorded_uncertainty"] = None
    return Record(content.name, fields)
