"""Advice on candidate rankers, from a plain click log."""
