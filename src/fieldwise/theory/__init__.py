"""Performance measures of known densities."""
