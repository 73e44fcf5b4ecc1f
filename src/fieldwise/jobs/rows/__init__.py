"""Read the rows of a field, and know each one again on a sheet or after an edit."""
