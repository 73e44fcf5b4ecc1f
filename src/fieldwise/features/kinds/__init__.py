"""The kinds of column, one to a file, and the choice among them."""
