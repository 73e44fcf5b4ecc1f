"""Learn from unlabelled rows when a class is not one Gaussian.

Textbook EM spends a class's one Gaussian on whatever explains the unlabelled rows best, and on real data that is
often another class's tail. Here the labels keep the last word. The first opinions are smoothed over a graph of
nearest neighbours, the unlabelled rows take the class that results, and each class becomes many small Gaussians.
The constants were tuned on class subsets of Indian Pines other than the study's, and on eight other data sets.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.graphs import link, random_walk, spread
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.moments import Moments
from fieldwise.core.neighbours import nearest
from fieldwise.core.shares import likeliest_shares
from fieldwise.estimation.em import Density
from fieldwise.estimation.families import Normal
from fieldwise.estimation.starts import divide_classes

_NEIGHBOURS = 6
_ONE_WAY = 0.25  # the weight of a neighbour that does not return the favour
_CONFORMITY = 0.93  # the part of a row's opinion that comes from its neighbours
_SOFTENING = 1.5  # Gaussians from few rows are too sure of themselves
_ABSURD = 100  # standard deviations, on every column
_LABEL_WEIGHT = 6
_ROWS_A_COMPONENT = 15
_MOST_COMPONENTS = 100
_MOST_CELLS = 2**23  # in all their covariances


@dataclass(frozen=True)
class Trust:
    """How far the unlabelled rows can be believed, from zero to one."""

    classes: float
    """Falls as the classes overlap: then clusters say little about them."""
    sampling: float
    """Falls as the unlabelled rows lie outside the labelled ones: then first opinions are poor."""
    shares: float
    """Class shares can be read from unlabelled rows only where classes hardly overlap."""

    @classmethod
    def of(cls, density: Density, labelled: Rows, unlabelled: Rows) -> "Trust":
        overlap = np.average(1 - density.posteriors(unlabelled.values).max(axis=1), weights=unlabelled.counts)
        near, far = (gaussians_of(density).distances(rows.values).min(axis=1) for rows in (labelled, unlabelled))
        edge = np.quantile(near, 0.9, weights=labelled.counts, method="inverted_cdf")
        outside = np.average(far > edge, weights=unlabelled.counts)
        ramps = (overlap, [0.12, 0.33], [1, 0]), (outside, [0.45, 0.75], [1, 0.2]), (overlap, [0.04, 0.12], [1, 0])
        return cls(*(float(np.interp(*ramp)) for ramp in ramps))


def gaussians_of(density: Density) -> Gaussians:
    assert isinstance(density.components, Gaussians)
    return density.components


def without_outliers(rows: Rows, density: Density) -> Rows:
    """Without the rows that are absurdly far from every component, and with NaN filled by the nearest one."""
    gaussians = gaussians_of(density)
    distances = gaussians.distances(rows.values)
    values, closest = rows.values.copy(), distances.argmin(axis=1)
    for k in np.unique(closest[np.isnan(values).any(axis=1)]):
        values[closest == k] = gaussians.completed(values[closest == k], k)
    return replace(rows, values=values)[distances.min(axis=1) < _ABSURD**2 * rows.n_columns]


def looks_gaussian(density: Density, labelled: Rows, unlabelled: Rows, likelihoods: Array) -> bool:
    """Whether these components could have drawn the rows: their tails, their skew and where the labels lie."""
    gaussians = gaussians_of(density)
    d, itself = gaussians.used.sum(), Density(density.shares, gaussians, np.arange(len(density.shares)))
    members = itself.posteriors(unlabelled.values) * unlabelled.counts[:, None]
    known = normalise(itself.posteriors(labelled.values) * likelihoods[labelled.labels][:, density.owners])
    tails = skew = offset = 0.0
    for k, (weights, own) in enumerate(zip(members.T, known.T * labelled.counts, strict=True)):
        whitened = gaussians.whiten(unlabelled.values, k)
        squares, n = np.square(whitened).sum(axis=1), weights.sum() + 1e-9
        squares = squares * (n * d / max(weights @ squares, 1e-300))
        tails += (weights @ squares**2 - n * d * (d + 2)) ** 2 / (8 * n * d * (d + 2) + 1e-300)
        skew += np.square((weights * (squares - d - 2)) @ whitened).sum() / (2 * n * (d + 2))
        offset += np.square(own @ gaussians.whiten(labelled.values, k)).sum() / (own.sum() + 1e-9)
    freedoms = len(density.shares) * np.array([1, d, d])
    return bool(d and np.all(stats.chi2.sf([tails, skew, offset], freedoms) > 0.01))


def learn_neighbourhoods(
    first: Density, labelled: Rows, unlabelled: Rows, likelihoods: Array, covariance: str, trust: Trust, seed: int
) -> Density:
    """Many Gaussians a class, from complete rows. `first` is the fit to the labels, and stays among them."""
    broad, n_classes = gaussians_of(first), likelihoods.shape[1]
    rows = labelled + unlabelled
    known = likelihoods[labelled.labels]
    known = normalise(normalise(first.posteriors(labelled.values) + 1e-12) * known) * (known > 0)
    moments = labels_only = Moments.of(labelled.values, known * labelled.counts[:, None], diagonal=broad.diagonal)
    beliefs = _opinion(first, unlabelled, trust.shares)
    # A linear rule is a second opinion, worth the more the fewer rows there are for each class's own covariance.
    scarcity = min(1.0, broad.used.sum() * n_classes / labelled.counts.sum()) ** 2
    for _ in range(2):  # the second round measures distance by the scatter of the classes that the first found
        shared = Normal.suited_to(moments, "spherical" if covariance == "spherical" else "tied").estimate(moments)
        linear = Density(first.class_shares, replace(shared, means=labels_only.means), np.arange(n_classes))
        beliefs = beliefs + 2 * scarcity * _opinion(linear, unlabelled, trust.shares)
        points = _blurred(shared).whiten(rows.values, 0)
        decided = _smoothed(points, rows.counts, known, normalise(beliefs)).argmax(axis=1)
        members = np.vstack([known, one_hot(decided, n_classes)]) * rows.counts[:, None]
        moments = Moments.of(rows.values, members, diagonal=broad.diagonal)
    most = min(_MOST_COMPONENTS, _MOST_CELLS / broad.covariances[0].size)
    rows_each = max(_ROWS_A_COMPONENT, moments.counts.sum() / most)
    n_parts = np.maximum(moments.counts // rows_each, 1).astype(np.intp)
    members[: len(labelled)] *= np.clip(unlabelled.counts.sum() / labelled.counts.sum(), 1, _LABEL_WEIGHT)
    moments, owners = divide_classes(rows.values, points, members, n_parts, seed, diagonal=broad.diagonal, rough=True)
    fine = Normal.suited_to(moments, covariance, firmness=2).estimate(moments)
    both = Gaussians(np.vstack([fine.means, broad.means]), np.concatenate([fine.covariances, broad.covariances]))
    return Density(np.r_[normalise(moments.counts), first.shares] / 2, both, np.r_[owners, first.owners])


def _blurred(shared: Gaussians) -> Gaussians:
    """With a little more variance on each column, so that the thinnest directions do not decide who is near."""
    covariance = shared.covariances[:1]
    return Gaussians(
        shared.means[:1], covariance if shared.diagonal else covariance + 0.05 * np.diag(shared.variances[0])
    )


def _opinion(density: Density, unlabelled: Rows, trust_in_shares: float) -> Array:
    """Softened posteriors, moved toward the shares that EM finds in these rows."""
    assumed = np.maximum(density.class_shares, 1e-12)
    likelihood = normalise(density.posteriors(unlabelled.values) / assumed) ** (1 / _SOFTENING)
    shares = likeliest_shares(likelihood * assumed, assumed, 0.4 * unlabelled.counts.sum(), unlabelled.counts)
    return normalise(likelihood * assumed * (shares / assumed) ** trust_in_shares)


def _smoothed(points: Array, weights: Array, known: Array, beliefs: Array) -> Array:
    """The unlabelled rows' beliefs after averaging with their neighbours'. Labelled rows come first, and hold still."""
    found = nearest(points, points, _NEIGHBOURS, same=True)[0]
    links = link(found, np.ones(found.shape), len(points))
    links = links + links.T
    links.data = np.where(links.data > 1, 1.0, _ONE_WAY) * weights[links.indices]
    onward = _CONFORMITY * (np.arange(len(points)) >= len(known))[:, None]
    return spread(random_walk(links), np.vstack([known, beliefs]), onward, 30)[len(known) :]
