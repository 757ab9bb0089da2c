"""Timings, each beside a peer or a stated baseline."""
