"""Levine and Khuon's performance measures: what a classifier will do, worked out before it is trained.

Describe the classes as a `Problem`, and pass it to a measure or to `simulate`. Every matrix has the true classes
as rows, which is the transpose of the paper's.

Levine and Khuon (1991), Performance measures for adaptive decisioning systems. MIT Lincoln Laboratory report 927.
"""

from fieldwise.theory.bounds import MixBounds, nearest_neighbour_bounds, training_set_bounds
from fieldwise.theory.ensemble import Ensemble, draw_sets, simulate
from fieldwise.theory.measures import (
    map_test,
    nearest_neighbour_limit,
    overlap,
    stochastic_net,
    training_sample_measure,
    training_set_measure,
)
from fieldwise.theory.problem import Problem
from fieldwise.theory.results import Overlap, Performance
from fieldwise.theory.uniform import UniformClasses

__all__ = [
    "Ensemble",
    "MixBounds",
    "Overlap",
    "Performance",
    "Problem",
    "UniformClasses",
    "draw_sets",
    "map_test",
    "nearest_neighbour_bounds",
    "nearest_neighbour_limit",
    "overlap",
    "simulate",
    "stochastic_net",
    "training_sample_measure",
    "training_set_bounds",
    "training_set_measure",
]
