"""Timings and error rates. README.md lists them."""
