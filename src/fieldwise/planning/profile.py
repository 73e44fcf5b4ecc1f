"""Describe a problem by Nagy's five features: priors, sampling, labels, dependence and dimension."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.planning.answers import Profile
from fieldwise.planning.pilot import PROBE_SIZE, Pilot

_FEW = 10


def profile(pilot: Pilot, priors: Array | None) -> Profile:
    return Profile(_priors(pilot, priors), _sampling(pilot), _labels(pilot), _dependence(pilot), _dimension(pilot))


def _name(pilot: Pilot, code: np.intp) -> str:
    return repr(pilot.model.classes_.tolist()[code])


def _priors(pilot: Pilot, priors: Array | None) -> str:
    shares = pilot.counts / pilot.counts.sum() if priors is None else priors
    spread = "All classes are equally common"
    if np.ptp(shares) > 1e-9:
        rare, common = (f"{shares[k]:.1%} ({_name(pilot, k)})" for k in (shares.argmin(), shares.argmax()))
        spread = f"Shares run from {rare} to {common}"
    if priors is not None:
        return f"{spread}, as given."
    return f"{spread}, as in the pilot. If the pilot was picked class by class, give the field's priors."


def _sampling(pilot: Pilot) -> str:
    size = f"{pilot.counts.sum():,} labelled rows, taken to be a fair sample of each class in the field."
    if pilot.counts.min() >= PROBE_SIZE:
        return size
    effect = "so the intervals are wide" if pilot.counts.min() >= _FEW else "too few for more than a rough guess"
    return f"{size} The class {_name(pilot, pilot.counts.argmin())} has only {pilot.counts.min()}, {effect}."


def _labels(pilot: Pilot) -> str:
    rows = pilot.contradicted.tolist()
    spare = f" Rows with no label ({pilot.unlabelled:,}) play no part." if pilot.unlabelled else ""
    named = ", ".join(map(str, rows[:_FEW])) + (f" and {len(rows) - _FEW:,} more" if len(rows) > _FEW else "")
    check = f"{len(rows):,} of {pilot.counts.sum():,}; check row{'s' * (len(rows) > 1)} {named}" if rows else "none"
    return f"{len(pilot.counts):,} classes. Labels that the other rows firmly contradict: {check}.{spare}"


def _dependence(pilot: Pilot) -> str:
    rows = "Rows are taken as independent; name their groups if several come from one source."
    if pilot.n_groups is not None:
        worth = pilot.counts.sum() / pilot.redundancy
        rows = f"The rows come from {pilot.n_groups:,} groups, and are worth about {worth:,.0f} independent ones."
    if pilot.n_columns == 1:
        return rows
    return f"{rows} Within a class, the columns vary like {pilot.directions:,.0f} independent of each other."


def _dimension(pilot: Pilot) -> str:
    columns = pilot.model.columns_
    how = "once encoded" if columns.vectors else "with a flag for each category and for missing values"
    flags = f", or {pilot.n_columns:,} {how}" * (pilot.n_columns > len(columns.names))
    return (
        f"Feature columns: {len(columns.names):,}{flags}. "
        f"The smallest class has {pilot.counts.min() / pilot.n_columns:.2g} labels for each."
    )
