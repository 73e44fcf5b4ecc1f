"""Decisions as they were issued, the true labels that came later, and the chain of batches that learns from them."""
