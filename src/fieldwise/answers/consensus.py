"""Weigh people's answers by their records, with the label model of Dawid and Skene. The order never counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from fieldwise.estimation.label_model import LabelModel

SETTLED = ":settled"
Ballot = Mapping[str, str]
"""An item's classes by the people who gave them and, under `SETTLED`, the one that the owner has decided on."""

_PRIOR_ERROR, _PRIOR_CHECKS = 0.15, 6.0
_CHECKS_A_CLASS = 60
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
        labels = {item: ballot.get(SETTLED) or min(ballot.values()) for item, ballot in checked.items()}
        doubts, records = {}, {name: Record(name, given[name]) for name in sorted(given)}
        if checked:
            codes, n_codes = _folded(list(checked.values()))
            model = _fitted(checked, people, codes, n_codes)
            for (item, ballot), given_codes, proba in zip(checked.items(), codes, model.proba.round(9), strict=True):
                if is_disputed(ballot):
                    labels[item] = max(given_codes, key=lambda name: proba[given_codes[name]])
                    doubts[item] = 1 - float(proba[given_codes[labels[item]]])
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


def _folded(ballots: list[Ballot]) -> tuple[list[dict[str, int]], int]:
    """Each ballot's classes as codes, and the number of codes.

    With few checked items for each class, a confusion matrix would only learn to repeat its own guesses. So classes
    share codes until there are enough, though never within one ballot.
    """
    ranks = {name: rank for rank, name in enumerate(sorted({name for each in ballots for name in each.values()}))}
    n_codes = max(min(len(ranks), len(ballots) // _CHECKS_A_CLASS), 2, *(len(set(each.values())) for each in ballots))
    folded = []
    for ballot in ballots:
        codes: dict[str, int] = {}
        for name in sorted(set(ballot.values())):
            near = ((ranks[name] + step) % n_codes for step in range(n_codes))
            codes[name] = next(code for code in near if code not in codes.values())
        folded.append(codes)
    return folded, n_codes


def _fitted(
    checked: Mapping[int, Ballot], people: list[str], codes: list[dict[str, int]], n_codes: int
) -> "LabelModel":
    from fieldwise.estimation.label_model import Votes, fit_label_model  # whose package is slow to load

    ballots = list(zip(checked.values(), codes, strict=True))
    cast = [
        (row, people.index(name), own[label])
        for row, (ballot, own) in enumerate(ballots)
        for name, label in sorted(ballot.items())
        if name != SETTLED
    ]
    rows, sources, votes = np.transpose(cast)
    settled = np.array([own.get(ballot.get(SETTLED, ""), -1) for ballot, own in ballots])
    return fit_label_model(Votes(rows, sources, votes, len(checked), len(people), n_codes), settled)


def _record(bare: Record, own: list[tuple[str, Ballot]], model: "LabelModel", number: int) -> Record:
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
