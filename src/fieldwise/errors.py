"""The error that blames the input rather than the program."""


class InputError(ValueError):
    """Something the user can mend. The message is one line that names the cause and the remedy."""
