"""Weak supervision: learn from guesses at each row's class, or from the classes' names, and from any true labels."""
