"""The engine-compatible endpoint, whose rankers are patches on the caller's own request."""
