"""Diagnose, adapt, forecast, ask and track."""
