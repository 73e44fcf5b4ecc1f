"""What the tests and the examples in the docs share."""

import os

# No test needs the network or writes to the user's cache, unless it names a pretrained encoder.
os.environ["FIELDWISE_ENCODER"] = "ngrams"
os.environ["FIELDWISE_CACHE"] = ""
