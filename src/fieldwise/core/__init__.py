"""Mergeable sufficient statistics, and the compiled loops over them."""
