"""Check what callers pass in, be it arrays, frames, labels or options, and hand results back in the same kind."""
