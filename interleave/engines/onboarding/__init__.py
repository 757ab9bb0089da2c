"""What `interleave init` and `interleave check` do with an engine."""
