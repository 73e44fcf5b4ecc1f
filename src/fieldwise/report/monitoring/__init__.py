"""Metrics over time, and the curves of two classes."""
