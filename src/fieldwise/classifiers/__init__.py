"""scikit-learn estimators from the two papers."""

from fieldwise.classifiers.bands import BhattacharyyaSelector, bhattacharyya_distance
from fieldwise.classifiers.gaussian import GaussianClassifier
from fieldwise.classifiers.linext import Linext
from fieldwise.classifiers.neighbours import AdaptiveNeighbours
from fieldwise.classifiers.net import BackPropagationNet
from fieldwise.classifiers.self_teaching import DecisionDirectedClassifier, SelfCorrectingClassifier

__all__ = [
    "AdaptiveNeighbours",
    "BackPropagationNet",
    "BhattacharyyaSelector",
    "DecisionDirectedClassifier",
    "GaussianClassifier",
    "Linext",
    "SelfCorrectingClassifier",
    "bhattacharyya_distance",
]
