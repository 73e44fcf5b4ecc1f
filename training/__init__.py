"""Trains the meta-model: `generate` draws tasks and records the evidence on them, and `fit` learns the weights."""
