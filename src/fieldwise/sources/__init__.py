"""Learn from several sites and from earlier batches, each a source with a style of its own."""
