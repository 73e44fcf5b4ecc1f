"""Weigh people's answers by their records, with the label model of Dawid and Skene. The order never counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fieldwise.estimation.label_model import LabelModel, Votes, fit_label_model

SETTLED = ":settled"
Ballot = Mapping[str, str]
"""An item's classes by the people who gave them and, under `SETTLED`, the one that the owner has decided on."""

_PRIOR_ERROR, _PRIOR_CHECKS = 0.15, 6.0
_FLAG_LEVEL, _FLAG_MARGIN = 0.98, 0.05


def is_disputed(ballot: Ballot) -> bool:
    return SETTLED not in ballot and len(set(ballot.values())) > 1


@dataclass(frozen=True)
class Record:
    """How one person has done. The rates are for their `checked` answers, which someone else has seen too."""

    name: str
    answers: int
    checked: int = 0
    agreed: int = 0
    """Those that everyone else who saw the item gave too."""
    accuracy: float | None = None
    interval: tuple[float, float] | None = None
    is_flagged: bool = False
    """Whether they are clearly wrong more often than the others."""
    confusions: tuple[tuple[str, str, int], ...] = ()
    """The class that stands, the other one that they gave, and how often. The commonest come first."""

    @property
    def error(self) -> float:
        """The expected error rate, which for a newcomer is the prior's."""
        errors = self.checked * (1 - (self.accuracy or 0))
        return (errors + _PRIOR_CHECKS * _PRIOR_ERROR) / (self.checked + _PRIOR_CHECKS)


@dataclass(frozen=True)
class Consensus:
    """What the items that several people have seen come to."""

    labels: Mapping[int, str]
    doubts: Mapping[int, float]
    """The probability that a label is wrong, where it is disputed or only a flagged person has given it."""
    records: Mapping[str, Record]
    kappa: float | None
    """Fleiss' agreement beyond chance."""
    agreement: float | None
    """The share of the pairs of answers to one item that agree."""
    n_disputes: int

    @classmethod
    def of(cls, ballots: Mapping[int, Ballot]) -> "Consensus":
        """
        >>> ballots = {item: {"ann": "ab"[item % 2], "bob": "ab"[item % 2], "cy": "a"} for item in range(40)}
        >>> found = Consensus.of(ballots | {40: {"cy": "a", "bob": "b"}})
        >>> found.labels[40], [name for name, record in found.records.items() if record.is_flagged]
        ('b', ['cy'])
        """
        given = Counter(name for ballot in ballots.values() for name in ballot if name != SETTLED)
        checked = {item: ballot for item, ballot in sorted(ballots.items()) if len(ballot) > 1}
        people = sorted({name for ballot in checked.values() for name in ballot} - {SETTLED})
        classes = sorted({label for ballot in checked.values() for label in ballot.values()})
        labels = {item: ballot.get(SETTLED) or min(ballot.values()) for item, ballot in checked.items()}
        doubts, records = {}, {name: Record(name, given[name]) for name in sorted(given)}
        if checked:
            model = _fitted(checked, people, classes)
            for (item, ballot), proba in zip(checked.items(), model.proba.round(9), strict=True):
                if is_disputed(ballot):
                    labels[item] = max(sorted(set(ballot.values())), key=lambda name: proba[classes.index(name)])
                    doubts[item] = 1 - float(proba[classes.index(labels[item])])
            for number, name in enumerate(people):
                own = [(labels[item], ballot) for item, ballot in checked.items() if name in ballot]
                records[name] = _record(records[name], own, model, number)
        for item, ballot in ballots.items():
            if len(ballot) == 1 and (record := records.get(next(iter(ballot)))) and record.is_flagged:
                doubts[item] = record.error
        return cls(labels, doubts, records, *_agreement(checked), sum(map(is_disputed, checked.values())))

    def summary(self) -> dict[str, Any]:
        """For the page, the report and summary.json."""
        people = [asdict(record) for record in self.records.values()]
        return {"agreement": self.agreement, "kappa": self.kappa, "disputes": self.n_disputes, "people": people}


def team_summary(ballots: Iterable[Ballot]) -> dict[str, Any] | None:
    """None if all the answers are one person's."""
    consensus = Consensus.of(dict(enumerate(filter(None, ballots))))
    return consensus.summary() if len(consensus.records) > 1 else None


def _fitted(checked: Mapping[int, Ballot], people: list[str], classes: list[str]) -> LabelModel:
    codes = {name: code for code, name in enumerate(classes)}
    cast = [
        (row, people.index(name), codes[label])
        for row, ballot in enumerate(checked.values())
        for name, label in sorted(ballot.items())
        if name != SETTLED
    ]
    rows, sources, votes = np.transpose(cast)
    settled = np.array([codes.get(ballot.get(SETTLED, ""), -1) for ballot in checked.values()])
    return fit_label_model(Votes(rows, sources, votes, len(checked), len(people), max(len(classes), 2)), settled)


def _record(bare: Record, own: list[tuple[str, Ballot]], model: LabelModel, number: int) -> Record:
    name, accuracy = bare.name, model.accuracy()
    others = np.delete(accuracy.value, number)
    is_flagged = len(others) > 0 and model.accuracy(_FLAG_LEVEL).high[number] < np.median(others) - _FLAG_MARGIN
    confusions = Counter((label, ballot[name]) for label, ballot in own if ballot[name] != label)
    return Record(
        name,
        bare.answers,
        len(own),
        sum(len(set(ballot.values())) == 1 for _, ballot in own),
        float(accuracy.value[number]),
        (float(accuracy.low[number]), float(accuracy.high[number])),
        bool(is_flagged),
        tuple((*pair, count) for pair, count in confusions.most_common()),
    )


def _agreement(checked: Mapping[int, Ballot]) -> tuple[float | None, float | None]:
    counts = [Counter(label for name, label in ballot.items() if name != SETTLED) for ballot in checked.values()]
    if not (counts := [each for each in counts if each.total() > 1]):
        return None, None
    agreement = np.mean(
        [sum(n * (n - 1) for n in each.values()) / each.total() / (each.total() - 1) for each in counts]
    )
    overall = Counter(label for each in counts for label in each.elements())
    chance = sum((n / overall.total()) ** 2 for n in overall.values())
    return (float((agreement - chance) / (1 - chance)) if chance < 1 else None), float(agreement)
