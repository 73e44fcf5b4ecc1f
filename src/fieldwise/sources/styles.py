"""Each source's style: how its columns differ from those of the others, once its class shares are allowed for."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.corrections.drift import Matcher
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import whitened_classes
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled

_ONE_CLASS = 0.95  # the offset of a group that is so pure cannot be told from its class
_ROUNDS = 4
_MOST_ROWS = 5000
_PRIOR_SOURCES = 3  # that differ alike in every direction
_USUAL_CHANGE = 0.15  # of the shares, from one source to the next, until the sources show their own


def find_sources(rows: Labelled) -> Array:
    """The groups that have rows and classes enough to show a style, the largest first. None, unless two do.

    Where most rows are in other groups, such as patients or polygons, a field is likely to mix many styles as well.
    """
    if rows.groups is None:
        return np.empty(0, np.intp)
    groups, sizes = np.unique(rows.groups, return_counts=True)
    large = groups[np.argsort(-sizes, kind="stable")][: np.sum(sizes >= ENOUGH_ROWS)]
    found = np.array([group for group in large if rows.take(rows.groups == group).shares.max() < _ONE_CLASS], np.intp)
    return found if len(found) > 1 and np.isin(rows.groups, found).mean() >= 0.5 else found[:0]


def on_one_scale(rows: Labelled, sources: Array, encoding: Encoding) -> Labelled:
    """Give each source's columns the mean and spread that all the rows would have, if mixed in that source's shares."""
    common = rows
    for _ in range(_ROUNDS):
        values, target = rows.values.copy(), common.take(slice(_MOST_ROWS))
        for source in sources:
            own = rows.take(mine := rows.groups == source)
            values[mine] = Matcher(encoding, target, own.values).at(own.shares)(own.values)
        common = replace(rows, values=values)
    return common


@dataclass(frozen=True)
class Styles:
    """A random-effects model: a source's mean is its mixture of the class means, plus an offset of its own."""

    shares: Array
    """Sources by classes."""
    means: Array
    offsets: Array
    """Those of the classes and of the sources, in `whitened` coordinates."""
    encoding: Encoding
    white: Array

    @classmethod
    def learn(cls, rows: Labelled, common: Labelled, sources: Array, encoding: Encoding) -> "Styles":
        common = common.take(slice(_MOST_ROWS))
        means, white = whitened_classes(encoding.points(common.values), common.members, 0)
        each = [rows.take(np.flatnonzero(rows.groups == source)[:_MOST_ROWS]) for source in sources]
        shares = np.array([own.shares for own in each])
        centres = np.array([np.average(encoding.points(own.values), axis=0, weights=own.weights) for own in each])
        return cls(shares, means @ white, (centres - shares @ means) @ white, encoding, white)  # type: ignore[arg-type]

    def without(self, source: int) -> "Styles":
        """As if the source at this position were unknown."""
        return replace(self, shares=np.delete(self.shares, source, 0), offsets=np.delete(self.offsets, source, 0))

    def suggested_shares(self, field: Array) -> Array:
        """The posterior mean of the field's shares, given its mean.

        A move of that mean is put down to an offset as far as sources differ that way, and to the shares otherwise.
        """
        usual, degrees = self.shares.mean(axis=0), max(len(self.shares) - 1, 1)
        multinomial = np.diag(usual) - np.outer(usual, usual)
        of_shares = multinomial * (
            np.sum((self.shares - usual) ** 2) / degrees / np.trace(multinomial) + 0.05 / len(usual)
        )
        # Only the span of the class means and the offsets bears on the shares, however many columns there are.
        axes = np.linalg.qr(np.vstack([self.means, self.offsets]).T)[0]
        means, offsets = self.means @ axes, self.offsets @ axes
        between, shrinkage = offsets.T @ offsets / degrees, _PRIOR_SOURCES / (_PRIOR_SOURCES + degrees)
        round_part = shrinkage * np.trace(between) / len(axes) + 1 / len(field)
        of_offset = (1 - shrinkage) * between + round_part * np.eye(len(between))
        move = self.encoding.points(field).mean(axis=0) @ self.white @ axes - usual @ means
        shares = usual + of_shares @ means @ np.linalg.solve(means.T @ of_shares @ means + of_offset, move)
        return normalise(np.maximum(shares, 0.002))

    def log_chance(self, shares: Array) -> Array:
        """For each row of `shares`, the log of a heavy-tailed density of how far it is from the sources' mean."""
        usual = self.shares.mean(axis=0)
        spread = (np.abs(self.shares - usual).sum() / 2 + _USUAL_CHANGE) / len(self.shares)
        return -np.log1p((np.abs(shares - usual).sum(axis=-1) / 2 / spread) ** 2)
