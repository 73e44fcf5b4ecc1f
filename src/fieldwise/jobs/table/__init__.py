"""What `run` needs for a table: its field, its sheets, its forecasts and its outputs."""
