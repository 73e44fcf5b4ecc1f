"""Estimators, mixtures and clustering. They load on first use, since deciding rows needs only the label model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.core.moments import Moments
    from fieldwise.estimation.clustering import ClusterNames, LimitedClustering, name_clusters, vectors_from
    from fieldwise.estimation.conjugate import BinomialEstimator, MultinomialEstimator, NormalEstimator, Quality
    from fieldwise.estimation.em import Density
    from fieldwise.estimation.likelihood import Maximum, ascend_likelihood, maximise_likelihood
    from fieldwise.estimation.mixture import Mixture, count_parameters
    from fieldwise.estimation.pearson import MomentFit, match_moments, solve_moments

__all__ = [
    "BinomialEstimator",
    "ClusterNames",
    "Density",
    "LimitedClustering",
    "Maximum",
    "Mixture",
    "MomentFit",
    "Moments",
    "MultinomialEstimator",
    "NormalEstimator",
    "Quality",
    "ascend_likelihood",
    "count_parameters",
    "match_moments",
    "maximise_likelihood",
    "name_clusters",
    "solve_moments",
    "vectors_from",
]
_MODULES = ("conjugate", "em", "likelihood", "pearson", "mixture", "clustering")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = ("fieldwise.core.moments", *(f"{__name__}.{module}" for module in _MODULES))
    return next(getattr(module, name) for module in map(import_module, homes) if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
