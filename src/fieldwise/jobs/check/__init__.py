"""Check any model from files of its scores."""
