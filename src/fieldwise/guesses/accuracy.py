"""How often each source of guesses is right, and what it takes each class for."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array, one_hot
from fieldwise.estimation.label_model import Estimates
from fieldwise.frozen.labelled import Labelled
from fieldwise.guesses.panel import Panel

_BELIEF_ROWS = 6.0  # the true labels that the model's own belief is worth
_DRAWS = 2000


@dataclass(frozen=True)
class GuessSource:
    """One column of guesses in the field. The intervals narrow only with true labels on rows where it votes."""

    name: str
    coverage: float
    """The share of the rows for which it names a class."""
    unread: float
    """The share with a reply that names none, and counts as an abstention."""
    accuracy: float
    interval: tuple[float, float]
    """Of its votes. NaN if it has none."""
    confusions: Estimates
    """By true class and vote: the probability of that vote, where it votes."""
    overruled: float
    """The share of its votes for which another class is likelier."""
    checked: int
    """Its votes on rows with a true label."""
    copy_of: str | None

    def __str__(self) -> str:
        if not self.coverage:
            return f"{self.name!r} names a class for no row."
        low, high = self.interval
        said = f"{self.name!r} is right on {self.accuracy:.0%} ({low:.0%} to {high:.0%}) of its guesses"
        said += f", and overruled on {self.overruled:.0%}."
        said += f" It guesses for {self.coverage:.0%} of the rows." * (self.coverage < 0.995)
        return said + f" It copies {self.copy_of!r}, so they count once." * (self.copy_of is not None)


def judge_sources(
    names: tuple[str, ...], panel: Panel, values: Array, belief: Array, rows: Labelled, held_out: Array, level: float
) -> dict[str, GuessSource]:
    """From the `belief` in each class on some field rows, rectified by its held-out errors on the labelled `rows`.

    This is the estimate of prediction-powered inference. Counting the labelled rows alone would be unfair to a source,
    since questions go where it is likely to be wrong.
    """
    n_classes, found, rng = panel.n_classes, {}, np.random.default_rng(0)
    errors, decided = one_hot(rows.codes, n_classes) - held_out, belief.argmax(axis=1)
    for j, (said, on_labelled) in enumerate(zip(panel.said(values).T, panel.said(rows.values).T, strict=True)):
        n_votes, checked = int((said >= 0).sum()), int((on_labelled >= 0).sum())
        expected = belief.T @ one_hot(said, n_classes) / (n_votes or np.nan)
        counts = np.maximum((checked + _BELIEF_ROWS) * expected + errors.T @ one_hot(on_labelled, n_classes), 0)
        hits, misses = np.trace(counts) + 0.5, counts.sum() - np.trace(counts) + 0.5
        right = rng.binomial(n_votes, rng.beta(hits, misses, _DRAWS)) / n_votes if n_votes else np.array([np.nan])
        low, high = np.quantile(right, [(1 - level) / 2, (1 + level) / 2]).tolist()
        counts += 0.5 * (expected > 0) / n_classes + 1e-9
        found[names[j]] = GuessSource(
            names[j],
            n_votes / len(said),
            float(np.mean((said < 0) & ~np.isnan(values[:, panel.columns[j]]))),
            float(np.clip(hits / (hits + misses), low, high)),
            (low, high),
            Estimates.of_beta(counts, counts.sum(axis=1, keepdims=True) - counts, level),
            float(np.sum((said >= 0) & (said != decided)) / max(n_votes, 1)),
            checked,
            None if panel.original[j] == j else names[panel.original[j]],
        )
    return found
