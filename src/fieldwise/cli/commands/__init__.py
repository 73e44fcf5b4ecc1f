"""One module a command. Each defines `command`, and imports what is slow only when it runs."""
