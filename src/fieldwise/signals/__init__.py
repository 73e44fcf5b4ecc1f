"""Systems that adapt to a signal: Morse, the equalizer, fonts and ciphers."""
