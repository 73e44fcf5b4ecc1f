"""scikit-learn estimators from the two papers."""
