"""The classifiers whose scores are pooled."""
