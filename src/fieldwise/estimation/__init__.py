"""Estimators, mixtures and clustering."""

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
