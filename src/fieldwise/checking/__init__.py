"""Performance estimation and label shift correction for any model, from nothing but its scores."""
