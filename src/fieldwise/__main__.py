"""`python -m fieldwise` is the `fieldwise` command."""

from fieldwise.cli import main

if __name__ == "__main__":
    main()
