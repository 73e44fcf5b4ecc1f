"""Estimators, mixtures and clustering."""
