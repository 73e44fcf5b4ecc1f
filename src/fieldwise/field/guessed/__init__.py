"""A model that has learned from guesses, behind the same interface as any other."""
