"""The parts of speed.py. Each group is a module with `races(bench)`, which makes no input until it is timed."""
