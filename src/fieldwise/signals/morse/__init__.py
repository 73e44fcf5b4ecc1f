"""Read International Morse from audio or from key timings, adapting to the signal and to the operator.

>>> audio = sound(Operator(wpm=18).send("CQ DE W1AW"), rate=8000, snr=-3, seed=0)
>>> decode(listen(audio, 8000))
'CQ DE W1AW'
"""

from fieldwise.signals.morse.audio import listen, listen_to_file
from fieldwise.signals.morse.code import CODES, character_error
from fieldwise.signals.morse.decoding import METHODS, decode
from fieldwise.signals.morse.simulate import Operator, sound

__all__ = ["CODES", "METHODS", "Operator", "character_error", "decode", "listen", "listen_to_file", "sound"]
